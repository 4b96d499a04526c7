"""Writes the config of each of the two trainings. They are ordinary configs, with every setting spelt out."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Mapping

from ppocr.inference.predictors import DetectorSettings
from ppocr.training.config import Config
from ppocr.training.config.reader import dump_config
from ppocr.training.data.labels.settings import FILE_KEYS
from ppocr.training.fine_tuning.editor import Editor
from ppocr.training.fine_tuning.recipe import NEVER, adapt_recipe
from ppocr.training.runtime import files

from .models import Model, only_warnings

MOST_WORKERS = 4
# With the recipes' 0.4, long and short texts need very different unclip ratios to get their boxes back. This one pays
# only where the unclip ratio is tuned afterwards, as the job does.
LEAST_SHRINK_RATIO = 0.6
# A model from an earlier run brings that run's config, with keys that described that run alone.
_OF_ONE_RUN = ("max_steps", "auto_resume", "pretrained_dict_path", "new_characters", "save_inference_dir")
_OF_ANY_DATA = ("name", "transforms", "ext_op_transform_idx")


def write_config(
    path: Path, model: Model, data: Path, run_folder: Path, device: Mapping[str, Any], size: DetectorSettings | None
) -> None:
    """`device` has the switches of `Global`, and `size` is for a detector."""
    config = model.draft()
    overridden = getattr(config, "overridden", ())
    for name in _OF_ONE_RUN:
        if f"Global.{name}" not in overridden:
            config["Global"].pop(name, None)
    config["Global"].update(save_model_dir=str(run_folder), fine_tune=True)
    editor = Editor(config, overridden)
    for name, value in device.items():
        editor.set(f"Global.{name}", value)
    for mode, part in (("Train", "train"), ("Eval", "tune")):
        given = {name for name in config[mode]["dataset"] if editor.is_overridden(f"{mode}.dataset.{name}")}
        kept = (given | set(_OF_ANY_DATA)).difference(FILE_KEYS)
        dataset = {name: each for name, each in config[mode]["dataset"].items() if name in kept}
        config[mode]["dataset"] = dataset
        dataset.update(data_dir=str(data), label_file_list=[str(data / f"{model.task}_{part}.txt")])
        dataset.update(encoding="utf-8", quoting=False, extra_columns=False)
        if dataset["name"] != "MultiScaleDataSet":
            dataset["name"] = "SimpleDataSet"
        workers = min(editor.get(f"{mode}.loader.num_workers") or 0, (os.cpu_count() or 1) // 2, MOST_WORKERS)
        editor.set(f"{mode}.loader.num_workers", workers)
    if size:
        if not editor.is_overridden("Eval.dataset.transforms.DetResizeForTest"):
            set_detector_size(config, size)
    else:
        config["Global"]["label_order"] = "logical"  # however the user's own files have it
        editor.set("Global.use_space_char", editor.get("Global.use_space_char") or " " in _labels_in(data))
    with only_warnings():
        adapt_recipe(config, overridden)
    for name in (name for name in ("MakeBorderMap", "MakeShrinkMap") if editor.has_transform("Train", name)):
        key = f"Train.dataset.transforms.{name}.shrink_ratio"
        editor.set(key, max(editor.get(key) or 0, LEAST_SHRINK_RATIO))
    editor.set("Global.eval_batch_step", [0, NEVER])  # the job compares the models itself
    config.pop("profiler_options", None)
    files.write_text(path, dump_config(config))


def set_detector_size(config: Config, settings: DetectorSettings) -> None:
    for transform in config["Eval"]["dataset"]["transforms"]:
        if "DetResizeForTest" in transform:
            transform["DetResizeForTest"] = settings.size


def _labels_in(data: Path) -> str:
    lines = (data / "rec_train.txt").read_text(encoding="utf-8").split("\n")
    return "".join(line.partition("\t")[2] for line in lines)
