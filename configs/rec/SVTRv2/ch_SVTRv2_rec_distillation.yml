# RepSVTR, taught by a trained SVTRv2.

Global:
  use_gpu: true
  distributed: true
  epoch_num: 100

  # Starting point: weights to fine-tune, or a checkpoint to resume
  pretrained_model:
  checkpoints:

  # Labels
  character_dict_path: ppocr/utils/ppocr_keys_v1.txt  # one character a line; `auto` builds it from the labels
  use_space_char: true
  max_text_length: &max_text_length 25

  # Saving, evaluation and logs
  save_model_dir: ./output/ch_SVTRv2_rec_distill_lr00002/
  save_epoch_step: 5
  eval_batch_step: [0, 1000]  # first update to evaluate at, then how often
  cal_metric_during_train: false
  print_batch_step: 10
  log_smooth_window: 20
  use_visualdl: false
  debug: false

  # Export and inference
  save_inference_dir:
  infer_img: doc/imgs_words/ch/word_1.jpg
  infer_mode: false
  save_res_path: ./output/rec/predicts_svtrv2_ch_distill.txt

Train:
  dataset:
    name: MultiScaleDataSet
    data_dir: ./train_data/
    label_file_list: [./train_data/train_list.txt]
    ds_width: false
    ext_op_transform_idx: 1  # transforms that the extra samples go through
    transforms:
      - DecodeImage: {img_mode: BGR, channel_first: false}
      - RecAug:
      - MultiLabelEncode: {gtc_encode: NRTRLabelEncode}
      - KeepKeys: {keep_keys: [image, label_ctc, label_gtc, length, valid_ratio]}
  sampler:
    name: MultiScaleSampler
    scales: [[320, 32], [320, 48], [320, 64]]  # width, height
    first_bs: &batch_size 192  # the batch size at the first scale
    fix_bs: false
    divided_factor: [8, 16]
    is_training: true
  loader:
    batch_size_per_card: *batch_size
    num_workers: 8
    shuffle: true
    drop_last: true

Eval:
  dataset:
    name: SimpleDataSet
    data_dir: ./train_data
    label_file_list: [./train_data/val_list.txt]
    transforms:
      - DecodeImage: {img_mode: BGR, channel_first: false}
      - MultiLabelEncode: {gtc_encode: NRTRLabelEncode}
      - RecResizeImg: {image_shape: [3, 48, 320]}
      - KeepKeys: {keep_keys: [image, label_ctc, label_gtc, length, valid_ratio]}
  loader:
    batch_size_per_card: 128
    num_workers: 4
    shuffle: false
    drop_last: false

Optimizer:
  name: AdamW
  lr:
    name: Cosine
    learning_rate: 0.0002
    warmup_epoch: 5
  weight_decay: 0.05
  no_weight_decay_name: norm pos_embed patch_embed downsample
  one_dim_param_no_weight_decay: true
  beta1: 0.9
  beta2: 0.99
  epsilon: 1.0e-8

Architecture:
  model_type: rec
  name: DistillationModel
  algorithm: Distillation
  Models:
    Teacher:
      pretrained: ./output/ch_SVTRv2_rec/best_accuracy
      freeze_params: true
      return_all_feats: true
      model_type: rec
      algorithm: SVTR_LCNet
      Transform:
      Backbone:
        name: SVTRv2
        dims: [128, 256, 384]
        depths: [6, 6, 6]
        num_heads: [4, 8, 12]
        mixer:
          - [Conv, Conv, Conv, Conv, Conv, Conv]
          - [Conv, Conv, Global, Global, Global, Global]
          - [Global, Global, Global, Global, Global, Global]
        sub_k: [[2, 1], [2, 1], [-1, -1]]  # the stride after each stage; the last is unused
        use_pool: true
      Head:
        name: MultiHead
        head_list:
          - CTCHead:
              Neck: {name: svtr, dims: 256, depth: 2, hidden_dims: 256, kernel_size: [1, 3], use_guide: true}
              Head: {fc_decay: 0.00001}
          - NRTRHead: {nrtr_dim: 384, num_decoder_layers: 2, max_text_length: *max_text_length}
    Student:
      pretrained: ./output/ch_RepSVTR_rec/best_accuracy
      freeze_params: false
      return_all_feats: true
      model_type: rec
      algorithm: SVTR_LCNet
      Transform:
      Backbone: {name: RepSVTR}
      Head:
        name: MultiHead
        head_list:
          - CTCHead:
              Neck: {name: svtr, dims: 256, depth: 2, hidden_dims: 256, kernel_size: [1, 3], use_guide: true}
              Head: {fc_decay: 0.00001}
          - NRTRHead: {nrtr_dim: 384, num_decoder_layers: 2, max_text_length: *max_text_length}

Loss:
  name: CombinedLoss
  loss_config_list:
    - DistillationDKDLoss:
        weight: 0.1
        model_name_pairs: [[Student, Teacher]]
        key: head_out
        multi_head: true
        alpha: 1.0
        beta: 2.0
        dis_head: gtc
        name: dkd
    - DistillationCTCLoss: {weight: 1.0, model_name_list: [Student], key: head_out, multi_head: true}
    - DistillationNRTRLoss:
        weight: 1.0
        smoothing: false
        model_name_list: [Student]
        key: head_out
        multi_head: true
    - DistillCTCLogits: {weight: 1.0, reduction: mean, model_name_pairs: [[Student, Teacher]], key: head_out}

PostProcess:
  name: DistillationCTCLabelDecode
  model_name: [Student]
  key: head_out
  multi_head: true

Metric:
  name: DistillationMetric
  base_metric_name: RecMetric
  main_indicator: acc
  key: Student
