# The first PP-OCR mobile recogniser, for Korean.
# Written by configs/generate_variants.py from rec_latin_lite_train.yml. Edit a copy.

Global:
  use_gpu: true
  epoch_num: 500

  # Starting point: weights to fine-tune, or a checkpoint to resume
  pretrained_model:
  checkpoints:

  # Labels
  character_dict_path: ppocr/utils/dict/korean_dict.txt  # one character a line; `auto` builds it from the labels
  use_space_char: false
  max_text_length: 25

  # Saving, evaluation and logs
  save_model_dir: ./output/rec_korean_lite
  save_epoch_step: 3
  eval_batch_step: [0, 2000]  # first update to evaluate at, then how often
  cal_metric_during_train: true
  print_batch_step: 10
  log_smooth_window: 20
  use_visualdl: false

  # Export and inference
  save_inference_dir:
  infer_img:
  infer_mode: false

Train:
  dataset:
    name: SimpleDataSet
    data_dir: train_data/
    label_file_list: [train_data/train_list.txt]
    transforms:
      - DecodeImage: {img_mode: BGR, channel_first: false}
      - RecAug:
      - CTCLabelEncode:
      - RecResizeImg: {image_shape: [3, 32, 320]}
      - KeepKeys: {keep_keys: [image, label, length]}
  loader:
    batch_size_per_card: 256
    num_workers: 8
    shuffle: true
    drop_last: true

Eval:
  dataset:
    name: SimpleDataSet
    data_dir: train_data/
    label_file_list: [train_data/eval_list.txt]
    transforms:
      - DecodeImage: {img_mode: BGR, channel_first: false}
      - CTCLabelEncode:
      - RecResizeImg: {image_shape: [3, 32, 320]}
      - KeepKeys: {keep_keys: [image, label, length]}
  loader:
    batch_size_per_card: 256
    num_workers: 8
    shuffle: false
    drop_last: false

Optimizer:
  name: Adam
  lr:
    name: Cosine
    learning_rate: 0.001
  regularizer: {name: L2, factor: 0.00001}
  beta1: 0.9
  beta2: 0.999

Architecture:
  model_type: rec
  algorithm: CRNN
  Transform:
  Backbone: {name: MobileNetV3, scale: 0.5, model_name: small, small_stride: [1, 2, 2, 2]}
  Neck: {name: SequenceEncoder, encoder_type: rnn, hidden_size: 48}
  Head: {name: CTCHead, fc_decay: 0.00001}

Loss:
  name: CTCLoss

PostProcess:
  name: CTCLabelDecode

Metric:
  name: RecMetric
  main_indicator: acc
