from pathlib import Path

import pytest

from ppocr.pipeline import child
from ppocr.training.errors import Refusal
from tests import in_process as trainer_in_process
from tests.commands.conftest import _own_cache, det, good_det, good_rec, rec, tool  # noqa: F401


def without_processes(monkeypatch):
    """Returns the list of the configs that are trained from now on."""
    trained = []

    def train(arguments, rewrite):
        _, config, _, *overrides = arguments
        trained.append(Path(config).name)
        result = trainer_in_process.train(Path(config), *overrides, folder=Path(config).with_suffix(""))
        if result.code:
            raise Refusal(result.output)

    monkeypatch.setattr(child, "call", lambda function, *arguments: function(*arguments))
    monkeypatch.setattr(child, "train", train)
    return trained


@pytest.fixture
def trainings(monkeypatch):
    """Runs a job's stages in the test's process, which spares each of them importing Paddle."""
    return without_processes(monkeypatch)
