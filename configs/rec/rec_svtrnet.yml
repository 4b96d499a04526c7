# SVTR tiny, for English, behind a network that straightens each line.

Global:
  use_gpu: true
  epoch_num: 20

  # Starting point: weights to fine-tune, or a checkpoint to resume
  pretrained_model:
  checkpoints:

  # Labels
  character_dict_path:  # unset, it is 0-9 and a-z; `auto` builds it from the labels
  use_space_char: false
  max_text_length: 25

  # Saving, evaluation and logs
  save_model_dir: ./output/rec/svtr/
  save_epoch_step: 1
  eval_batch_step: [0, 2000]  # first update to evaluate at, then how often
  cal_metric_during_train: true
  print_batch_step: 10
  log_smooth_window: 20
  use_visualdl: false

  # Export and inference
  save_inference_dir:
  d2s_train_image_shape: [3, 64, 256]
  infer_img: doc/imgs_words_en/word_10.png
  infer_mode: false
  save_res_path: ./output/rec/predicts_svtr_tiny.txt

Train:
  dataset:
    name: LMDBDataSet
    data_dir: ./train_data/data_lmdb_release/training/
    transforms:
      - DecodeImage: {img_mode: BGR, channel_first: false}
      - SVTRRecAug: {aug_type: 0}  # 1 stacks up to three changes of geometry
      - CTCLabelEncode:
      - SVTRRecResizeImg: {image_shape: [3, 64, 256], padding: false}
      - KeepKeys: {keep_keys: [image, label, length]}
  loader:
    batch_size_per_card: 512
    num_workers: 8
    shuffle: true
    drop_last: true

Eval:
  dataset:
    name: LMDBDataSet
    data_dir: ./train_data/data_lmdb_release/evaluation/
    transforms:
      - DecodeImage: {img_mode: BGR, channel_first: false}
      - CTCLabelEncode:
      - SVTRRecResizeImg: {image_shape: [3, 64, 256], padding: false}
      - KeepKeys: {keep_keys: [image, label, length]}
  loader:
    batch_size_per_card: 256
    num_workers: 2
    shuffle: false
    drop_last: false

Optimizer:
  name: AdamW
  lr:
    name: Cosine
    learning_rate: 0.0005
    warmup_epoch: 2
  weight_decay: 0.05
  no_weight_decay_name: norm pos_embed
  one_dim_param_no_weight_decay: true
  beta1: 0.9
  beta2: 0.99
  epsilon: 1.0e-8

Architecture:
  model_type: rec
  algorithm: SVTR
  Transform:
    name: STN_ON
    tps_inputsize: [32, 64]
    tps_outputsize: [32, 100]  # the backbone's img_size
    num_control_points: 20
    tps_margins: [0.05, 0.05]
    stn_activation: none
  Backbone:
    name: SVTRNet
    img_size: [32, 100]
    out_char_num: 25
    out_channels: 192
    patch_merging: Conv
    embed_dim: [64, 128, 256]
    depth: [3, 6, 3]
    num_heads: [2, 4, 8]
    mixer: [Local, Local, Local, Local, Local, Local, Global, Global, Global, Global, Global, Global]
    local_mixer: [[7, 11], [7, 11], [7, 11]]
    last_stage: true
    prenorm: false
  Neck: {name: SequenceEncoder, encoder_type: reshape}
  Head: {name: CTCHead}

Loss:
  name: CTCLoss

PostProcess:
  name: CTCLabelDecode

Metric:
  name: RecMetric
  main_indicator: acc
