import logging

import pytest


@pytest.fixture(autouse=True)
def log(caplog, monkeypatch, tmp_path):
    """The trainer's log. Also keeps the cache of dictionaries out of the home folder."""
    monkeypatch.setenv("PADDLE_OCR_BASE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(logging.getLogger("ppocr"), "propagate", True)
    caplog.set_level(logging.INFO, "ppocr")
    return caplog
