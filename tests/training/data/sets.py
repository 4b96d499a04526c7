"""Small data sets and configs for the data tests."""

import json

import cv2
import numpy as np

from ppocr.training.data.loading.loader import open_loader

DIGITS = "0123456789"
BOX = {"transcription": "a", "points": [[8, 8], [50, 8], [50, 28], [8, 28]]}


def png(seed=0, height=16, width=40):
    pixels = np.random.RandomState(seed).randint(0, 256, (height, width, 3), dtype=np.uint8)
    return cv2.imencode(".png", pixels)[1].tobytes()


def write_lines(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes("".join(f"{line}\n" for line in lines).encode())
    return path


def write_set(folder, labels, name="train", **size):
    """One image of noise for each label, as <name>/<number>.png."""
    (folder / name).mkdir(parents=True, exist_ok=True)
    for number in range(len(labels)):
        (folder / name / f"{number}.png").write_bytes(png(number + 1000 * len(name), **size))
    return write_lines(folder / f"{name}.txt", [f"{name}/{number}.png\t{label}" for number, label in enumerate(labels)])


def section(folder, name, transforms, batch_size):
    return {
        "dataset": {
            "name": "SimpleDataSet",
            "data_dir": str(folder),
            "label_file_list": [str(folder / f"{name}.txt")],
            "transforms": transforms,
        },
        "loader": {"batch_size_per_card": batch_size, "shuffle": True, "drop_last": False, "num_workers": 0},
    }


def rec_config(folder, labels=None, characters=DIGITS, augment=(), batch_size=4):
    if labels is not None:
        write_set(folder, labels)

    def transforms(extra):
        return [
            {"DecodeImage": {"img_mode": "BGR"}},
            *extra,
            {"CTCLabelEncode": None},
            {"RecResizeImg": {"image_shape": [3, 16, 64]}},
            {"KeepKeys": {"keep_keys": ["image", "label", "length"]}},
        ]

    dictionary = write_lines(folder / "dict.txt", characters)
    return {
        "Global": {"character_dict_path": str(dictionary), "max_text_length": 25, "use_space_char": True},
        "Train": section(folder, "train", transforms(augment), batch_size),
        "Eval": section(folder, "train", transforms(()), batch_size),
    }


def det_config(folder, labels):
    write_set(folder, [label if isinstance(label, str) else json.dumps(label) for label in labels], height=64, width=64)
    first = [{"DecodeImage": {"img_mode": "BGR"}}, {"DetLabelEncode": None}]
    last = [{"NormalizeImage": {"order": "hwc"}}, {"ToCHWImage": None}]
    training = [
        {"CopyPaste": None},
        {"IaaAugment": {"augmenter_args": [{"type": "Affine", "args": {"rotate": [-10, 10]}}]}},
        {"EastRandomCropData": {"size": [64, 64]}},
        {"MakeBorderMap": {"shrink_ratio": 0.4, "total_epoch": 4}},
        {"MakeShrinkMap": {"shrink_ratio": 0.4, "total_epoch": 4}},
    ]
    targets = ["image", "threshold_map", "threshold_mask", "shrink_map", "shrink_mask"]
    scoring = [{"DetResizeForTest": {"image_shape": [64, 64]}}, *last]
    return {
        "Global": {},
        "Train": section(folder, "train", [*first, *training, *last, {"KeepKeys": {"keep_keys": targets}}], 2),
        "Eval": section(
            folder,
            "train",
            [*first, *scoring, {"KeepKeys": {"keep_keys": ["image", "shape", "polys", "ignore_tags"]}}],
            4,
        ),
    }


def numbers(count):
    return [str(100 + number) for number in range(count)]


def epoch_of(source, epoch=1):
    return list(source.batches(epoch, range(len(source.batch_sizes(epoch)))))


def load(config, mode="Train", epoch=1, **options):
    source = open_loader(config, mode, **options)
    try:
        return epoch_of(source, epoch)
    finally:
        source.close()


def sources_of(batches):
    return [source for batch in batches for source in batch.sources]


def content_of(batches):
    return [(batch.sources, [field.tobytes() for field in batch.fields]) for batch in batches]


def labels_of(config):
    return [label for _, label in open_loader(config, "Train").reader.table]
