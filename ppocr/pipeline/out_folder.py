"""Checks that `--out` can be a command's, and explains a failure to write there."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path
from typing import Iterable, Iterator, Sequence

from ppocr.training.checkpoint.lock import LOCK_FILE
from ppocr.training.errors import Refusal
from ppocr.training.runtime import files

_LEFT_BEHIND = (LOCK_FILE, files.PARTIAL_SUFFIX, ".DS_Store", "desktop.ini", "Thumbs.db", ".ipynb_checkpoints")


def require_usable(out: Path, inputs: Sequence[Path], marker: str) -> None:
    """It must be outside the inputs, and new, empty or the command's own, which its file `marker` shows."""
    for folder in inputs:
        if folder.is_dir() and folder.resolve() in (out.resolve(), *out.resolve().parents):
            raise Refusal(f"--out {out} is inside {folder}, which is never written to. Choose a folder outside it.")
    if os.path.lexists(out) and not out.is_dir():
        raise Refusal(f"--out {out} is a file. Name a new or empty folder.")
    with writing_to(out):
        names = sorted(path.name for path in out.glob("*") if not path.name.endswith(_LEFT_BEHIND))
    if names and marker not in names:
        raise Refusal(f"--out {out} holds something else ({', '.join(names[:4])}). Name a new or empty folder.")


def require_not_replaced(out: Path, models: Iterable[str | None]) -> None:
    for model in filter(None, models):
        place = Path(model).expanduser().resolve()
        if {out.resolve() / name for name in ("det", "rec", "cls", "deploy")} & {place, *place.parents}:
            raise Refusal(
                f"{model} is one of the results that a new round in --out {out} replaces. Name a new --out, or start "
                f"from {out / 'rounds' / 'N' / 'TASK' / 'inference'}."
            )


@contextlib.contextmanager
def writing_to(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno is None:  # Paddle's own errors
            raise
        raise Refusal(f"--out: cannot write to {out}. {files.explain(error, out)}") from error
