"""Training from Python. tests/pipeline has `finetune`."""

import io
import os
import signal
import sys

import pytest
import yaml

from ppocr import api
from ppocr.pipeline import child
from tests.harness import load


@pytest.fixture(autouse=True)
def notebook(monkeypatch, tmp_path):
    """Its output is not the process's own."""
    for name in ("handlers", "propagate", "level"):
        monkeypatch.setattr(child.logger, name, [] if name == "handlers" else getattr(child.logger, name))
    monkeypatch.chdir(tmp_path)


def test_train_returns_the_run_and_shows_its_log(trainer, monkeypatch):
    config, folder, handler = trainer.recipe(), trainer.scratch / "run #1", signal.getsignal(signal.SIGINT)
    monkeypatch.setattr(sys, "stdout", io.StringIO())
    result = api.train(yaml.safe_load(config.read_bytes()), {"Global.save_model_dir": folder, "Global.epoch_num": 1})
    assert (result.folder, result.best, result.global_step) == (folder, folder / "best_accuracy", 4)
    assert result.metrics == load(folder / "best_accuracy.states")["best_model_dict"]
    assert "Finished after step 4" in sys.stdout.getvalue()
    assert signal.getsignal(signal.SIGINT) == handler


def test_a_refusal_and_a_crash_are_raised():
    with pytest.raises(api.Refusal, match="Did you mean Global.epoch_num"):
        api.train("sample/rec", ["Global.epoch_nun=1"])
    with pytest.raises(api.Explained, match="ended abruptly with exit code 7"):
        child.call(os._exit, 7)
