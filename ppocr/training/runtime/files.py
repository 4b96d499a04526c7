"""Writes files so that a reader sees the old content or the new, never a part."""

from __future__ import annotations

import contextlib
import errno
import hashlib
import os
import shutil
import time
from pathlib import Path
from typing import BinaryIO, Callable, Iterator, Sequence

from ..errors import Refusal

PARTIAL_SUFFIX = ".partial"
RENAME_ATTEMPTS = 8


def _patiently(rename: Callable[[], None]) -> None:
    """Retries a rename, since virus scanners and sync clients hold files open for a moment on Windows."""
    for attempt in range(RENAME_ATTEMPTS - 1):
        try:
            return rename()
        except PermissionError:
            time.sleep(0.05 * 2**attempt)
    rename()


def replace(source: Path, target: Path) -> None:
    _patiently(lambda: os.replace(source, target))


def move_all(moves: Sequence[tuple[Path, Path]]) -> None:
    """Makes every move, in order, or takes back those that it had made."""

    def attempt() -> None:
        with contextlib.ExitStack() as undo:
            for source, target in moves:
                target.parent.mkdir(parents=True, exist_ok=True)
                os.replace(source, target)
                undo.callback(replace, target, source)
            undo.pop_all()

    _patiently(attempt)


def files_in(folder: Path) -> list[Path]:
    """The folder's files at any depth, relative to it."""
    return sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())


def sha256_of(path: Path) -> str:
    """The file's SHA-256. A missing file has that of an empty one."""
    digest = hashlib.sha256()
    if path.is_file():
        with open(path, "rb") as file:
            while chunk := file.read(1 << 20):
                digest.update(chunk)
    return digest.hexdigest()


def nearest_existing(folder: Path) -> Path:
    return next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))


def require_writable(folder: Path, setting: str) -> None:
    """Asks whether the folder could be written to, without making it."""
    nearest = nearest_existing(folder)
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        reason = "is read-only" if nearest.is_dir() else "is not a folder"
        raise Refusal(f"{setting}: cannot write to {folder} ({nearest} {reason}). Choose another.")


def explain(error: OSError, folder: Path) -> str:
    """Why a write in `folder` failed, as a sentence."""
    path = error.filename2 if str(error.filename).endswith(PARTIAL_SUFFIX) and error.filename2 else error.filename
    if isinstance(error, PermissionError) and path and os.path.isfile(path):
        return f"{path} is held open by another program, such as a virus scanner or a sync client, or is read-only."
    return f"{error.strerror or error} in {folder}."


@contextlib.contextmanager
def durable(path: Path) -> Iterator[BinaryIO]:
    """A new file whose content is on the disk when the block ends."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "wb") as file:
        yield file
        _flush(file)


def sync(path: Path) -> None:
    """Waits until a closed file's content is on the disk."""
    with open(path, "r+b") as file:
        _flush(file)


def _flush(file: BinaryIO) -> None:
    file.flush()
    try:
        os.fsync(file.fileno())
    except OSError as error:
        # Some mounted drives cannot sync; a late "disk full" is a real failure.
        if error.errno not in (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP):
            raise


@contextlib.contextmanager
def atomic(path: Path) -> Iterator[BinaryIO]:
    partial = path.with_name(f"{path.name}.{os.getpid()}{PARTIAL_SUFFIX}")
    try:
        with durable(partial) as file:
            yield file
        replace(partial, path)
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write_text(path: Path, text: str) -> None:
    with atomic(path) as file:
        file.write(text.encode("utf-8", "backslashreplace"))


def copy(source: Path, target: Path) -> None:
    with open(source, "rb") as original, atomic(target) as file:
        shutil.copyfileobj(original, file)
