"""Fetches weights and dictionaries into the cache that upstream uses."""

from __future__ import annotations

import hashlib
import http.client
import logging
import os
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path
from typing import Callable

from ..errors import Refusal
from . import files

logger = logging.getLogger("ppocr")

ATTEMPTS = 3
TIMEOUT_SECONDS = 30


def cache_dir() -> Path:
    return Path(os.environ.get("PADDLE_OCR_BASE_DIR") or Path.home() / ".paddleocr")


def is_url(location: str) -> bool:
    return location.startswith(("http://", "https://"))


def file_name(url: str) -> str:
    return urllib.parse.urlsplit(url).path.rpartition("/")[2] or "download"


def fetch(url: str, target: Path, sha256: str | None = None, check: Callable[[Path], object] | None = None) -> Path:
    """Download `url` to `target` unless it is there. What fails `sha256` or `check` is never cached."""
    if target.is_file() and sha256 in (None, _digest(target)):
        return target
    logger.info("Downloading %s to %s", url, target)
    arriving = target.with_name(f"{target.name}.{os.getpid()}.download")
    try:
        _download_with_retries(url, arriving, target)
        if sha256 not in (None, _digest(arriving)):
            raise Refusal(
                f"{url} did not deliver {target.name}: its SHA-256 is not {sha256}. A proxy or a login page may have "
                f"answered instead. Download it by other means and save it as {target}."
            )
        if check:
            check(arriving)
        files.replace(arriving, target)
    finally:
        if arriving.is_file():
            arriving.unlink()
    return target


def _download_with_retries(url: str, arriving: Path, target: Path) -> None:
    for attempt in range(1, ATTEMPTS + 1):
        try:
            return _download(url, arriving)
        except (OSError, ValueError, http.client.HTTPException) as error:
            is_final = isinstance(error, urllib.error.HTTPError) and error.code < 500
            if is_final or attempt == ATTEMPTS:
                raise Refusal(
                    f"Could not download {target.name} from {url} ({getattr(error, 'reason', error)}). "
                    f"Download it by other means and save it as {target}."
                ) from error
            time.sleep(0.3 * attempt)


def _download(url: str, path: Path) -> None:
    from tqdm import tqdm

    with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response, files.durable(path) as file:
        expected = int(response.headers.get("Content-Length") or 0)
        with tqdm(total=expected or None, unit="B", unit_scale=True, disable=None, leave=False) as bar:
            for chunk in iter(lambda: response.read(1 << 16), b""):
                bar.update(file.write(chunk))
        if file.tell() < expected:
            raise OSError(f"the connection closed after {file.tell()} of {expected} bytes")


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
