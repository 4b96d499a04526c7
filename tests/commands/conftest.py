import pytest

from tests.commands.support import Model, train_small
from tests.harness import made_once


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PADDLE_OCR_BASE_DIR", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def rec(tmp_path_factory):
    """It knows its eight training lines, and misreads others."""

    def train(folder):
        return train_small(folder, "rec", "Global.epoch_num=70", train=8, val=16)

    return made_once(tmp_path_factory, "rec", train)


@pytest.fixture(scope="session")
def good_rec(trained):
    """It reads lines that it has not seen."""
    return Model(trained.folder.with_name("recipe0") / "config.yml", trained.folder / "best_accuracy")


@pytest.fixture(scope="session")
def det(tmp_path_factory):
    """The sample recipe in full. It finds the texts on pages that it has not seen."""
    return made_once(
        tmp_path_factory, "det", lambda folder: train_small(folder, "det", "Global.epoch_num=25", train=999, batch=4)
    )
