"""What is compared with PaddleOCR: one recipe for each architecture, and options that no recipe sets."""

from tests.modeling.probes import read_recipe, with_classes

LINE, SHORT_LINE, PAGE = (48, 64), (32, 64), (64, 64)
SMALL_SVTR = {"img_size": [48, 96]}
SMALL_TEACHER = {"img_size": [48, 64], "mixer": ["Conv"] * 3 + ["Local"] * 3 + ["Global"] * 6}

# Recipe, image size, and changes to its first backbone.
MODELS = {
    "lite_rec": ("rec/ch_ppocr_v2.0/rec_chinese_lite_train_v2.0.yml", SHORT_LINE, {}),
    "lite_rec_large": ("rec/ch_ppocr_v2.0/rec_chinese_lite_train_v2.0.yml", SHORT_LINE, {"model_name": "large"}),
    "common_rec": ("rec/ch_ppocr_v2.0/rec_chinese_common_train_v2.0.yml", (32, 32), {}),
    "v2_rec": ("rec/ch_PP-OCRv2/ch_PP-OCRv2_rec.yml", SHORT_LINE, {}),
    "v2_rec_center": ("rec/ch_PP-OCRv2/ch_PP-OCRv2_rec_enhanced_ctc_loss.yml", SHORT_LINE, {}),
    "v2_rec_distillation": ("rec/ch_PP-OCRv2/ch_PP-OCRv2_rec_distillation.yml", (32, 32), {}),
    "v3_rec": ("rec/PP-OCRv3/PP-OCRv3_mobile_rec.yml", LINE, {}),
    "v3_rec_distillation": ("rec/PP-OCRv3/PP-OCRv3_mobile_rec_distillation.yml", LINE, {}),
    "v4_server_rec": ("rec/PP-OCRv4/PP-OCRv4_server_rec.yml", (48, 16), {}),
    "v4_rec_distillation": ("rec/PP-OCRv4/PP-OCRv4_mobile_rec_distillation.yml", LINE, SMALL_TEACHER),
    "v4_svtr_large": ("rec/PP-OCRv4/ch_PP-OCRv4_rec_svtr_large.yml", (48, 96), SMALL_SVTR),
    "v5_mobile_rec": ("rec/PP-OCRv5/PP-OCRv5_mobile_rec.yml", LINE, {}),
    "v5_server_rec": ("rec/PP-OCRv5/PP-OCRv5_server_rec.yml", (48, 32), {}),
    "v6_tiny_rec": ("rec/PP-OCRv6/PP-OCRv6_tiny_rec.yml", LINE, {}),
    "v6_small_rec": ("rec/PP-OCRv6/PP-OCRv6_small_rec.yml", LINE, {}),
    "v6_medium_rec": ("rec/PP-OCRv6/PP-OCRv6_medium_rec.yml", (48, 32), {}),
    "svtr": ("rec/rec_svtrnet_ch.yml", (32, 96), {"img_size": [32, 96], "out_char_num": 12}),
    "svtr_rectified": ("rec/rec_svtrnet.yml", (32, 64), {}),
    "svtr_v2": ("rec/SVTRv2/ch_SVTRv2_rec.yml", LINE, {}),
    "repsvtr": ("rec/SVTRv2/ch_RepSVTR_rec.yml", LINE, {}),
    "cls": ("cls/cls_mv3.yml", LINE, {}),
    "rotnet": ("cls/ch_PP-OCRv3/ch_PP-OCRv3_rotnet.yml", LINE, {}),
    "mv3_det": ("det/det_mv3_db.yml", PAGE, {}),
    "mv3_det_small": ("det/det_mv3_db.yml", PAGE, {"model_name": "small"}),
    "v2_det_distillation": ("det/ch_PP-OCRv2/ch_PP-OCRv2_det_distill.yml", PAGE, {}),
    "v2_det_cml": ("det/ch_PP-OCRv2/ch_PP-OCRv2_det_cml.yml", PAGE, {}),
    "v2_det_dml": ("det/ch_PP-OCRv2/ch_PP-OCRv2_det_dml.yml", PAGE, {}),
    "v3_mobile_det": ("det/PP-OCRv3/PP-OCRv3_mobile_det.yml", PAGE, {}),
    "v3_server_det": ("det/PP-OCRv3/PP-OCRv3_server_det.yml", PAGE, {}),
    "v3_det_cml": ("det/PP-OCRv3/PP-OCRv3_det_cml.yml", PAGE, {}),
    "v3_det_dml": ("det/PP-OCRv3/PP-OCRv3_det_dml.yml", PAGE, {}),
    "v4_det_cml": ("det/PP-OCRv4/PP-OCRv4_det_cml.yml", PAGE, {}),
    "v4_server_det": ("det/PP-OCRv4/PP-OCRv4_server_det.yml", PAGE, {}),
    "v5_mobile_det": ("det/PP-OCRv5/PP-OCRv5_mobile_det.yml", PAGE, {}),
    "v5_server_det": ("det/PP-OCRv5/PP-OCRv5_server_det.yml", PAGE, {}),
    "v6_tiny_det": ("det/PP-OCRv6/PP-OCRv6_tiny_det.yml", PAGE, {}),
    "v6_small_det": ("det/PP-OCRv6/PP-OCRv6_small_det.yml", PAGE, {}),
    "v6_medium_det": ("det/PP-OCRv6/PP-OCRv6_medium_det.yml", PAGE, {}),
    "repsvtr_det": ("det/det_repsvtr_db.yml", PAGE, {}),
    "db_plus_plus": ("det/det_r50_db++_icdar15.yml", PAGE, {}),
    "db_plus_plus_18": ("det/det_r50_db++_icdar15.yml", PAGE, {"layers": 18}),
    "deformable_resnet_d": ("det/det_r50_vd_db.yml", PAGE, {"dcn_stage": [False, False, False, True]}),
}


