"""`save_model_dir`: sets of files change together or not at all, using nothing but renames."""

from __future__ import annotations

import contextlib
import logging
import os
import re
import shutil
import time
from pathlib import Path
from typing import Iterable, Iterator

from ..runtime import files

logger = logging.getLogger("ppocr")

STAGING = ".staging"
COMMITTED = ".committed"
REPLACED = ".replaced"
PREVIOUS_RUNS = "previous_runs"

_CHECKPOINT = re.compile(r"(latest|best_accuracy|best_model|iter_epoch_(\d+))(\.(pdparams|pdopt|pdema|states))?$")
_RECORDS = ("train.log", "config.yml", "metrics.jsonl", "curves.png", "train_result.json", "mistakes.html", "vdl")


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @contextlib.contextmanager
    def transaction(self) -> Iterator[Path]:
        """Yields a folder to write into. Once it is renamed, its files are the run's, published or not."""
        staging = self.path / STAGING
        committed = self.path / COMMITTED
        self._drop_leftovers()
        staging.mkdir(parents=True)
        try:
            yield staging
            waiting = files.files_in(committed)  # of a save that could not be published
            for name in waiting:
                if not (staging / name).exists():
                    files.copy(committed / name, staging / name)
            files.move_all([(committed, self.path / REPLACED)] * committed.is_dir() + [(staging, committed)])
        finally:
            self._drop_leftovers()

    def publish(self) -> str:
        """Moves what was committed into place: all of it, or none. Returns what is in the way, if anything."""
        committed = self.path / COMMITTED
        replaced = self.path / REPLACED
        try:
            self._drop_leftovers()
            names = files.files_in(committed)
            # The old files leave first, so that other programs never find some of each save.
            leaving = [(self.path / name, replaced / name) for name in names if (self.path / name).is_file()]
            files.move_all(leaving + [(committed / name, self.path / name) for name in names])
        except OSError as error:
            return (
                f"{files.explain(error, self.path)} So the newest checkpoint waits, whole, in {committed}, and the "
                f"files in {self.path} are those of an earlier save."
            )
        for emptied in (committed, replaced):
            shutil.rmtree(emptied, ignore_errors=True)
        return ""

    def current(self, name: str | Path) -> Path:
        """Where the run's newest file of that name is."""
        committed = self.path / COMMITTED / name
        return committed if os.path.isfile(committed) else self.path / name

    def _drop_leftovers(self) -> None:
        for name in (STAGING, REPLACED):
            shutil.rmtree(self.path / name, ignore_errors=True)
        with contextlib.suppress(OSError):
            for partial in self.path.glob(f"*{files.PARTIAL_SUFFIX}"):
                partial.unlink()

    def _checkpoint_entries(self) -> list[Path]:
        return sorted(entry for entry in self.path.iterdir() if _CHECKPOINT.match(entry.name))

    def holds_a_run(self) -> bool:
        return self.path.is_dir() and bool(self._checkpoint_entries())

    def exported_model(self) -> Path | None:
        folder = self.path / "inference"
        return folder if any(folder.glob("inference.*")) else None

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
        entries += filter(None, [self.path / "dictionary", self.exported_model()])
        needed = {path.resolve() for path in still_needed}
        moves = [(path, moving / path.relative_to(self.path)) for path in _files_of(entries)]
        files.move_all([move for move in moves if move[0].resolve() not in needed])
        for source, target in moves:
            if source.resolve() in needed:
                files.copy(source, target)
        records = [self.path / name for name in _RECORDS]
        for record in _files_of(records):
            _set_record_aside(record, moving / record.relative_to(self.path), record.resolve() in needed)
        for entry in entries + records:
            _remove_empty_folders(entry)
        moving.mkdir(parents=True, exist_ok=True)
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


def _files_of(entries: Iterable[Path]) -> list[Path]:
    return [path for entry in entries for path in (entry, *entry.rglob("*")) if path.is_file()]


def _set_record_aside(source: Path, target: Path, is_needed: bool) -> None:
    """A log or a page that something has open is no reason to refuse a run."""
    if not source.stat().st_size:
        return  # PaddleX has just opened train.log, to write the new run's output to
    files.copy(source, target)
    if not is_needed:
        with contextlib.suppress(PermissionError):
            source.unlink()


def _remove_empty_folders(top: Path) -> None:
    for folder, _, _ in os.walk(top, topdown=False):
        with contextlib.suppress(OSError):  # it still holds a file to keep
            os.rmdir(folder)
