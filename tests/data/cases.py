"""Seeded inputs, and compact summaries of what a PaddleOCR-style package makes of them.

upstream_numbers.json holds these summaries for PaddleOCR 3.7 (commit 1af0448a), on OpenCV 5.
"""

import copy
import json
import random
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
GLOBAL = {
    "character_dict_path": str(ROOT / "train_data_sample/rec/dict.txt"),
    "max_text_length": 12,
    "use_space_char": True,
    "label_list": ["180", "0"],
}
TEXTS = ["A11 x9", "0", "HK-4077", "180"]
BOXES = [
    {"transcription": "A1", "points": [[20, 15], [90, 20], [88, 45], [18, 40]]},
    {"transcription": "###", "points": [[150, 10], [190, 10], [190, 30], [150, 30]]},
    {"transcription": "K2", "points": [[110, 70], [170, 62], [174, 90], [114, 98]]},
    {"transcription": "tiny", "points": [[30, 120], [60, 120], [60, 125], [30, 125]]},
]
NORMALIZE = {"NormalizeImage": {"scale": "1./255.", "order": "hwc"}}


def picture(height, width, phase=0):
    """Smooth, so that summaries hardly depend on the version of OpenCV's interpolation."""
    y, x, channel = np.ogrid[:height, :width, :3]
    return (110 + 60 * np.sin(x / 17 + channel + phase) + 45 * np.cos(y / 9 - channel) + x / 10).astype(np.uint8)


def line(index):
    return {"image": picture(30 + 9 * (index % 4), 70 + 55 * (index % 4), index), "label": TEXTS[index % 4]}


def page(index):
    return {"image": picture(150, 210, index), "label": json.dumps(BOXES)}


def fixed_warp(zoom, fit_output):
    steps = [
        {"type": "Fliplr", "args": {"p": 1}},
        {"type": "Affine", "args": {"rotate": 12, "fit_output": fit_output}},
        {"type": "Resize", "args": {"size": [zoom, zoom]}},
    ]
    return {"IaaAugment": {"augmenter_args": steps}}


# Name: (transforms, the tolerance on the image's summary).
LINE_CASES = {
    "ctc": ([{"CTCLabelEncode": None}, {"RecResizeImg": {"image_shape": [3, 32, 100]}}], 2e-3),
    "sar": ([{"MultiLabelEncode": None}, {"RecResizeImg": {"image_shape": [3, 32, 100], "eval_mode": True}}], 2e-3),
    "nrtr": (
        [
            {"MultiLabelEncode": {"gtc_encode": "NRTRLabelEncode", "max_text_length": 1000}},
            {"SVTRRecResizeImg": {"image_shape": [3, 48, 320], "padding": False}},
        ],
        2e-3,
    ),
    "cls": ([{"ClsLabelEncode": None}, {"ClsResizeImg": {"image_shape": [3, 48, 192]}}], 2e-3),
    "rotations": ([{"SSLRotateResize": {"image_shape": [3, 32, 64], "select_all": False}}], 2e-3),
    "concatenate": ([{"RecConAug": {"prob": 0.9, "image_shape": [48, 320, 3]}}, {"CTCLabelEncode": None}], 0.2),
    "base_augmentation": ([{"BaseDataAugmentation": {"crop_prob": 1, "hsv_aug_prob": 1, "noise_prob": 0}}], 0.2),
    "noise": ([{"BaseDataAugmentation": {"noise_prob": 1, "hsv_aug_prob": 0}}], 0.1),
    # PaddleOCR rounds down after each of the three warps, which darkens by 1.5 levels.
    "text_warp": ([{"RecAug": {"tia_prob": 1, "noise_prob": 0, "hsv_aug_prob": 0}}], 1.7),
    "rand_augment": ([{"RandAugment": {"prob": 1, "num_layers": 3}}], 0.2),
    "color": ([{"ColorJitter": {"brightness": 0.4, "contrast": 0.4, "saturation": 0.7, "hue": 0.1}}], 0.3),
}
PAGE_CASES = {
    "resize_default": ([{"DetResizeForTest": None}, NORMALIZE, {"ToCHWImage": None}], 5e-3),
    "resize_max": ([{"DetResizeForTest": {"limit_side_len": 100, "limit_type": "max"}}], 0.2),
    "resize_long": ([{"DetResizeForTest": {"resize_long": 200}}], 0.2),
    "resize_shape": ([{"DetResizeForTest": {"image_shape": [64, 64], "keep_ratio": True}}], 0.2),
    "shrunken": ([fixed_warp(0.5, False)], 0.5),
    "enlarged": ([fixed_warp(2.5, True)], 0.3),
    "east_crop": ([fixed_warp(2, False), {"EastRandomCropData": {"size": [160, 128], "max_tries": 50}}], 0.7),
    "random_crop": ([fixed_warp(2, True), {"RandomCrop": {"size": [96, 80], "max_tries": 50}}], 0.7),
    "perspective": ([fixed_warp(1, False), {"RandomPerspective": {"prob": 1, "shear": 20, "perspective": 1e-3}}], 0.3),
    "copy_paste": ([{"CopyPaste": None}], 0.7),
    "border_map": ([fixed_warp(1.3, False), {"MakeBorderMap": {"total_epoch": 10}}], 0.5),
    "shrink_map": ([{"MakeShrinkMap": {"total_epoch": 10}}], 0),
}
POST_CASES = {"quad": {}, "poly": {"box_type": "poly"}, "slow": {"score_mode": "slow", "use_dilation": True}}


