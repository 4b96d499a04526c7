import functools
import http.server
import threading

import pytest

from tests.training.servers import internet  # noqa: F401


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves the test's folder on loopback."""
    monkeypatch.setenv("PADDLE_OCR_BASE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=str(tmp_path))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()
