import pytest

from tests.commands.support import train_small
from tests.harness import made_once


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PADDLE_OCR_BASE_DIR", str(tmp_path / "cache"))


def _trained(factory, kind, epochs, **recipe):
    def train(folder):
        return train_small(folder, kind, f"Global.epoch_num={epochs}", **recipe)

    return made_once(factory, f"trained-{kind}-{epochs}", train)


@pytest.fixture(scope="session")
def rec(tmp_path_factory):
    """It knows its eight training lines, and misreads others."""
    return _trained(tmp_path_factory, "rec", 70, train=8, val=16)


@pytest.fixture(scope="session")
def det(tmp_path_factory):
    return _trained(tmp_path_factory, "det", 30, train=4, val=4, batch=2)


@pytest.fixture(scope="session")
def good_rec(tmp_path_factory):
    """The sample recipe in full. It reads lines that it has not seen."""
    return _trained(tmp_path_factory, "rec", 8, train=999, val=100, batch=16)


@pytest.fixture(scope="session")
def good_det(tmp_path_factory):
    return _trained(tmp_path_factory, "det", 25, train=999, batch=4)
