"""A stand-in for the internet, on loopback."""

import contextlib
import http.server
import socket
import threading
import zlib

import pytest
import requests

from ppocr.training.runtime import downloads


class Handler(http.server.BaseHTTPRequestHandler):
    """Serves `files` by address, after the `faults` in store: a status, or ("cut", bytes to send)."""

    def do_GET(self):
        site, address = self.server.site, f"https:/{self.path}"
        site.asked.append(address)
        fault = site.faults.pop(0) if site.faults else None
        if isinstance(fault, int) or address not in site.files:
            return self.send_error(fault or 404)
        content = site.files[address]
        version = f'"{zlib.crc32(content)}"'
        is_partial = site.has_ranges and self.headers.get("If-Range") == version
        content = content[int(self.headers["Range"][6:-1]) :] if is_partial else content
        self.send_response(206 if is_partial else 200)
        self.send_header("Content-Length", str(len(content)))
        if site.has_versions:
            self.send_header("ETag", version)
        self.end_headers()
        if site.most_bytes and (is_partial or len(content) > site.most_bytes):
            fault = ("cut", site.most_bytes)
        with contextlib.suppress(ConnectionError):
            self.wfile.write(content[: fault[1]] if fault else content)

    def log_message(self, *_):
        pass


class Internet(contextlib.ExitStack):
    """Takes this process's requests. A host answers if it has a file, and any other refuses the connection."""

    def __init__(self, monkeypatch):
        super().__init__()
        self.files, self.faults, self.asked, self.tried = {}, [], [], []
        self.has_ranges = self.has_versions = True
        self.most_bytes = None  # that one answer carries before the connection breaks
        server = self.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        server.site = self
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self.callback(server.shutdown)
        deaf = self.enter_context(socket.socket())
        deaf.bind(("127.0.0.1", 0))

        def get(url, real=requests.get, **options):
            host = url.split("/")[2]
            self.tried.append(host)
            is_up = any(address.split("/")[2] == host for address in self.files)
            port = server.server_port if is_up else deaf.getsockname()[1]
            return real(f"http://127.0.0.1:{port}/{url.partition('://')[2]}", **options)

        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(requests, "get", get)


@pytest.fixture
def internet(tmp_path, monkeypatch):
    """With empty caches, no mirror, and no pause before a retry."""
    monkeypatch.setenv("PADDLE_OCR_BASE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("PADDLE_PDX_CACHE_HOME", str(tmp_path / "paddlex"))
    for name in ("PPOCR_MODEL_URL", "PPOCR_DICTIONARY_URL", "PADDLE_PDX_MODEL_SOURCE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(downloads, "PAUSE_SECONDS", 0)
    with Internet(monkeypatch) as stand_in:
        yield stand_in
