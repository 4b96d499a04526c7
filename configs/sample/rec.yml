# A small recogniser for the generated strings in train_data_sample/rec.
Global:
  use_gpu: false
  epoch_num: 8
  log_smooth_window: 20
  print_batch_step: 28
  save_model_dir: ./output/sample_rec
  save_epoch_step: 100
  eval_batch_step: [0, 56]
  cal_metric_during_train: true
  pretrained_model:
  checkpoints:
  save_inference_dir: ./inference/sample_rec
  infer_img: ./train_data_sample/rec/images/val_000.jpg
  save_res_path: ./output/sample_rec/predicts.txt
  character_dict_path: ./train_data_sample/rec/dict.txt
  max_text_length: 10
  use_space_char: false

Architecture:
  model_type: rec
  algorithm: CRNN
  Transform:
  Backbone: {name: MobileNetV3, scale: 0.35, model_name: small, small_stride: [1, 2, 2, 2]}
  Neck: {name: SequenceEncoder, encoder_type: reshape}
  Head: {name: CTCHead, fc_decay: 0.00001}

Loss: {name: CTCLoss}

Optimizer:
  name: Adam
  beta1: 0.9
  beta2: 0.999
  lr: {name: Cosine, learning_rate: 0.01, warmup_epoch: 1}
  regularizer: {name: L2, factor: 0.00001}

PostProcess: {name: CTCLabelDecode}

Metric: {name: RecMetric, main_indicator: acc}

Train:
  dataset:
    name: SimpleDataSet
    data_dir: ./train_data_sample/rec
    label_file_list: [./train_data_sample/rec/train.txt]
    transforms:
      - DecodeImage: {img_mode: BGR, channel_first: false}
      - CTCLabelEncode:
      - RecResizeImg: {image_shape: [3, 32, 80]}
      - KeepKeys: {keep_keys: [image, label, length]}
  loader: {shuffle: true, batch_size_per_card: 16, drop_last: true, num_workers: 0}

Eval:
  dataset:
    name: SimpleDataSet
    data_dir: ./train_data_sample/rec
    label_file_list: [./train_data_sample/rec/val.txt]
    transforms:
      - DecodeImage: {img_mode: BGR, channel_first: false}
      - CTCLabelEncode:
      - RecResizeImg: {image_shape: [3, 32, 80]}
      - KeepKeys: {keep_keys: [image, label, length]}
  loader: {shuffle: false, batch_size_per_card: 16, drop_last: false, num_workers: 0}
