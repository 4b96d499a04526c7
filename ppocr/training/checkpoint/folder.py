"""`save_model_dir`: sets of files change together or not at all, using nothing but renames."""

from __future__ import annotations

import contextlib
import logging
import re
import shutil
import time
from pathlib import Path
from typing import Iterable, Iterator

from ..runtime import files

logger = logging.getLogger("ppocr")

STAGING, COMMITTED = ".staging", ".committed"
PREVIOUS_RUNS = "previous_runs"

_CHECKPOINT = re.compile(r"(latest|best_accuracy|best_model|iter_epoch_(\d+))(\.(pdparams|pdopt|pdema|states))?$")
_RECORDS = ("train.log", "config.yml", "metrics.jsonl", "curves.png", "train_result.json", "dictionary", "vdl")


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @contextlib.contextmanager
    def transaction(self) -> Iterator[Path]:
        """Yields a folder to write into. Once it is renamed, its files are the run's, published or not."""
        self.recover()
        staging = self.path / STAGING
        staging.mkdir()
        try:
            yield staging
            files.replace(staging, self.path / COMMITTED)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        self._publish()

    def recover(self) -> None:
        """Finishes what was committed, and drops what was not."""
        shutil.rmtree(self.path / STAGING, ignore_errors=True)
        for partial in self.path.glob(f"*{files.PARTIAL_SUFFIX}"):
            partial.unlink()
        self._publish()

    def _publish(self) -> None:
        committed = self.path / COMMITTED
        if not committed.is_dir():
            return
        for file in sorted(path for path in committed.rglob("*") if path.is_file()):
            target = self.path / file.relative_to(committed)
            target.parent.mkdir(parents=True, exist_ok=True)
            files.replace(file, target)
        shutil.rmtree(committed)

    def _checkpoint_entries(self) -> list[Path]:
        return sorted(entry for entry in self.path.iterdir() if _CHECKPOINT.match(entry.name))

    def saved_epochs(self) -> list[int]:
        matches = (_CHECKPOINT.match(entry.name) for entry in self._checkpoint_entries())
        return sorted({int(match[2]) for match in matches if match and match[2]})

    def remove(self, name: str) -> None:
        # Without its .states, what a kill leaves of the set is never taken for a checkpoint.
        for entry in sorted(self._checkpoint_entries(), key=lambda entry: entry.suffix != ".states"):
            if entry.stem == name:
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()

    def set_aside(self, still_needed: Iterable[Path]) -> None:
        """Moves another run's files out of a new run's way, leaving copies of those that the new run reads."""
        moving = self.path / PREVIOUS_RUNS / ".moving"  # a fixed name, so that an interrupted move is continued
        entries = self._checkpoint_entries()
        if not (entries or moving.is_dir()):
            return
        moving.mkdir(parents=True, exist_ok=True)
        root = self.path.resolve()
        needed = [path.resolve().relative_to(root) for path in still_needed if root in path.resolve().parents]
        for entry in entries + [self.path / name for name in _RECORDS if (self.path / name).exists()]:
            _move(entry, moving / entry.name, {self.path / path for path in needed})
        stamp = time.strftime("%Y%m%d-%H%M%S")
        names = (moving.with_name(stamp + f"-{number}" * bool(number)) for number in range(1000))
        target = next(name for name in names if not name.exists())
        files.replace(moving, target)
        logger.warning(
            "%s held another run's checkpoints, which are now in %s. To continue a run rather than start anew, "
            "use -o Global.auto_resume=true.",
            self.path,
            target,
        )


def _move(source: Path, target: Path, keep: set[Path]) -> None:
    if source in keep:
        files.copy(source, target)
    elif source.is_dir():
        for child in list(source.iterdir()):
            _move(child, target / child.name, keep)
        with contextlib.suppress(OSError):  # it still holds a file to keep
            source.rmdir()
    else:
        target.parent.mkdir(exist_ok=True, parents=True)
        files.replace(source, target)
