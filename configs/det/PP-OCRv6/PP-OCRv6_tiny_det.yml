# PP-OCRv6 tiny detection.

Global:
  model_name: PP-OCRv6_tiny_det
  use_gpu: true
  distributed: true
  epoch_num: &epoch_num 500

  # Starting point: weights to fine-tune, or a checkpoint to resume
  pretrained_model:
  checkpoints:

  # Precision and averaging
  use_ema: true
  ema_decay: 0.9998
  ema_decay_type: threshold

  # Saving, evaluation and logs
  save_model_dir: ./output/PP-OCRv6_tiny_det
  save_epoch_step: 10
  eval_batch_step: [0, 1500]  # first update to evaluate at, then how often
  cal_metric_during_train: false
  print_batch_step: 10
  log_smooth_window: 20
  use_visualdl: false
  debug: false

  # Export and inference
  save_inference_dir:
  d2s_train_image_shape: [3, 640, 640]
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
      - ColorJitter: {brightness: 0.4, contrast: 0.4, saturation: 0.7, hue: 0.1}
      - IaaAugment:
          augmenter_args:
            - {type: Fliplr, args: {p: 0.5}}
            - {type: Affine, args: {p: 0.5, rotate: [-45, 45], fit_output: true}}
            - {type: Resize, args: {size: [0.3, 2]}}
      - RandomCrop: {size: [640, 640], max_tries: 50, keep_ratio: true}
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
  regularizer: {name: L2, factor: 0.000001}
  beta1: 0.9
  beta2: 0.999

Architecture:
  model_type: det
  algorithm: DB
  Transform:
  Backbone: {name: PPLCNetV4, det: true, model_size: tiny}
  Neck: {name: RepLKFPN, out_channels: 64, dilated_kernel_size: 5, shortcut: true}
  Head: {name: DBHead, k: 50, fix_nan: true, aux_in_channels: 64}

Loss:
  name: DBLoss
  main_loss_type: DiceFocalLoss
  alpha: 5
  beta: 10
  focal_alpha: 0.25
  focal_gamma: 2.5
  aux_weight_p4: 0.2
  aux_weight_p3: 0.3
  aux_weight_p2: 0.4

PostProcess:
  name: DBPostProcess
  thresh: 0.2
  box_thresh: 0.4
  max_candidates: 3000
  unclip_ratio: 1.4  # how far boxes grow from the shrunk map

Metric:
  name: DetMetric
  main_indicator: hmean
