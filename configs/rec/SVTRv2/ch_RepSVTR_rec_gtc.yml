# RepSVTR, the mobile recogniser of the SVTRv2 family.
# Written by configs/generate_variants.py from ch_RepSVTR_rec.yml. Edit a copy.

Global:
  model_name: ch_RepSVTR_rec
  use_gpu: true
  distributed: true
  epoch_num: 200

  # Starting point: weights to fine-tune, or a checkpoint to resume
  pretrained_model:
  checkpoints:

  # Labels
  character_dict_path: ppocr/utils/ppocr_keys_v1.txt  # one character a line; `auto` builds it from the labels
  use_space_char: true
  max_text_length: &max_text_length 25

  # Saving, evaluation and logs
  save_model_dir: ./output/ch_RepSVTR_rec_gtc
  save_epoch_step: 10
  eval_batch_step: [0, 1000]  # first update to evaluate at, then how often
  cal_metric_during_train: false
  print_batch_step: 10
  log_smooth_window: 20
  use_visualdl: false
  debug: false

  # Export and inference
  save_inference_dir:
  d2s_train_image_shape: [3, 48, 320]
  infer_img: doc/imgs_words/ch/word_1.jpg
  infer_mode: false
  save_res_path: ./output/rec/predicts_repsvtr.txt

Train:
  dataset:
    name: MultiScaleDataSet
    data_dir: ./train_data/
    label_file_list: [./train_data/train_list.txt]
    ds_width: false
    ext_op_transform_idx: 1  # transforms that the extra samples go through
    transforms:
      - DecodeImage: {img_mode: BGR, channel_first: false}
      - RecAug:
      - MultiLabelEncode: {gtc_encode: NRTRLabelEncode}
      - KeepKeys: {keep_keys: [image, label_ctc, label_gtc, length, valid_ratio]}
  sampler:
    name: MultiScaleSampler
    scales: [[320, 32], [320, 48], [320, 64]]  # width, height
    first_bs: &batch_size 192  # the batch size at the first scale
    fix_bs: false
    divided_factor: [8, 16]
    is_training: true
  loader:
    batch_size_per_card: *batch_size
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
      - RecResizeImg: {image_shape: [3, 48, 320]}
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
    learning_rate: 0.001
    warmup_epoch: 5
  weight_decay: 0.025
  no_weight_decay_name: norm
  one_dim_param_no_weight_decay: true
  beta1: 0.9
  beta2: 0.999
  epsilon: 1.0e-8

Architecture:
  model_type: rec
  algorithm: SVTR_HGNet
  Transform:
  Backbone: {name: RepSVTR}
  Head:
    name: MultiHead
    head_list:
      - CTCHead:
          Neck: {name: svtr, dims: 256, depth: 2, hidden_dims: 256, kernel_size: [1, 3], use_guide: true}
          Head: {fc_decay: 0.00001}
      - NRTRHead: {nrtr_dim: 384, num_decoder_layers: 2, max_text_length: *max_text_length}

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
