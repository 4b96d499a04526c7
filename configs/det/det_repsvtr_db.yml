# DB text detection on RepSVTR's backbone.

Global:
  use_gpu: true
  distributed: true
  epoch_num: &epoch_num 500

  # Starting point: weights to fine-tune, or a checkpoint to resume
  pretrained_model:
  checkpoints:

  # Saving, evaluation and logs
  save_model_dir: ./output/det_repsvtr_db
  save_epoch_step: 10
  eval_batch_step: [0, 1000]  # first update to evaluate at, then how often
  cal_metric_during_train: false
  print_batch_step: 100
  log_smooth_window: 20
  use_visualdl: false
  debug: false

  # Export and inference
  save_inference_dir:
  infer_img: doc/imgs_en/img_10.jpg
  save_res_path: ./checkpoints/det_db/predicts_db.txt

Train:
  dataset:
    name: SimpleDataSet
    data_dir: ./train_data/icdar2015/text_localization/
    label_file_list: [./train_data/icdar2015/text_localization/train_icdar2015_label.txt]
    ratio_list: [1.0]  # share of each label file drawn per epoch
    transforms:
      - DecodeImage: {img_mode: BGR, channel_first: false}
      - DetLabelEncode:
      - CopyPaste:
      - IaaAugment:
          augmenter_args:
            - {type: Fliplr, args: {p: 0.5}}
            - {type: Affine, args: {rotate: [-10, 10]}}
            - {type: Resize, args: {size: [0.5, 3]}}
      - EastRandomCropData: {size: [640, 640], max_tries: 50, keep_ratio: true}
      - MakeBorderMap: {shrink_ratio: 0.4, thresh_min: 0.3, thresh_max: 0.7, total_epoch: *epoch_num}
      - MakeShrinkMap: {shrink_ratio: 0.4, min_text_size: 8, total_epoch: *epoch_num}
      - NormalizeImage: {scale: 1./255., mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225], order: hwc}
      - ToCHWImage:
      - KeepKeys: {keep_keys: [image, threshold_map, threshold_mask, shrink_map, shrink_mask]}
  loader:
    batch_size_per_card: 8
    num_workers: 8
    shuffle: true
    drop_last: false

Eval:
  dataset:
    name: SimpleDataSet
    data_dir: ./train_data/icdar2015/text_localization/
    label_file_list: [./train_data/icdar2015/text_localization/test_icdar2015_label.txt]
    transforms:
      - DecodeImage: {img_mode: BGR, channel_first: false}
      - DetLabelEncode:
      - DetResizeForTest:
      - NormalizeImage: {scale: 1./255., mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225], order: hwc}
      - ToCHWImage:
      - KeepKeys: {keep_keys: [image, shape, polys, ignore_tags]}
  loader:
    batch_size_per_card: 1
    num_workers: 2
    shuffle: false
    drop_last: false

Optimizer:
  name: Adam
  lr:
    name: Cosine
    learning_rate: 0.001
    warmup_epoch: 2
  regularizer: {name: L2, factor: 0.00005}
  beta1: 0.9
  beta2: 0.999

Architecture:
  model_type: det
  algorithm: DB
  Transform:
  Backbone: {name: RepSVTR_det}
  Neck: {name: RSEFPN, out_channels: 96, shortcut: true}
  Head: {name: DBHead, k: 50}

Loss:
  name: DBLoss
  balance_loss: true
  main_loss_type: DiceLoss
  alpha: 5
  beta: 10
  ohem_ratio: 3

PostProcess:
  name: DBPostProcess
  thresh: 0.3
  box_thresh: 0.6
  max_candidates: 1000
  unclip_ratio: 1.5  # how far boxes grow from the shrunk map

Metric:
  name: DetMetric
  main_indicator: hmean
