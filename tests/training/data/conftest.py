import functools
import http.server
import logging
import threading

import pytest


@pytest.fixture(autouse=True)
def log(caplog, monkeypatch, tmp_path):
    """The trainer's log. Also keeps the cache of dictionaries out of the home folder."""
    monkeypatch.setenv("PADDLE_OCR_BASE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(logging.getLogger("ppocr"), "propagate", True)
    caplog.set_level(logging.INFO, "ppocr")
    return caplog


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The address at which tmp_path is served."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=str(tmp_path))
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
