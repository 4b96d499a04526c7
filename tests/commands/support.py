"""Trained models, and ways to run the commands on them."""

import contextlib
import logging
import os
import pickle
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import paddle
import yaml

from ppocr.commands import cli
from ppocr.commands import pipeline as pipeline_cli
from ppocr.training.build import build_network
from ppocr.training.config.reader import dump_config, load_config
from ppocr.training.resolve import resolve_for_inference
from tests import forking
from tests.harness import ROOT, SAMPLES, Result, Running, Trainer, weights_in


@dataclass
class Model:
    config: Path
    prefix: Path

    def args(self, *overrides):
        return ["-c", self.config, "-o", f"Global.checkpoints={self.prefix}", *overrides]

    def edited(self, folder, edit):
        """A copy whose weights, a dict of arrays, went through `edit`."""
        weights = weights_in(f"{self.prefix}.pdparams")
        weights = edit(weights) or weights
        (folder / "edited.pdparams").write_bytes(pickle.dumps(weights, 4))
        return Model(self.config, folder / "edited")


def train_small(folder, kind, *overrides, **recipe):
    with Trainer(folder) as trainer:
        config = trainer.recipe(kind, **recipe)
        return Model(config, trainer.fork(config, *overrides).ok().folder / "best_accuracy")


def untrained(folder, recipe, edit=None):
    """A shipped recipe with random weights, on the sample data."""
    config = load_config(ROOT / "configs" / recipe)
    kind = "cls" if "cls" in recipe else "det" if "det" in recipe else "rec"
    config["Global"].update(use_gpu=False, save_model_dir="out", save_inference_dir=None)
    if "character_dict_path" in config["Global"]:
        config["Global"]["character_dict_path"] = str(SAMPLES / "rec" / "dict.txt")
    lines = (SAMPLES / kind / "val.txt").read_text(encoding="utf-8").splitlines(keepends=True)
    (folder / "val.txt").write_text("".join(lines[:4]), encoding="utf-8")
    data_dir = SAMPLES if kind == "cls" else SAMPLES / kind
    config["Eval"]["dataset"].update(data_dir=str(data_dir), label_file_list=[str(folder / "val.txt")])
    config["Eval"]["loader"]["num_workers"] = 0
    if edit:
        edit(config)
    (folder / "recipe.yml").write_text(dump_config(config), encoding="utf-8")
    paddle.seed(0)
    paddle.save(build_network(resolve_for_inference(config)[0])[0].state_dict(), str(folder / "random.pdparams"))
    return Model(folder / "recipe.yml", folder / "random")


@contextlib.contextmanager
def started(name, *args, cwd, root=ROOT, warm=False):
    """The real tools/NAME.py in a process of its own. tests/warm.py says what `warm` is."""
    command = list(map(str, [root / "tools" / f"{name}.py", *args]))
    with tempfile.TemporaryDirectory() as folder, open(Path(folder, "console.txt"), "wb") as log:
        if warm and forking.IS_POSSIBLE:
            process = forking.ForkedScript(command, cwd, dict(os.environ), log.name, log.name, is_whole=True)
        else:
            process = subprocess.Popen([sys.executable, *command], cwd=cwd, stdout=log, stderr=log)
        try:
            yield Running(process, Path(log.name), Path(cwd))
        finally:
            process.kill()
            process.wait()


def script(name, *args, **options):
    with started(name, *args, **options) as running:
        return running.finish()


class Tool:
    """Runs a console script's function in this process, which spares importing Paddle each time."""

    def __init__(self, monkeypatch, capture):
        self._monkeypatch, self._capture = monkeypatch, capture
        logger = logging.getLogger("ppocr")
        for name in ("handlers", "propagate", "level"):
            monkeypatch.setattr(logger, name, [] if name == "handlers" else getattr(logger, name))
        monkeypatch.setenv("GLOG_minloglevel", "2")

    def __call__(self, name, *args):
        self._monkeypatch.setattr(sys, "argv", [name, *map(str, args)])
        self._capture.readouterr()
        try:
            getattr(cli if hasattr(cli, name) else pipeline_cli, name)()
        except SystemExit as ending:
            return Result(ending.code, "".join(self._capture.readouterr()), Path.cwd())


def rows_in(path):
    return [line.split("\t") for line in Path(path).read_text(encoding="utf-8").splitlines()]


def read_yaml(path):
    return yaml.safe_load(Path(path).read_text(encoding="utf-8"))
