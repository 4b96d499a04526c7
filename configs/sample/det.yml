# A small DB detector for the generated pages in train_data_sample/det.
Global:
  use_gpu: false
  epoch_num: 25
  log_smooth_window: 20
  print_batch_step: 6
  save_model_dir: ./output/sample_det
  save_epoch_step: 100
  eval_batch_step: [0, 50]
  cal_metric_during_train: false
  pretrained_model:
  checkpoints:
  save_inference_dir: ./inference/sample_det
  infer_img: ./train_data_sample/det/images/val_000.jpg
  save_res_path: ./output/sample_det/predicts.txt

Architecture:
  model_type: det
  algorithm: DB
  Transform:
  Backbone: {name: MobileNetV3, scale: 0.35, model_name: small, disable_se: true}
  Neck: {name: DBFPN, out_channels: 48}
  Head: {name: DBHead, k: 50}

Loss: {name: DBLoss, balance_loss: true, main_loss_type: DiceLoss, alpha: 5, beta: 10, ohem_ratio: 3}

Optimizer:
  name: Adam
  beta1: 0.9
  beta2: 0.999
  lr: {name: Cosine, learning_rate: 0.01, warmup_epoch: 1}
  regularizer: {name: L2, factor: 0}

PostProcess: {name: DBPostProcess, thresh: 0.3, box_thresh: 0.6, max_candidates: 1000, unclip_ratio: 1.5}

Metric: {name: DetMetric, main_indicator: hmean}

Train:
  dataset:
    name: SimpleDataSet
    data_dir: ./train_data_sample/det
    label_file_list: [./train_data_sample/det/train.txt]
    transforms:
      - DecodeImage: {img_mode: BGR, channel_first: false}
      - DetLabelEncode:
      - IaaAugment:
          augmenter_args:
            - {type: Affine, args: {rotate: [-5, 5]}}
            - {type: Resize, args: {size: [0.8, 1.2]}}
      - EastRandomCropData: {size: [128, 128], max_tries: 50, keep_ratio: true}
      - MakeBorderMap: {shrink_ratio: 0.4, thresh_min: 0.3, thresh_max: 0.7}
      - MakeShrinkMap: {shrink_ratio: 0.4, min_text_size: 8}
      - NormalizeImage: {scale: 1./255., mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225], order: hwc}
      - ToCHWImage:
      - KeepKeys: {keep_keys: [image, threshold_map, threshold_mask, shrink_map, shrink_mask]}
  loader: {shuffle: true, batch_size_per_card: 4, drop_last: false, num_workers: 0}

Eval:
  dataset:
    name: SimpleDataSet
    data_dir: ./train_data_sample/det
    label_file_list: [./train_data_sample/det/val.txt]
    transforms:
      - DecodeImage: {img_mode: BGR, channel_first: false}
      - DetLabelEncode:
      - DetResizeForTest: {limit_side_len: 160, limit_type: max}
      - NormalizeImage: {scale: 1./255., mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225], order: hwc}
      - ToCHWImage:
      - KeepKeys: {keep_keys: [image, shape, polys, ignore_tags]}
  loader: {shuffle: false, batch_size_per_card: 1, drop_last: false, num_workers: 0}
