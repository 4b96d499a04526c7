# Self-supervised pre-training of PP-OCRv3's recognition backbone, which learns to tell four rotations apart.

Global:
  use_gpu: true
  epoch_num: 100

  # Starting point: weights to fine-tune, or a checkpoint to resume
  pretrained_model:
  checkpoints:

  # Labels
  use_space_char: true
  max_text_length: 25

  # Saving, evaluation and logs
  save_model_dir: ./output/rec_ppocr_v3_rotnet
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
  save_res_path: ./output/rec/predicts_chinese_lite_v2.0.txt

Train:
  dataset:
    name: SimpleDataSet
    data_dir: ./train_data
    label_file_list: [./train_data/train_list.txt]
    transforms:
      - DecodeImage: {img_mode: BGR, channel_first: false}
      - BaseDataAugmentation:
      - RandAugment:
      - SSLRotateResize: {image_shape: [3, 48, 320]}
      - KeepKeys: {keep_keys: [image, label]}
  loader:
    batch_size_per_card: 32
    num_workers: 8
    shuffle: true
    drop_last: true
    collate_fn: SSLRotateCollate

Eval:
  dataset:
    name: SimpleDataSet
    data_dir: ./train_data
    label_file_list: [./train_data/val_list.txt]
    transforms:
      - DecodeImage: {img_mode: BGR, channel_first: false}
      - SSLRotateResize: {image_shape: [3, 48, 320]}
      - KeepKeys: {keep_keys: [image, label]}
  loader:
    batch_size_per_card: 64
    num_workers: 8
    shuffle: false
    drop_last: false
    collate_fn: SSLRotateCollate

Optimizer:
  name: Adam
  lr:
    name: Cosine
    learning_rate: 0.001
  regularizer: {name: L2, factor: 0.00001}
  beta1: 0.9
  beta2: 0.999

Architecture:
  model_type: cls
  algorithm: CLS
  Transform:
  Backbone: {name: MobileNetV1Enhance, scale: 0.5, last_conv_stride: [1, 2], last_pool_type: avg}
  Neck:
  Head: {name: ClsHead, class_dim: 4}

Loss:
  name: ClsLoss
  main_indicator: acc

PostProcess:
  name: ClsPostProcess

Metric:
  name: ClsMetric
  main_indicator: acc
