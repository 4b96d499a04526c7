"""Unpacks the model files of a .tar into the cache."""

from __future__ import annotations

import contextlib
import gzip
import hashlib
import re
import shutil
import tarfile
import zlib
from pathlib import Path, PurePosixPath
from typing import Iterator

from ..errors import Refusal
from . import downloads, files

SUFFIXES = (".tar", ".tar.gz", ".tgz")
_MODEL_FILE = re.compile(r"[^.].*\.(pdparams|pdiparams|pdmodel|(?i:onnx))|inference\.(json|yml)")
_COMPLETE = ".complete"


def is_archive(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def unpack(archive: Path, shown_as: str) -> Path:
    """Returns the folder. Only plain files are written, and only inside it, whatever the archive's names say."""
    status = archive.stat()
    identity = f"{archive.resolve()} {status.st_size} {status.st_mtime_ns}".encode("utf-8", "replace")
    folder = downloads.cache_dir() / "models" / "unpacked" / hashlib.sha256(identity).hexdigest()[:16]
    if not (folder / _COMPLETE).is_file():
        try:
            with _opened(archive, shown_as) as tar:
                for member in tar:
                    _write(tar, member, folder)
            files.write_text(folder / _COMPLETE, "")
        except OSError as error:
            raise Refusal(f"{archive} cannot be unpacked into {folder}: {error.strerror or error}.") from error
    return folder


def require_whole(archive: Path, shown_as: str) -> None:
    with _opened(archive, shown_as) as tar:
        tar.getmembers()


@contextlib.contextmanager
def _opened(archive: Path, shown_as: str) -> Iterator[tarfile.TarFile]:
    try:
        with tarfile.open(archive) as tar:
            yield tar
    except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        size = archive.stat().st_size
        raise Refusal(f"{shown_as} is truncated or is not a .tar file ({size:,} bytes). Download it again.") from error


def _write(tar: tarfile.TarFile, member: tarfile.TarInfo, folder: Path) -> None:
    path = PurePosixPath(member.name.replace("\\", "/"))
    content = tar.extractfile(member) if member.isfile() and _MODEL_FILE.fullmatch(path.name) else None
    if content:
        with files.atomic(folder.joinpath(*(re.sub(r"^\.+$|[^\w.\- ]", "_", part) for part in path.parts))) as file:
            shutil.copyfileobj(content, file)
