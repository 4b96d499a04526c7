# A model narrow enough for its checkpoint to be small.
Global: {epoch_num: 1, use_ema: true, character_dict_path: train_data_sample/rec/dict.txt, max_text_length: 10}
Architecture:
  model_type: rec
  algorithm: CRNN
  Backbone: {name: MobileNetV1Enhance, scale: 0.03125}
  Neck: {name: SequenceEncoder, encoder_type: reshape}
  Head: {name: CTCHead}
Loss: {name: CTCLoss}
Optimizer: {name: Adam, lr: {name: Cosine, learning_rate: 0.01}}
PostProcess: {name: CTCLabelDecode}
Metric: {name: RecMetric}
Train:
  dataset:
    name: SimpleDataSet
    data_dir: train_data_sample/rec
    label_file_list: [train_data_sample/rec/val.txt]
    transforms:
      - DecodeImage:
      - CTCLabelEncode:
      - RecResizeImg: {image_shape: [3, 32, 80]}
      - KeepKeys: {keep_keys: [image, label, length]}
  loader: {shuffle: true, batch_size_per_card: 8, drop_last: true, num_workers: 0}
