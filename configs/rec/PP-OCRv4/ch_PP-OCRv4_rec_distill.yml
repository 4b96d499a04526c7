# PP-OCRv4 mobile recognition: a student learns from a frozen SVTR teacher.
# Written by configs/generate_variants.py from PP-OCRv4_mobile_rec_distillation.yml. Edit a copy.

Global:
  use_gpu: true
  distributed: true
  epoch_num: 200

  # Starting point: weights to fine-tune, or a checkpoint to resume
  pretrained_model:
  checkpoints:

  # Labels
  character_dict_path: ppocr/utils/ppocr_keys_v1.txt  # one character a line; `auto` builds it from the labels
  use_space_char: true
  max_text_length: &max_text_length 25

  # Saving, evaluation and logs
  save_model_dir: ./output/rec_dkd_400w_svtr_ctc_lcnet_blank_dkd0.1/
  save_epoch_step: 40
  eval_batch_step: [0, 2000]  # first update to evaluate at, then how often
  cal_metric_during_train: true
  print_batch_step: 10
  log_smooth_window: 20
  use_visualdl: false
  debug: false

  # Export and inference
  save_inference_dir:
  infer_img: doc/imgs_words/ch/word_1.jpg
  infer_mode: false
  save_res_path: ./output/rec/predicts_ppocrv3.txt

Train:
  dataset:
    name: SimpleDataSet
    data_dir: ./train_data/
    label_file_list: [./train_data/train_list.txt]
    ratio_list: [1.0]  # share of each label file drawn per epoch
    transforms:
      - DecodeImage: {img_mode: BGR, channel_first: false}
      - RecAug:
      - MultiLabelEncode: {gtc_encode: NRTRLabelEncode}
      - RecResizeImg: {image_shape: [3, 48, 320]}
      - KeepKeys: {keep_keys: [image, label_ctc, label_gtc, length, valid_ratio]}
  loader:
    batch_size_per_card: 128
    num_workers: 8
    shuffle: true
    drop_last: true
    use_shared_memory: true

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
  name: Adam
  lr:
    name: Cosine
    learning_rate: 0.001
    warmup_epoch: 2
  regularizer: {name: L2, factor: 0.00003}
  beta1: 0.9
  beta2: 0.999

Architecture:
  model_type: rec
  name: DistillationModel
  algorithm: Distillation
  Models:
    Teacher:
      pretrained:  # set this to a trained teacher's weights; a frozen teacher without them teaches noise
      freeze_params: true
      return_all_feats: true
      model_type: rec
      algorithm: SVTR
      Transform:
      Backbone:
        name: SVTRNet
        img_size: [48, 320]
        out_char_num: 40
        out_channels: 192
        patch_merging: Conv
        embed_dim: [64, 128, 256]
        depth: [3, 6, 3]
        num_heads: [2, 4, 8]
        mixer: [Conv, Conv, Conv, Conv, Conv, Conv, Global, Global, Global, Global, Global, Global]
        local_mixer: [[5, 5], [5, 5], [5, 5]]
        last_stage: true
        prenorm: true
      Head:
        name: MultiHead
        head_list:
          - CTCHead:
              Neck: {name: svtr, dims: 120, depth: 2, hidden_dims: 120, kernel_size: [1, 3], use_guide: true}
              Head: {fc_decay: 0.00001}
          - NRTRHead: {nrtr_dim: 384, max_text_length: *max_text_length}
    Student:
      pretrained:
      freeze_params: false
      return_all_feats: true
      model_type: rec
      algorithm: SVTR
      Transform:
      Backbone: {name: PPLCNetV3, scale: 0.95}
      Head:
        name: MultiHead
        head_list:
          - CTCHead:
              Neck: {name: svtr, dims: 120, depth: 2, hidden_dims: 120, kernel_size: [1, 3], use_guide: true}
              Head: {fc_decay: 0.00001}
          - NRTRHead: {nrtr_dim: 384, max_text_length: *max_text_length}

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
  ignore_space: false
