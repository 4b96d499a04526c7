"""Turns a shipped config into the cheapest one that still builds the same kinds of parts."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, Iterator

import yaml
from compat_data import Samples, transform_names, usable_characters, write_side_file

Config = dict

SIDE = 96
LINE_WIDTH = 96
TEXT_LENGTH = 10
SMALL_TRANSFORMS = {
    "EastRandomCropData": {"size": [SIDE, SIDE]},
    "RandomCrop": {"size": [SIDE, SIDE]},
    "RandomCropImgMask": {"size": [SIDE, SIDE]},
    "MakePseGt": {"size": SIDE},
    "EASTProcessTrain": {"image_shape": [128, 128]},
    "SASTProcessTrain": {"image_shape": [128, 128]},
    "SquareResizePad": {"target_size": 256},
    "RandomScaling": {"size": 256},
    "ScaleAlignedShort": {"short_size": SIDE},
    "DetResizeForTest": {"image_shape": [SIDE, SIDE]},
    "E2EResizeForTest": {"max_side_len": 128},
}
# They train only on full-size images, so they get batches of one.
FIXED_SIZE_ALGORITHMS = {"PGNet", "CT"}
# These size their position tables, or their rectifier's grid, for the recipe's image.
FIXED_WIDTH_BACKBONES = {"SVTRNet", "ViTSTR", "ViT", "ViTParseQ"}
# Transforms with a private random generator, or that draw other samples; None drops one.
REPEATABLE_TRANSFORMS = {
    "IaaAugment": None,
    "CopyPaste": None,
    "RecConAug": None,
    "SVTRRecAug": None,
    "LatexTrainTransform": "LatexTestTransform",
    "UniMERNetTrainTransform": "UniMERNetTestTransform",
}


class ConfigLoader(yaml.SafeLoader):
    """Older checkouts write some lists as Python tuples."""


ConfigLoader.add_constructor("tag:yaml.org,2002:python/tuple", ConfigLoader.construct_sequence)


def read_config(path: Path) -> Config:
    # The round trip separates values that YAML anchors share.
    return json.loads(json.dumps(yaml.load(path.read_bytes(), ConfigLoader)))


def mappings(node: Any) -> Iterator[dict]:
    if isinstance(node, dict):
        yield node
    if isinstance(node, (dict, list)):
        for child in list(node.values() if isinstance(node, dict) else node):
            yield from mappings(child)


def replace_everywhere(node: Any, key: str, value: Any) -> None:
    for mapping in mappings(node):
        if key in mapping:
            mapping[key] = value


def transforms(config: Config) -> Iterator[tuple[str, dict]]:
    for mode in ("Train", "Eval"):
        for transform in config[mode]["dataset"]["transforms"]:
            for name in transform:
                yield name, transform


def family(config: Config) -> str:
    """Configs of one family are called, and feed their metric, in the same way."""
    architecture = config["Architecture"]
    task, algorithm = architecture.get("model_type") or "det", architecture["algorithm"]
    if algorithm in ("CAN", "LaTeXOCR"):
        return f"formula ({algorithm})"
    if "UniMERNetLabelEncode" in transform_names(config["Train"]["dataset"]):
        return "formula"
    if algorithm == "Distillation":
        return f"{task} distillation"
    if config["Loss"]["name"] == "MultiLoss":
        return "rec (two heads)"
    return task


def needed_download(config: Config) -> str | None:
    if "VQATokenLabelEncode" in transform_names(config["Train"]["dataset"]):
        return "needs a download: the tokenizer and backbone come from PaddleNLP's model hub"
    if any(part.get("name") == "PPLCNetV2_base" for part in mappings(config["Architecture"])):
        return "needs a download: this backbone always fetches its weights"
    return None


def shrink_recognition(config: Config) -> None:
    parts = list(mappings(config["Architecture"]))
    if any(part.get("name") == "MultiHead" for part in parts):
        replace_everywhere(config, "max_text_length", TEXT_LENGTH)
    elif config["Architecture"]["algorithm"] not in ("CRNN", "Distillation"):
        return
    if any(part.get("name") in FIXED_WIDTH_BACKBONES for part in parts):
        return
    for name, transform in transforms(config):
        if name == "RecResizeImg":
            transform[name]["image_shape"][2] = LINE_WIDTH
    for scale in config["Train"].get("sampler", {}).get("scales", []):
        scale[0] = LINE_WIDTH


def shrink_table(config: Config) -> None:
    replace_everywhere(config, "max_text_length", TEXT_LENGTH)
    if config["Architecture"]["algorithm"] != "TableAttn":  # Its head is sized for the recipe's image.
        replace_everywhere(config, "max_len", 64)
        replace_everywhere(config, "size", [64, 64])


def shrink_formula(config: Config) -> None:
    head = config["Architecture"]["Head"]
    head.update(decoder_layers=1, decoder_ffn_dim=64, max_new_tokens=24)
    if config["Architecture"]["algorithm"] == "UniMERNet":
        # Its decoder's width is fixed, and its encoder's last stage has to hold one attention window.
        replace_everywhere(config, "input_size", [160, 160])
    else:
        head["decoder_hidden_size"] = 64
        replace_everywhere(config, "input_size", [64, 64])


def shrink_model(config: Config) -> None:
    for name, transform in transforms(config):
        if name in SMALL_TRANSFORMS:
            transform[name] = {**(transform[name] or {}), **SMALL_TRANSFORMS[name]}
    architecture = config["Architecture"]
    if family(config) == "formula":
        shrink_formula(config)
    elif architecture["algorithm"] == "SAST":  # Its neck halves the image seven times.
        replace_everywhere(config, "image_shape", [128, 128])
    elif architecture.get("model_type") == "table":
        shrink_table(config)
    elif architecture.get("model_type") == "rec":
        shrink_recognition(config)
    if "encoder_depth" in architecture.get("Backbone", {}):
        architecture["Backbone"].update(image_size=64, encoder_depth=3)


def set_batches(config: Config, batch_size: int, batch_count: int) -> None:
    for mode, size in (("Train", batch_size), ("Eval", 1)):
        dataset, loader = config[mode]["dataset"], config[mode]["loader"]
        loader.update(num_workers=0, batch_size_per_card=size)
        if "batch_size_per_pair" in dataset:  # This dataset's items are whole batches.
            dataset["batch_size_per_pair"], loader["batch_size_per_card"] = size, 1
    replace_everywhere(config["Train"]["dataset"], "batch_size", batch_size)
    sampler = config["Train"].get("sampler")
    if sampler:
        # Upstream's sampler pads an epoch to a whole round of its scales.
        sampler.update(first_bs=batch_size, fix_bs=True, scales=sampler["scales"][: min(batch_count, 2)])


def write_data(config: Config, host: Path, folder: Path, train_count: int) -> None:
    dictionary = config["Global"].get("character_dict_path")
    characters = usable_characters(host / dictionary if dictionary else None)
    for mode, count in (("Train", train_count), ("Eval", 1)):
        dataset = config[mode]["dataset"]
        dataset.update(Samples(folder / mode.lower(), count, characters).write_for(dataset, config))
    for mapping in mappings(config):
        for key, value in mapping.items():
            if str(key).endswith("path") and isinstance(value, str) and not (host / value).exists():
                mapping[key] = write_side_file(value, folder) or value


def make_repeatable(config: Config) -> None:
    dataset = config["Train"]["dataset"]
    renamed = [
        (REPEATABLE_TRANSFORMS.get(name, name), options)
        for transform in dataset["transforms"]
        for name, options in transform.items()
    ]
    dataset["transforms"] = [{name: options} for name, options in renamed if name]
    config["Train"]["loader"]["shuffle"] = False
    # The first loss comes before any update, and one shipped schedule (SDMGR's) cannot be built.
    config["Optimizer"]["lr"] = {"name": "Const", "learning_rate": 0.001}


def write_tiny_config(config: Config, host: Path, folder: Path, accumulate: int, first_loss: bool) -> Path:
    """Writes data and a config for two updates, one evaluation and one save, or for one repeatable batch."""
    batch_count = 1 if first_loss else 2 * accumulate
    batch_size = 1 if config["Architecture"]["algorithm"] in FIXED_SIZE_ALGORITHMS else 2
    for key in ("pretrained", "pretrained_model", "checkpoints"):
        replace_everywhere(config, key, None)
    replace_everywhere(config, "use_sync_bn", False)  # Paddle has no CPU kernel for it.
    config.pop("wandb", None)
    config["Global"].pop("eval_batch_epoch", None)
    config["Global"].update(
        use_gpu=False,
        use_wandb=False,
        epoch_num=1,
        print_batch_step=1,
        log_smooth_window=1,
        eval_batch_step=[0, 2],
        save_epoch_step=1000,
        save_model_dir=str(folder / "output"),
    )
    if accumulate > 1:
        config["Global"]["grad_accum_steps"] = accumulate
    shrink_model(config)
    set_batches(config, batch_size, batch_count)
    write_data(config, host, folder, batch_size * batch_count)
    if first_loss:
        make_repeatable(config)
    path = folder / "config.yml"
    path.write_text(yaml.safe_dump(json.loads(json.dumps(config)), sort_keys=False), encoding="utf-8")
    return path
