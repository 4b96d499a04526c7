# DB text detection on ResNet-50, set up for ICDAR 2015.

Global:
  use_gpu: true
  epoch_num: 1200

  # Starting point: weights to fine-tune, or a checkpoint to resume
  # Download https://paddleocr.bj.bcebos.com/pretrained/ResNet50_vd_ssld_pretrained.pdparams, or set to null.
  pretrained_model: ./pretrain_models/ResNet50_vd_ssld_pretrained
  checkpoints:

  # Saving, evaluation and logs
  save_model_dir: ./output/det_r50_vd/
  save_epoch_step: 1200
  eval_batch_step: [0, 2000]  # first update to evaluate at, then how often
  cal_metric_during_train: false
  print_batch_step: 10
  log_smooth_window: 20
  use_visualdl: false

  # Export and inference
  save_inference_dir:
  infer_img: doc/imgs_en/img_10.jpg
  save_res_path: ./output/det_db/predicts_db.txt

Train:
  dataset:
    name: SimpleDataSet
    data_dir: ./train_data/icdar2015/text_localization/
    label_file_list: [./train_data/icdar2015/text_localization/train_icdar2015_label.txt]
    ratio_list: [1.0]  # share of each label file drawn per epoch
    transforms:
      - DecodeImage: {img_mode: BGR, channel_first: false}
      - DetLabelEncode:
      - IaaAugment:
          augmenter_args:
            - {type: Fliplr, args: {p: 0.5}}
            - {type: Affine, args: {rotate: [-10, 10]}}
            - {type: Resize, args: {size: [0.5, 3]}}
      - EastRandomCropData: {size: [640, 640], max_tries: 50, keep_ratio: true}
      - MakeBorderMap: {shrink_ratio: 0.4, thresh_min: 0.3, thresh_max: 0.7}
      - MakeShrinkMap: {shrink_ratio: 0.4, min_text_size: 8}
      - NormalizeImage: {scale: 1./255., mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225], order: hwc}
      - ToCHWImage:
      - KeepKeys: {keep_keys: [image, threshold_map, threshold_mask, shrink_map, shrink_mask]}
  loader:
    batch_size_per_card: 16
    num_workers: 4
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
      - DetResizeForTest: {image_shape: [736, 1280]}
      - NormalizeImage: {scale: 1./255., mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225], order: hwc}
      - ToCHWImage:
      - KeepKeys: {keep_keys: [image, shape, polys, ignore_tags]}
  loader:
    batch_size_per_card: 1
    num_workers: 8
    shuffle: false
    drop_last: false

Optimizer:
  name: Adam
  lr:
    learning_rate: 0.001
  regularizer: {name: L2, factor: 0}
  beta1: 0.9
  beta2: 0.999

Architecture:
  model_type: det
  algorithm: DB
  Transform:
  Backbone: {name: ResNet_vd, layers: 50}
  Neck: {name: DBFPN, out_channels: 256}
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
  box_thresh: 0.7
  max_candidates: 1000
  unclip_ratio: 1.5  # how far boxes grow from the shrunk map

Metric:
  name: DetMetric
  main_indicator: hmean