def model_case(name):
    path, size, changes = MODELS[name]
    recipe = with_classes(read_recipe(path))
    architecture = recipe["Architecture"]
    next(iter(architecture.get("Models", {"": architecture}).values()))["Backbone"].update(changes)
    return recipe, size


def pair_term(name, **options):
    term = {"weight": 0.7, "model_name_pairs": [["A", "B"]], "key": "head_out", "multi_head": True, **options}
    return "pair", {"name": "CombinedLoss", "loss_config_list": [{name: term}]}


def multi(ctc, nrtr, **options):
    return "multi", {"name": "MultiLoss", "loss_config_list": [{"CTCLoss": ctc}, {"NRTRLoss": nrtr}], **options}


SMOOTHED_GUIDE = {"weight": 2, "model_name_list": ["A", "B"], "key": "head_out", "multi_head": True}
LOSSES = {
    "focal_ctc": multi({"use_focal_loss": True}, None, weight_1=0.3, weight_2=2.0),
    "plain_nrtr": multi(None, {"smoothing": False}),
    "unbalanced_dice": ("det", {"name": "DBLoss", "balance_loss": False, "alpha": 2, "beta": 3}),
    "dice_focal": ("det", {"name": "DBLoss", "main_loss_type": "DiceFocalLoss", "dice_weight": 2, "focal_weight": 3}),
    "kl": pair_term("DistillationKLDivLoss", dis_head="gtc"),
    "warm_dkd": pair_term("DistillationDKDLoss", dis_head="gtc", temperature=2.0, alpha=0.5, beta=3.0),
    "sigmoid_dml": pair_term("DistillationDMLLoss", act="sigmoid"),
    "smoothed_guide": (
        "pair",
        {"name": "CombinedLoss", "loss_config_list": [{"DistillationNRTRLoss": SMOOTHED_GUIDE}]},
    ),
}

RATE = {"learning_rate": 0.05}
L2 = {"name": "L2", "factor": 0.1}
SCHEDULES = {
    "constant": RATE,
    "warm_constant": {**RATE, "name": "Const", "warmup_epoch": 1},
    "cosine": {**RATE, "name": "Cosine"},
    "warm_cosine": {**RATE, "name": "Cosine", "warmup_epoch": 1.5},
    "linear": {**RATE, "name": "Linear", "end_lr": 0.001, "power": 2, "warmup_epoch": 1},
    "step": {**RATE, "name": "Step", "step_size": 1, "gamma": 0.5, "warmup_epoch": 1},
    "multi_step": {**RATE, "name": "MultiStepDecay", "milestones": [1, 3], "gamma": 0.5},
    "piecewise": {"name": "Piecewise", "decay_epochs": [1], "values": [0.05, 0.01], "warmup_epoch": 1},
    "polynomial": {**RATE, "name": "DecayLearningRate"},
    "linear_warmup_cosine": {**RATE, "name": "LinearWarmupCosine", "warmup_steps": 4, "min_lr": 0.001},
}
OPTIMIZERS = {
    **{name: {"name": "Adam", "lr": lr, "regularizer": L2} for name, lr in SCHEDULES.items()},
    "l1_clipped": {"name": "Adam", "lr": RATE, "regularizer": {"name": "L1", "factor": 0.1}, "clip_norm": 0.1},
    "cosine_decay": {"name": "Adam", "lr": RATE, "regularizer": {"name": "CosineL2", "factor": 0.5, "warmup_epoch": 1}},
    "adamw": {"name": "AdamW", "lr": RATE, "weight_decay": 0.5, "no_weight_decay_name": "norm"},
    "adamw_matrices": {"name": "AdamW", "lr": RATE, "one_dim_param_no_weight_decay": True, "beta2": 0.99},
    "momentum": {"name": "Momentum", "lr": RATE, "momentum": 0.9, "regularizer": L2, "clip_norm_global": 0.5},
    "rmsprop": {"name": "RMSProp", "lr": RATE, "momentum": 0.5},
    "adadelta": {"name": "Adadelta", "lr": RATE, "epsilon": 0.01},
}
