"""Unpacks the model files of a .tar into the cache."""

from __future__ import annotations

import hashlib
import re
import shutil
import tarfile
import zlib
from pathlib import Path, PurePosixPath

from ..errors import Refusal
from . import downloads, files

SUFFIXES = (".tar", ".tar.gz", ".tgz")
_MODEL_FILE = re.compile(r"[^.].*\.(pdparams|pdiparams|pdmodel|onnx)|inference\.(json|yml)")
_COMPLETE = ".complete"


def is_archive(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def unpack(archive: Path, shown_as: object = None) -> Path:
    """Returns the folder. Only plain files are written, and only inside it, whatever the archive's names say."""
    status = archive.stat()
    identity = f"{archive.resolve()} {status.st_size} {status.st_mtime_ns}".encode("utf-8", "replace")
    folder = downloads.cache_dir() / "models" / "unpacked" / hashlib.sha256(identity).hexdigest()[:16]
    if not (folder / _COMPLETE).is_file():
        try:
            with tarfile.open(archive) as tar:
                for member in tar:
                    _write(tar, member, folder)
            files.write_text(folder / _COMPLETE, "")
        except (tarfile.TarError, EOFError, zlib.error) as error:
            raise _damaged(archive, shown_as) from error
        except OSError as error:
            raise Refusal(f"{archive} cannot be unpacked into {folder}: {error.strerror or error}.") from error
    return folder


def require_whole(archive: Path, shown_as: object) -> None:
    try:
        with tarfile.open(archive) as tar:
            tar.getmembers()
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise _damaged(archive, shown_as) from error


def _damaged(archive: Path, shown_as: object) -> Refusal:
    size = archive.stat().st_size
    return Refusal(f"{shown_as or archive} is truncated or is not a .tar file ({size:,} bytes). Download it again.")


def _write(tar: tarfile.TarFile, member: tarfile.TarInfo, folder: Path) -> None:
    parts = PurePosixPath(member.name.replace("\\", "/")).parts
    content = tar.extractfile(member) if member.isfile() and _MODEL_FILE.fullmatch(parts[-1]) else None
    if content:
        with files.atomic(folder.joinpath(*(re.sub(r"^\.+$|[^\w.\- ]", "_", part) for part in parts))) as file:
            shutil.copyfileobj(content, file)
