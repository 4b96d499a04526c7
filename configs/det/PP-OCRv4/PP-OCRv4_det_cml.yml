# PP-OCRv4 detection: two students learn from each other and from a frozen teacher.

Global:
  use_gpu: true
  distributed: true
  epoch_num: 500

  # Starting point: weights to fine-tune, or a checkpoint to resume
  pretrained_model:
  checkpoints:

  # Saving, evaluation and logs
  save_model_dir: ./output/ch_PP-OCRv4
  save_epoch_step: 50
  eval_batch_step: [0, 1000]  # first update to evaluate at, then how often
  cal_metric_during_train: false
  print_batch_step: 20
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
      - IaaAugment:
          augmenter_args:
            - {type: Fliplr, args: {p: 0.5}}
            - {type: Affine, args: {rotate: [-10, 10]}}
            - {type: Resize, args: {size: [0.5, 3]}}
      - EastRandomCropData: {size: [640, 640], max_tries: 50, keep_ratio: true}
      - MakeBorderMap: {shrink_ratio: 0.4, thresh_min: 0.3, thresh_max: 0.7, total_epoch: 500}
      - MakeShrinkMap: {shrink_ratio: 0.4, min_text_size: 8, total_epoch: 500}
      - NormalizeImage: {scale: 1./255., mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225], order: hwc}
      - ToCHWImage:
      - KeepKeys: {keep_keys: [image, threshold_map, threshold_mask, shrink_map, shrink_mask]}
  loader:
    batch_size_per_card: 16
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
      - DetResizeForTest: {limit_side_len: 960, limit_type: max}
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
  name: DistillationModel
  algorithm: Distillation
  model_type: det
  Models:
    Student:
      model_type: det
      algorithm: DB
      Transform:
      Backbone: {name: PPLCNetV3, scale: 0.75, pretrained: false, det: true}
      Neck: {name: RSEFPN, out_channels: 96, shortcut: true}
      Head: {name: DBHead, k: 50}
    Student2:
      pretrained:
      model_type: det
      algorithm: DB
      Transform:
      Backbone: {name: PPLCNetV3, scale: 0.75, pretrained: true, det: true}
      Neck: {name: RSEFPN, out_channels: 96, shortcut: true}
      Head: {name: DBHead, k: 50}
    Teacher:
      pretrained: "https://paddleocr.bj.bcebos.com/PP-OCRv4/chinese/ch_PP-OCRv4_det_cml_teacher_pretrained/teacher.pdparams"
      freeze_params: true
      return_all_feats: false
      model_type: det
      algorithm: DB
      Backbone: {name: ResNet_vd, in_channels: 3, layers: 50}
      Neck: {name: LKPAN, out_channels: 256}
      Head: {name: DBHead, kernel_list: [7, 2, 2], k: 50}

Loss:
  name: CombinedLoss
  loss_config_list:
    - DistillationDilaDBLoss:
        weight: 1.0
        model_name_pairs: [[Student, Teacher], [Student2, Teacher]]
        key: maps
        balance_loss: true
        main_loss_type: DiceLoss
        alpha: 5
        beta: 10
        ohem_ratio: 3
    - DistillationDMLLoss:
        model_name_pairs: [Student, Student2]
        maps_name: thrink_maps
        weight: 1.0
        key: maps
    - DistillationDBLoss:
        weight: 1.0
        model_name_list: [Student, Student2]
        balance_loss: true
        main_loss_type: DiceLoss
        alpha: 5
        beta: 10
        ohem_ratio: 3

PostProcess:
  name: DistillationDBPostProcess
  model_name: [Student]
  key: head_out
  thresh: 0.3
  box_thresh: 0.6
  max_candidates: 1000
  unclip_ratio: 1.5  # how far boxes grow from the shrunk map

Metric:
  name: DistillationMetric
  base_metric_name: DetMetric
  main_indicator: hmean
  key: Student
