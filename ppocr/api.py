"""Training from Python, as in a notebook.

The work runs in other processes, so a crash or a lack of memory is raised here and never ends the interpreter.
"""

from __future__ import annotations

import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping, Sequence, Union

from ppocr.pipeline import child
from ppocr.training.cli import prepare_for_paddle
from ppocr.training.config.reader import ArgsParser, dump_config
from ppocr.training.config.validation import read_command_line
from ppocr.training.errors import Explained, Refusal, Stopped, TrainingFailed
from ppocr.training.runtime import logs
from ppocr.training.state import BEST, LATEST

__all__ = ["Explained", "Refusal", "Stopped", "TrainingFailed", "TrainingResult", "finetune", "label", "train"]

Location = Union[str, "os.PathLike[str]"]
Locations = Union[Location, Sequence[Location]]
Overrides = Union[Mapping[str, Any], Sequence[str], None]  # {"Global.epoch_num": 5}, or ["Global.epoch_num=5"]


@dataclass(frozen=True)
class TrainingResult:
    folder: Path
    latest: Path  # a checkpoint, as Global.checkpoints takes it
    best: Path | None  # None if the config has no Eval section
    metrics: dict[str, Any]  # the best model's
    global_step: int


def train(config: Location | Mapping[str, Any], overrides: Overrides = None) -> TrainingResult:
    """As tools/train.py. `config` is a file, an included recipe's name, or a config's content."""
    _start()
    from ppocr.training.checkpoint.stored import Checkpoint

    with tempfile.TemporaryDirectory(prefix="ppocr-") as scratch:
        if isinstance(config, Mapping):
            Path(scratch, "recipe.yml").write_text(dump_config(json.loads(_as_json(config))), encoding="utf-8")
            config = Path(scratch, "recipe.yml")
        arguments = [f"--config={os.fspath(config)}", *(f"--opt={item}" for item in _items(overrides))]
        child.train(arguments)
        folder = Path(read_command_line(ArgsParser(), arguments)[2].checkpoint.save_model_dir).absolute()
    latest = Checkpoint.at(str(folder / LATEST), "Global.save_model_dir")
    best = Checkpoint.named(folder, BEST)
    states = latest.read(".states")
    metrics = states["best_model_dict"] if best else {}
    return TrainingResult(folder, latest.prefix, best.prefix if best else None, metrics, states["global_step"])


def finetune(
    photos: Locations,
    det: Location | None = None,
    rec: Location | None = None,
    out: Location = "output/finetune",
    overrides: Overrides = None,
    *,
    det_overrides: Overrides = None,
    rec_overrides: Overrides = None,
    val: Locations | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """As tools/finetune.py. Returns the content of result.json."""
    _start()
    from ppocr.pipeline import job

    models = {"det": os.fspath(det) if det else None, "rec": os.fspath(rec) if rec else None}
    items = {"det": _items(overrides) + _items(det_overrides), "rec": _items(overrides) + _items(rec_overrides)}
    return job.finetune(_paths(photos), Path(out).expanduser(), _paths(val), models, items, seed)


def label(photos: Locations, pipeline: Location | None = None, overrides: Overrides = None) -> list[Path]:
    """As tools/label.py. Returns the photos that got a draft."""
    _start()
    from ppocr.pipeline import labelling, pipeline_file

    chosen = pipeline_file.choose(Path(pipeline).expanduser() if pipeline else None)
    return child.call(labelling.label, _paths(photos), chosen, dict.fromkeys(("det", "rec"), _items(overrides)))


def _paths(given: Locations | None) -> list[Path]:
    listed = [given] if isinstance(given, (str, os.PathLike)) else given or ()
    return [Path(each).expanduser() for each in listed]


def _start() -> None:
    logs.start()
    prepare_for_paddle()


def _items(overrides: Overrides) -> list[str]:
    if isinstance(overrides, Mapping):
        return [f"{key}={_as_json(value)}" for key, value in overrides.items()]
    return [overrides] if isinstance(overrides, str) else list(overrides or ())


def _as_json(value: Any) -> str:
    """JSON is YAML too. Paths and NumPy's numbers are common in notebooks."""
    return json.dumps(
        value, ensure_ascii=False, default=lambda each: each.tolist() if hasattr(each, "tolist") else str(each)
    )
