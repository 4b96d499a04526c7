"""Downloads, from a loopback server that misbehaves on request."""

import http.server
import socket
import threading

import pytest

from ppocr.training.errors import Refusal
from ppocr.training.runtime import downloads


class Handler(http.server.BaseHTTPRequestHandler):
    """Answers with the path that was asked for, after the faults that the server has in store."""

    def do_GET(self):
        self.server.asked.append(self.path)
        fault = self.server.faults.pop(0) if self.server.faults else 200
        self.send_response(200 if fault == "cut" else fault)
        self.send_header("Content-Length", str(len(self.path) + (fault == "cut")))
        self.end_headers()
        self.wfile.write(self.path.encode())


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("PADDLE_OCR_BASE_DIR", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as running:
        running.asked, running.faults, running.url = [], [], f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


def test_each_address_is_downloaded_once_and_keeps_its_own_content(server):
    paths = ["/a/latest.pdparams", "/b/latest.pdparams", "/b/latest.pdparams?version=2"]
    for path in paths * 2:
        cached = downloads.fetch_model(server.url + path)
        assert (cached.name, cached.read_text()) == ("latest.pdparams", path)
    assert server.asked == paths


def test_a_server_error_and_a_cut_connection_are_tried_again(server):
    server.faults = [503, "cut"]
    assert downloads.fetch_model(f"{server.url}/w").read_text() == "/w"


@pytest.mark.parametrize("faults, cause", [([404], "404"), ([500] * 3, "500"), (["cut"] * 3, "1 more expected")])
def test_a_failed_download_is_explained_and_leaves_no_file(server, tmp_path, faults, cause):
    server.faults = list(faults)
    with pytest.raises(Refusal, match=f"{cause}.*save it as"):
        downloads.fetch_model(f"{server.url}/w")
    assert len(server.asked) == len(faults)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_file_cached_by_name_serves_only_when_no_server_answers(server, tmp_path):
    by_name = tmp_path / "models" / "w"
    by_name.parent.mkdir()
    by_name.write_text("placed by hand")
    assert downloads.fetch_model(f"{server.url}/w").read_text() == "/w"
    server.faults = [404]
    with pytest.raises(Refusal, match="404"):
        downloads.fetch_model(f"{server.url}/gone/w")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        offline = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        assert downloads.fetch_model(f"{offline}/w") == by_name
        with pytest.raises(Refusal, match=r"refused.*save it as"):
            downloads.fetch_model(f"{offline}/other")
