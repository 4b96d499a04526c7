import os
import pickle
import tempfile
from pathlib import Path

import pytest

from ppocr.training.runtime import files
from tests.commands.support import Tool, train_small


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PADDLE_OCR_BASE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def tool(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    return Tool(monkeypatch, capfd)


def _trained(factory, kind, epochs, **recipe):
    """Once for all folders of tests and all workers. PPOCR_TEST_MODELS names a folder that keeps them between runs."""
    shared = factory.getbasetemp().parent if "PYTEST_XDIST_WORKER" in os.environ else factory.getbasetemp()
    record = Path(os.environ.get("PPOCR_TEST_MODELS") or shared, f"trained-{kind}.pickle")
    if not record.exists():
        model = train_small(Path(tempfile.mkdtemp(dir=record.parent)), kind, f"Global.epoch_num={epochs}", **recipe)
        with files.atomic(record) as file:
            pickle.dump(model, file)
    return pickle.loads(record.read_bytes())


@pytest.fixture(scope="session")
def rec(tmp_path_factory):
    """It knows its eight training lines, and misreads others."""
    return _trained(tmp_path_factory, "rec", 70, train=8, val=16)


@pytest.fixture(scope="session")
def det(tmp_path_factory):
    return _trained(tmp_path_factory, "det", 30, train=4, val=4, batch=2)
