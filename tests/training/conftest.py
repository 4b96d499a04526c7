import functools
import http.server
import threading

import pytest

from tests.harness import Trainer, made_once
from tests.training.servers import internet  # noqa: F401


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A model that reads most of the sample strings."""

    def train(folder):
        with Trainer(folder) as trainer:
            recipe = trainer.recipe(train=448, val=40, batch=16)
            result = trainer.fork(recipe, "Global.epoch_num=5", "Global.print_batch_step=50").ok()
        assert result.records("eval")[0]["acc"] > 0.5 and "learnt nothing" not in result.output
        return result

    return made_once(tmp_path_factory, "trained", train)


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
