"""The `-o` of the commands that take photos, and the device that follows from it."""

from __future__ import annotations

import dataclasses
from typing import Any, Mapping, Sequence

import paddle

from ppocr.training.config import Config
from ppocr.training.config.reader import ArgsParser, ConfigError
from ppocr.training.errors import Refusal
from ppocr.training.runtime.device_check import choose_device
from ppocr.training.runtime.options import DeviceOptions

from . import child

Overrides = Mapping[str, Sequence[str]]  # for det and for rec, as -o takes them

_SET_BY_THE_JOB = {
    "Global.pretrained_model": "--det and --rec",
    "Global.checkpoints": "--det and --rec",
    "Global.fine_tune": "the data",
    "Global.save_model_dir": "--out",
    "Global.save_inference_dir": "--out",
    **{f"Train.dataset.{name}": "PHOTOS" for name in ("data_dir", "label_file_list")},
    **{f"Eval.dataset.{name}": "PHOTOS and --val" for name in ("data_dir", "label_file_list")},
}


def parse_overrides(*lists: Sequence[str]) -> Config:
    try:
        overrides = ArgsParser().parse_args(["-c", "", *(f"--opt={item}" for items in lists for item in items)]).opt
    except ConfigError as error:
        raise Refusal(str(error)) from error
    for key in filter(overrides.__contains__, _SET_BY_THE_JOB):
        raise Refusal(f"-o {key}: this command sets that from {_SET_BY_THE_JOB[key]}.")
    return overrides


def checked_device(overrides: Overrides) -> dict[str, Any]:
    """Tries the device and says which it is. Returns its switches in `Global`.

    A GPU is tried in another process, since a missing library ends it, and since it would hold some of the memory.
    """
    shared = parse_overrides([item for item in overrides["rec"] if item in overrides["det"]])
    names = [each.name for each in dataclasses.fields(DeviceOptions)]
    given = {name: shared[f"Global.{name}"] for name in names if f"Global.{name}" in shared}
    is_only_cpu = not (paddle.is_compiled_with_cuda() or any(given.values()))
    return {**given, "use_gpu": choose_device(given) if is_only_cpu else child.call(choose_device, given)}
