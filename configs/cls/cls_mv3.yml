# The text-direction classifier: is a line upright or upside down?

Global:
  use_gpu: true
  epoch_num: 100

  # Starting point: weights to fine-tune, or a checkpoint to resume
  pretrained_model:
  checkpoints:

  # Labels
  label_list: ["0", "180"]

  # Saving, evaluation and logs
  save_model_dir: ./output/cls/mv3/
  save_epoch_step: 3
  eval_batch_step: [0, 1000]  # first update to evaluate at, then how often
  cal_metric_during_train: true
  print_batch_step: 10
  log_smooth_window: 20
  use_visualdl: false

  # Export and inference
  save_inference_dir:
  infer_img: doc/imgs_words_en/word_10.png

Train:
  dataset:
    name: SimpleDataSet
    data_dir: ./train_data/cls
    label_file_list: [./train_data/cls/train.txt]
    transforms:
      - DecodeImage: {img_mode: BGR, channel_first: false}
      - ClsLabelEncode:
      - BaseDataAugmentation:
      - RandAugment:
      - ClsResizeImg: {image_shape: [3, 48, 192]}
      - KeepKeys: {keep_keys: [image, label]}
  loader:
    batch_size_per_card: 512
    num_workers: 8
    shuffle: true
    drop_last: true

Eval:
  dataset:
    name: SimpleDataSet
    data_dir: ./train_data/cls
    label_file_list: [./train_data/cls/test.txt]
    transforms:
      - DecodeImage: {img_mode: BGR, channel_first: false}
      - ClsLabelEncode:
      - ClsResizeImg: {image_shape: [3, 48, 192]}
      - KeepKeys: {keep_keys: [image, label]}
  loader:
    batch_size_per_card: 512
    num_workers: 4
    shuffle: false
    drop_last: false

Optimizer:
  name: Adam
  lr:
    name: Cosine
    learning_rate: 0.001
  regularizer: {name: L2, factor: 0}
  beta1: 0.9
  beta2: 0.999

Architecture:
  model_type: cls
  algorithm: CLS
  Transform:
  Backbone: {name: MobileNetV3, scale: 0.35, model_name: small}
  Neck:
  Head: {name: ClsHead, class_dim: 2}

Loss:
  name: ClsLoss

PostProcess:
  name: ClsPostProcess

Metric:
  name: ClsMetric
  main_indicator: acc
