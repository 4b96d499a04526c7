# A small text-direction classifier for train_data_sample/cls.
Global:
  use_gpu: false
  epoch_num: 16
  log_smooth_window: 20
  print_batch_step: 12
  save_model_dir: ./output/sample_cls
  save_epoch_step: 100
  eval_batch_step: [0, 48]
  cal_metric_during_train: true
  pretrained_model:
  checkpoints:
  save_inference_dir: ./inference/sample_cls
  infer_img: ./train_data_sample/cls/images/val_000.jpg
  label_list: ["0", "180"]

Architecture:
  model_type: cls
  algorithm: CLS
  Transform:
  Backbone: {name: MobileNetV3, scale: 0.35, model_name: small}
  Neck:
  Head: {name: ClsHead, class_dim: 2}

Loss: {name: ClsLoss}

Optimizer:
  name: Adam
  beta1: 0.9
  beta2: 0.999
  lr: {name: Cosine, learning_rate: 0.005}
  regularizer: {name: L2, factor: 0}

PostProcess: {name: ClsPostProcess}

Metric: {name: ClsMetric, main_indicator: acc}

Train:
  dataset:
    name: SimpleDataSet
    data_dir: ./train_data_sample
    label_file_list: [./train_data_sample/cls/train.txt]
    transforms:
      - DecodeImage: {img_mode: BGR, channel_first: false}
      - ClsLabelEncode:
      - BaseDataAugmentation: {reverse_prob: 0}
      - ClsResizeImg: {image_shape: [3, 32, 80]}
      - KeepKeys: {keep_keys: [image, label]}
  loader: {shuffle: true, batch_size_per_card: 16, drop_last: true, num_workers: 0}

Eval:
  dataset:
    name: SimpleDataSet
    data_dir: ./train_data_sample
    label_file_list: [./train_data_sample/cls/val.txt]
    transforms:
      - DecodeImage: {img_mode: BGR, channel_first: false}
      - ClsLabelEncode:
      - ClsResizeImg: {image_shape: [3, 32, 80]}
      - KeepKeys: {keep_keys: [image, label]}
  loader: {shuffle: false, batch_size_per_card: 16, drop_last: false, num_workers: 0}
