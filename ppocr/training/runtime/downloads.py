"""Fetches weights, dictionaries and images. Weights and dictionaries go into the cache folder that upstream uses."""

from __future__ import annotations

import contextlib
import hashlib
import logging
import os
import shutil
import time
import urllib.parse
import uuid
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Callable, TypeVar

from ..errors import Refusal
from . import files

if TYPE_CHECKING:
    from requests import Response

logger = logging.getLogger("ppocr")

T = TypeVar("T")

ATTEMPTS = 3
PAUSE_SECONDS = 0.2
CONNECT_SECONDS = 10
READ_SECONDS = 30
CHUNK_BYTES = 1 << 16
UNFINISHED = ".download"


class DownloadFailed(Refusal):
    """`cause` is a few words, for a message that lists several hosts."""

    def __init__(self, message: str, cause: str) -> None:
        super().__init__(message)
        self.cause = cause


class Unreachable(DownloadFailed):
    """No server answered, as on a machine that is offline."""


def cache_dir() -> Path:
    return Path(os.environ.get("PADDLE_OCR_BASE_DIR") or Path.home() / ".paddleocr")


def is_url(location: str) -> bool:
    return location.startswith(("http://", "https://"))


def file_name(url: str) -> str:
    return urllib.parse.urlsplit(url).path.rpartition("/")[2] or "download"


def cache_path(url: str) -> Path:
    """Each address has its own folder, since many files are called latest.pdparams."""
    return cache_dir() / "models" / _digest(url) / file_name(url)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def fetch(
    url: str, target: Path | None = None, sha256: str | None = None, check: Callable[[Path], object] | None = None
) -> Path:
    """Downloads `url` to `target` or the cache, unless it is there. What fails `sha256` or `check` is not kept."""
    import requests

    target = target or cache_path(url)
    if _is_there(target, sha256):
        return target
    logger.info("Downloading %s to %s", url, target)
    by_hand = f"it by other means and save it as {target}."
    arrived = target.with_name(f"{target.name}.{uuid.uuid4().hex[:8]}{files.PARTIAL_SUFFIX}")
    try:
        _download(url, target, arrived)
        _remove(*_parts_of(target))
        if not _is_there(arrived, sha256):
            raise Refusal(
                f"{url} did not deliver {target.name}: its SHA-256 is not {sha256}. A proxy or a login page may have "
                f"answered instead. Download {by_hand}"
            )
        if check:
            check(arrived)
        files.replace(arrived, target)
    except (OSError, ValueError) as error:
        if _is_there(target, sha256):  # another rank was quicker
            return target
        failure = Unreachable if isinstance(error, requests.ConnectionError) else DownloadFailed
        _remove(_part(target, os.getpid()))
        remedy = "Run the command again to resume, or download" if _parts_of(target) else "Download"
        cause = cause_of(error)
        raise failure(f"Could not download {target.name} from {url} ({cause}). {remedy} {by_hand}", cause) from error
    finally:
        _remove(arrived)
    return target


def _remove(*paths: Path) -> None:
    for path in paths:
        with contextlib.suppress(OSError):
            path.unlink()


def _is_there(path: Path, sha256: str | None) -> bool:
    return path.is_file() and (sha256 is None or sha256 == files.sha256_of(path))


def get(url: str, read: Callable[[Response], T], attempts: int = ATTEMPTS, headers: dict[str, str] | None = None) -> T:
    """What `read` makes of the answer. A broken connection or a server's own error is tried again, then an OSError."""
    import requests

    try:
        with requests.get(url, headers=headers, stream=True, timeout=(CONNECT_SECONDS, READ_SECONDS)) as response:
            response.raise_for_status()
            response.raw.enforce_content_length = True  # before urllib3 2, a body that is cut short passes
            return read(response)
    except requests.RequestException as error:
        is_refused = error.response is not None and error.response.status_code < 500
        # A blocked host lets each attempt time out, while another host may answer at once.
        if attempts == 1 or is_refused or isinstance(error, requests.ConnectTimeout):
            raise
    time.sleep(PAUSE_SECONDS)
    return get(url, read, attempts - 1, headers)


def _part(target: Path, label: object) -> Path:
    return target.with_name(f"{target.name}.{label}{UNFINISHED}")


def _parts_of(target: Path) -> list[Path]:
    return [path for path in target.parent.glob(f"*{UNFINISHED}") if path.stem.rpartition(".")[0] == target.name]


def _download(url: str, target: Path, arrived: Path) -> None:
    """Completes the part that lies beside `target`, and copies it to `arrived`. It goes on while attempts add bytes.

    Ranks share the part: they write the same bytes at the same offsets. One may remove it at any time, so each
    measures, writes and copies it through its own open file.
    """
    plain = {"Accept-Encoding": "identity"}  # a range counts the bytes as they are sent

    def receive(response: Response) -> None:
        size = int(response.headers.get("Content-Length") or 0)
        version = response.headers.get("ETag") or response.headers.get("Last-Modified")
        can_resume = version and size and not response.headers.get("Content-Encoding")
        # Named by the file's version, so that the parts of two versions are never joined.
        part = _part(target, _digest(f"{version} {size}") if can_resume else os.getpid())
        part.parent.mkdir(parents=True, exist_ok=True)
        # Opened in place and created if need be, which no mode of `open` does.
        with open(part, "r+b", opener=lambda path, flags: os.open(path, flags | os.O_CREAT, 0o666)) as file:
            start = min(file.seek(0, os.SEEK_END), size - 1) if can_resume else 0
            if start:
                response.close()
                wanted = {**plain, "Range": f"bytes={start}-", "If-Range": str(version)}
                get(url, lambda rest: _write(rest, file, start if rest.status_code == 206 else 0, size), 1, wanted)
            else:
                _write(response, file, 0, size)
            file.seek(0)
            with files.durable(arrived) as copy:
                shutil.copyfileobj(file, copy)

    def received() -> int:
        return sum(part.stat().st_size for part in _parts_of(target))

    while True:
        before = received()
        try:
            return get(url, receive, headers=plain)
        except OSError:
            if received() <= before:
                raise


def _write(response: Response, file: BinaryIO, start: int, size: int) -> None:
    from tqdm import tqdm

    file.seek(start)
    with tqdm(total=size or None, initial=start, unit="B", unit_scale=True, disable=None, leave=False) as bar:
        for chunk in response.iter_content(CHUNK_BYTES):
            bar.update(file.write(chunk))
    file.truncate()


def cause_of(error: BaseException) -> str:
    """The innermost error's words, such as "Connection refused". Those around it describe connection pools."""
    inner = error.__cause__ or error.__context__
    return cause_of(inner) if inner else str(getattr(error, "strerror", None) or error)
