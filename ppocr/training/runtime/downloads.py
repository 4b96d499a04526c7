"""Fetches weights, dictionaries and images. Weights and dictionaries go into the cache folder that upstream uses."""

from __future__ import annotations

import hashlib
import logging
import os
import time
import urllib.parse
from pathlib import Path
from typing import TYPE_CHECKING, Callable, TypeVar

from ..errors import Refusal
from . import files

if TYPE_CHECKING:
    from requests import Response

logger = logging.getLogger("ppocr")

T = TypeVar("T")

ATTEMPTS = 3
TIMEOUT_SECONDS = 30
CHUNK_BYTES = 1 << 16


class Unreachable(Refusal):
    """No server answered, as on a machine that is offline."""


def cache_dir() -> Path:
    return Path(os.environ.get("PADDLE_OCR_BASE_DIR") or Path.home() / ".paddleocr")


def is_url(location: str) -> bool:
    return location.startswith(("http://", "https://"))


def file_name(url: str) -> str:
    return urllib.parse.urlsplit(url).path.rpartition("/")[2] or "download"


def fetch_model(url: str, check: Callable[[Path], object] | None = None) -> Path:
    """The cached copy of `url`. Each address has its own folder, since many files are called latest.pdparams."""
    folder, name = cache_dir() / "models", file_name(url)
    try:
        return fetch(url, folder / hashlib.sha256(url.encode()).hexdigest()[:16] / name, check=check)
    except Unreachable:
        # PaddleOCR's own scripts cache by name alone, and that is where people put files for an offline machine.
        if not (folder / name).is_file():
            raise
        logger.warning("%s cannot be reached. Using %s, which has the same name.", url, folder / name)
        return folder / name


def fetch(url: str, target: Path, sha256: str | None = None, check: Callable[[Path], object] | None = None) -> Path:
    """Download `url` to `target` unless it is there. What fails `sha256` or `check` is never cached."""
    if target.is_file() and (sha256 is None or sha256 == files.sha256_of(target)):
        return target
    logger.info("Downloading %s to %s", url, target)
    arriving = target.with_name(f"{target.name}.{os.getpid()}.download")
    try:
        _download(url, arriving, target)
        if sha256 and sha256 != files.sha256_of(arriving):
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


def get(url: str, read: Callable[[Response], T], attempts_left: int = ATTEMPTS) -> T:
    """What `read` makes of the answer. A broken connection or a server's own error is tried again, then an OSError."""
    import requests

    try:
        with requests.get(url, stream=True, timeout=TIMEOUT_SECONDS) as response:
            response.raise_for_status()
            response.raw.enforce_content_length = True  # before urllib3 2, a body that is cut short passes
            return read(response)
    except requests.RequestException as error:
        if attempts_left == 1 or (error.response is not None and error.response.status_code < 500):
            raise
    time.sleep(0.2)
    return get(url, read, attempts_left - 1)


def _download(url: str, arriving: Path, target: Path) -> None:
    import requests
    from tqdm import tqdm

    def save(response: Response) -> None:
        size = int(response.headers.get("Content-Length") or 0) or None
        bar = tqdm(total=size, unit="B", unit_scale=True, disable=None, leave=False)
        with bar, files.durable(arriving) as file:
            for chunk in response.iter_content(CHUNK_BYTES):
                bar.update(file.write(chunk))

    try:
        get(url, save)
    except (OSError, ValueError) as error:
        refusal = Unreachable if isinstance(error, requests.ConnectionError) else Refusal
        raise refusal(
            f"Could not download {target.name} from {url} ({cause_of(error)}). "
            f"Download it by other means and save it as {target}."
        ) from error


def cause_of(error: BaseException) -> str:
    """The innermost error's words, such as "Connection refused". Those around it describe connection pools."""
    inner = error.__cause__ or error.__context__
    return cause_of(inner) if inner else str(getattr(error, "strerror", None) or error)
