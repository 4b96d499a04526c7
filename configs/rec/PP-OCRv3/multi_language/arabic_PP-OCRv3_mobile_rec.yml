# PP-OCRv3 mobile recognition, for Arabic script.
# Written by configs/generate_variants.py from en_PP-OCRv3_mobile_rec.yml. Edit a copy.

Global:
  model_name: arabic_PP-OCRv3_mobile_rec
  use_gpu: true
  distributed: true
  epoch_num: 500

  # Starting point: weights to fine-tune, or a checkpoint to resume
  pretrained_model:
  checkpoints:

  # Labels
  character_dict_path: ppocr/utils/dict/arabic_dict.txt  # one character a line; `auto` builds it from the labels
  use_space_char: true
  max_text_length: &max_text_length 25

  # Saving, evaluation and logs
  save_model_dir: ./output/v3_arabic_mobile
  save_epoch_step: 3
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
  save_res_path: ./output/rec/predicts_ppocrv3_arabic.txt

Train:
  dataset:
    name: SimpleDataSet
    data_dir: ./train_data/
    label_file_list: [./train_data/train_list.txt]
    ext_op_transform_idx: 1  # transforms that the extra samples go through
    transforms:
      - DecodeImage: {img_mode: BGR, channel_first: false}
      - RecConAug: {prob: 0.5, ext_data_num: 2, image_shape: [48, 320, 3], max_text_length: *max_text_length}
      - RecAug:
      - MultiLabelEncode:
      - RecResizeImg: {image_shape: [3, 48, 320]}
      - KeepKeys: {keep_keys: [image, label_ctc, label_sar, length, valid_ratio]}
  loader:
    batch_size_per_card: 128
    num_workers: 4
    shuffle: true
    drop_last: true

Eval:
  dataset:
    name: SimpleDataSet
    data_dir: ./train_data
    label_file_list: [./train_data/val_list.txt]
    transforms:
      - DecodeImage: {img_mode: BGR, channel_first: false}
      - MultiLabelEncode:
      - RecResizeImg: {image_shape: [3, 48, 320]}
      - KeepKeys: {keep_keys: [image, label_ctc, label_sar, length, valid_ratio]}
  loader:
    batch_size_per_card: 128
    num_workers: 4
    shuffle: false
    drop_last: false

Optimizer:
  name: Adam
  lr:
    name: Cosine
    learning_rate: 0.001
    warmup_epoch: 5
  regularizer: {name: L2, factor: 0.00003}
  beta1: 0.9
  beta2: 0.999

Architecture:
  model_type: rec
  algorithm: SVTR_LCNet
  Transform:
  Backbone:
    name: MobileNetV1Enhance
    scale: 0.5
    last_conv_stride: [1, 2]
    last_pool_type: avg
    last_pool_kernel_size: [2, 2]
  Head:
    name: MultiHead
    head_list:
      - CTCHead:
          Neck: {name: svtr, dims: 64, depth: 2, hidden_dims: 120, use_guide: true}
          Head: {fc_decay: 0.00001}
      - SARHead: {enc_dim: 512, max_text_length: *max_text_length}

Loss:
  name: MultiLoss
  loss_config_list:
    - CTCLoss:
    - SARLoss:

PostProcess:
  name: CTCLabelDecode

Metric:
  name: RecMetric
  main_indicator: acc
  ignore_space: false
