# PP-OCRv4 server seal detection.

Global:
  model_name: PP-OCRv4_server_seal_det
  use_gpu: true
  distributed: true
  epoch_num: 100

  # Starting point: weights to fine-tune, or a checkpoint to resume
  pretrained_model: "https://paddleocr.bj.bcebos.com/pretrained/PPHGNet_small_ocr_det.pdparams"
  checkpoints:

  # Saving, evaluation and logs
  save_model_dir: output
  save_epoch_step: 1
  eval_batch_step: [0, 100]  # first update to evaluate at, then how often
  cal_metric_during_train: false
  print_batch_step: 10
  log_smooth_window: 20
  use_visualdl: false
  debug: false

  # Export and inference
  save_inference_dir:
  d2s_train_image_shape: [3, 640, 640]

Train:
  dataset:
    name: TextDetDataset
    data_dir: datasets/ICDAR2015
    label_file_list: [datasets/ICDAR2015/train.txt]
    transforms:
      - DecodeImage: {img_mode: BGR, channel_first: false}
      - DetLabelEncode:
      - IaaAugment:
          augmenter_args:
            - {type: Fliplr, args: {p: 0.5}}
            - {type: Affine, args: {rotate: [-10, 10]}}
            - {type: Resize, args: {size: [0.5, 3]}}
      - EastRandomCropData: {size: [640, 640], max_tries: 50, keep_ratio: true}
      - MakeBorderMap: {shrink_ratio: 0.8, thresh_min: 0.3, thresh_max: 0.7, total_epoch: 500}
      - MakeShrinkMap: {shrink_ratio: 0.8, min_text_size: 8, total_epoch: 500}
      - NormalizeImage: {scale: 1./255., mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225], order: hwc}
      - ToCHWImage:
      - KeepKeys: {keep_keys: [image, threshold_map, threshold_mask, shrink_map, shrink_mask]}
  loader:
    batch_size_per_card: 4
    num_workers: 3
    shuffle: true
    drop_last: false

Eval:
  dataset:
    name: TextDetDataset
    data_dir: datasets/ICDAR2015
    label_file_list: [datasets/ICDAR2015/val.txt]
    transforms:
      - DecodeImage: {img_mode: BGR, channel_first: false}
      - DetLabelEncode:
      - DetResizeForTest: {resize_long: 736}
      - NormalizeImage: {scale: 1./255., mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225], order: hwc}
      - ToCHWImage:
      - KeepKeys: {keep_keys: [image, shape, polys, ignore_tags]}
  loader:
    batch_size_per_card: 1
    num_workers: 0
    shuffle: false
    drop_last: false

Optimizer:
  name: Adam
  lr:
    name: Cosine
    learning_rate: 0.001
    warmup_epoch: 2
  regularizer: {name: L2, factor: 1e-6}
  beta1: 0.9
  beta2: 0.999

Architecture:
  model_type: det
  algorithm: DB
  Transform:
  Backbone: {name: PPHGNet_small, det: true}
  Neck: {name: LKPAN, out_channels: 256, intracl: true}
  Head: {name: PFHeadLocal, k: 50, mode: large}

Loss:
  name: DBLoss
  balance_loss: true
  main_loss_type: DiceLoss
  alpha: 5
  beta: 10
  ohem_ratio: 3

PostProcess:
  name: DBPostProcess
  thresh: 0.2
  box_thresh: 0.6
  max_candidates: 1000
  unclip_ratio: 0.5  # how far boxes grow from the shrunk map
  box_type: poly

Metric:
  name: DetMetric
  main_indicator: hmean
