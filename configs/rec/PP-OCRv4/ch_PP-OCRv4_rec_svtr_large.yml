# PP-OCRv4's large SVTR recogniser, for images of 48 x 320 only.

Global:
  use_gpu: true
  distributed: true
  epoch_num: 200

  # Starting point: weights to fine-tune, or a checkpoint to resume
  pretrained_model:
  checkpoints:

  # Labels
  character_dict_path: ppocr/utils/ppocr_keys_v1.txt  # one character a line; `auto` builds it from the labels
  use_space_char: true
  max_text_length: &max_text_length 40

  # Saving, evaluation and logs
  save_model_dir: ./output/rec/svtr_large/
  save_epoch_step: 10
  eval_batch_step: [0, 2000]  # first update to evaluate at, then how often
  cal_metric_during_train: true
  print_batch_step: 10
  log_smooth_window: 20
  use_visualdl: false
  debug: false

  # Export and inference
  save_inference_dir:
  infer_img: doc/imgs_words/ch/word_1.jpg
  infer_mode: false
  save_res_path: ./output/rec/predicts_svtr_large.txt

Train:
  dataset:
    name: SimpleDataSet
    data_dir: ./train_data/
    label_file_list: [./train_data/train_list.txt]
    ext_op_transform_idx: 1  # transforms that the extra samples go through
    transforms:
      - DecodeImage: {img_mode: BGR, channel_first: false}
      - RecAug:
      - MultiLabelEncode: {gtc_encode: NRTRLabelEncode}
      - RecResizeImg: {image_shape: [3, 48, 320]}
      - KeepKeys: {keep_keys: [image, label_ctc, label_gtc, length, valid_ratio]}
  loader:
    batch_size_per_card: 64
    num_workers: 8
    shuffle: true
    drop_last: true

Eval:
  dataset:
    name: SimpleDataSet
    data_dir: ./train_data
    label_file_list: [./train_data/val_list.txt]
    transforms:
      - DecodeImage: {img_mode: BGR, channel_first: false}
      - MultiLabelEncode: {gtc_encode: NRTRLabelEncode}
      - SVTRRecResizeImg: {image_shape: [3, 48, 320]}
      - KeepKeys: {keep_keys: [image, label_ctc, label_gtc, length, valid_ratio]}
  loader:
    batch_size_per_card: 128
    num_workers: 4
    shuffle: false
    drop_last: false

Optimizer:
  name: AdamW
  lr:
    name: Cosine
    learning_rate: 0.00025
    warmup_epoch: 5
  beta1: 0.9
  beta2: 0.99
  epsilon: 0.00000001
  weight_decay: 0.05
  no_weight_decay_name: norm pos_embed char_node_embed pos_node_embed char_pos_embed vis_pos_embed
  one_dim_param_no_weight_decay: true

Architecture:
  model_type: rec
  algorithm: SVTR_LCNet
  Transform:
  Backbone:
    name: SVTRNet
    img_size: [48, 320]
    out_char_num: 40
    out_channels: 512
    patch_merging: Conv
    embed_dim: [192, 256, 512]
    depth: [6, 6, 9]
    num_heads: [6, 8, 16]
    mixer:
      [Conv, Conv, Conv, Conv, Conv, Conv, Conv, Conv, Conv, Global, Global, Global, Global, Global, Global,
       Global, Global, Global, Global, Global, Global]
    local_mixer: [[5, 5], [5, 5], [5, 5]]
    last_stage: false
    prenorm: true
  Head:
    name: MultiHead
    use_pool: true
    use_pos: true
    head_list:
      - CTCHead:
          Neck: {name: svtr, dims: 256, depth: 2, hidden_dims: 256, kernel_size: [1, 3], use_guide: true}
          Head: {fc_decay: 0.00001}
      - NRTRHead: {nrtr_dim: 512, max_text_length: *max_text_length}

Loss:
  name: MultiLoss
  loss_config_list:
    - CTCLoss:
    - NRTRLoss:

PostProcess:
  name: CTCLabelDecode

Metric:
  name: RecMetric
  main_indicator: acc
  ignore_space: true
