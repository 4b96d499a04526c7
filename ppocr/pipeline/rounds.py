"""The finished rounds of a job. Each is a folder that is made whole and then renamed, and is never changed."""

from __future__ import annotations

import contextlib
import shutil
from pathlib import Path
from typing import Iterator

from ppocr.training.runtime import files

FOLDER = "rounds"


def finished(out: Path) -> list[Path]:
    """The oldest first."""
    numbered = [path for path in out.glob(f"{FOLDER}/*") if path.name.isdigit()]
    return sorted(numbered, key=lambda path: int(path.name))


def next_number(out: Path) -> int:
    return max((int(path.name) for path in finished(out)), default=0) + 1


@contextlib.contextmanager
def making(out: Path) -> Iterator[Path]:
    staging = out / FOLDER / f"next{files.PARTIAL_SUFFIX}"
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(parents=True)
    yield staging
    for name in files.files_in(staging):
        files.sync(staging / name)
    files.replace(staging, staging.with_name(str(next_number(out))))


def models_in(folder: Path) -> dict[str, Path]:
    """By task."""
    return {path.parts[-3]: path.parent for path in sorted(folder.glob("*/inference/inference.yml"))}