def seed_all(seed):
    random.seed(seed)
    np.random.seed(seed)


def summarise(value):
    """The shape, then the values if they are few, else the means of bands along each long axis."""
    array = np.asarray(value)
    if array.dtype.kind == "U":
        return array.tolist()
    if array.size > 32:
        axes = [axis for axis, length in enumerate(array.shape) if length > 4]
        values = [band.mean(dtype=np.float64) for axis in axes for band in np.array_split(array, 3, axis)]
    else:
        values = array.ravel()
    return [*array.shape, *(round(float(number), 4) for number in values)]


def run_transforms(package, name):
    """Summaries of four samples, each transformed under its own seed."""
    make, prepare = (line, []) if name in LINE_CASES else (page, [{"DetLabelEncode": None}])
    spec = copy.deepcopy(prepare + {**LINE_CASES, **PAGE_CASES}[name][0])
    ops = package.create_operators(spec, GLOBAL)
    results = []
    for index in range(4):
        extras = [package.transform(make(index + step), ops[: len(prepare)]) for step in (1, 2)]
        output = {**make(index), "ext_data": extras, "epoch": index}
        for op in ops:
            seed_all(index)  # For each one, since PaddleOCR's IaaAugment mostly draws from a generator of its own.
            output = output and op(output)
        skipped = {"ext_data", "img_path", "epoch", "label" if prepare else "", "polys" if "shrink" in name else ""}
        results.append(output and {key: summarise(output[key]) for key in sorted(set(output) - skipped)})
    return results


def detection_statistics(package, count):
    """For each sample of the default random chain: boxes left, share of text, share of black, and a box's slope."""
    names = {
        "DetLabelEncode": None,
        "IaaAugment": None,
        "EastRandomCropData": {"size": [96, 96]},
        "MakeShrinkMap": None,
    }
    ops = package.create_operators([{name: arguments} for name, arguments in names.items()])
    seed_all(0)
    rows = []
    for _ in range(count):
        warped = package.transform(page(0), ops[:2])
        run, rise = warped["polys"][1, 1] - warped["polys"][1, 0]
        output = package.transform(page(0), ops)
        black = (output["image"] == 0).mean()
        rows.append([len(output["polys"]), output["shrink_map"].mean(), black, run, abs(run), abs(rise / run)])
    return np.array(rows, np.float64)


def svtr_statistics(package, count):
    """For each line out of SVTRRecAug: its height, width, brightness, contrast and roughness.

    PaddleOCR draws the strength of noise and blur as it builds the transform, so each line gets a new one.
    """
    seed_all(0)
    rows = []
    for index in range(count):
        ops = package.create_operators([{"SVTRRecAug": {"aug_type": index % 2, "deterioration_p": 0.5}}])
        image = package.transform({"image": picture(32, 100)}, ops)["image"].astype(float)
        rows.append([*np.log(image.shape[:2]), image.mean(), image.std(), np.abs(np.diff(image, axis=1)).mean()])
    return np.array(rows)


def probability_map():
    y, x = np.mgrid[:96, :160]
    blobs = [(40, 25, 30, 8, 0.2, 0.95), (110, 60, 35, 12, -0.3, 0.9), (30, 75, 14, 9, 0, 0.45), (150, 8, 14, 7, 0, 1)]
    layers = [
        peak / (1 + (((x - cx) / rx) ** 4 + ((y - cy - slope * (x - cx)) / ry) ** 4) ** 2)
        for cx, cy, rx, ry, slope, peak in blobs
    ]
    return np.max(layers, axis=0).astype(np.float32)[None, None]


def run_db(package, name):
    post = package.build_post_process({"name": "DBPostProcess", "box_thresh": 0.6, **POST_CASES[name]})
    boxes = post({"maps": probability_map()}, np.array([[200, 300, 0.48, 0.53]]))[0]["points"]
    return [summarise(box) for box in boxes]


def run_recognition(postprocess, metrics):
    rng = np.random.RandomState(0)
    post = postprocess.build_post_process({"name": "CTCLabelDecode"}, GLOBAL)
    labels = rng.randint(0, len(post.character), (6, 4))
    scores = rng.rand(6, 8, len(post.character)).astype(np.float32)
    np.put_along_axis(scores, labels.repeat(2, axis=1)[..., None], rng.uniform(0.9, 1.3, (6, 8, 1)), axis=2)
    decoded = post(scores, labels)
    metric = metrics.build_metric({"name": "RecMetric"})
    metric(decoded, None)
    texts = [[text for text, _ in side] for side in decoded]
    return {"texts": texts, "confidences": [confidence for _, confidence in decoded[0]], **metric.get_metric()}


def run_detection_metric(package):
    rng = np.random.RandomState(0)
    metric = package.build_metric({"name": "DetMetric"})
    for _ in range(10):
        polys = rng.uniform(0, 90, (1, 8, 1, 2)) + [[0, 0], [30, 0], [30, 14], [0, 14]]
        boxes = polys[0, rng.randint(8, size=9)] + rng.normal(0, 4, (9, 4, 2))
        metric([{"points": boxes}], [None, None, polys, rng.rand(1, 8) < 0.2])
    return metric.get_metric()
