import pytest

from tests.commands.support import Tool, train_small


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PADDLE_OCR_BASE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def tool(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    return Tool(monkeypatch, capfd)


@pytest.fixture(scope="session")
def rec(tmp_path_factory):
    """It knows its eight training lines, and misreads others."""
    return train_small(tmp_path_factory.mktemp("rec"), "rec", "Global.epoch_num=70", train=8, val=16)


@pytest.fixture(scope="session")
def det(tmp_path_factory):
    return train_small(tmp_path_factory.mktemp("det"), "det", "Global.epoch_num=30", train=4, val=4, batch=2)
