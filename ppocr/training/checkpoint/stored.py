"""A checkpoint on disk, ours or upstream's."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..compat.paddle_files import Arrays, arrays_in, read_file
from ..errors import Refusal
from ..state import BEST, LATEST
from .folder import RunFolder
from .formats import FORMAT_VERSION, STATE_KEY, upgraded

SUFFIXES = (".pdparams", ".pdopt", ".states", ".pdema")


@dataclass(frozen=True)
class Checkpoint:
    prefix: Path

    @classmethod
    def at(cls, location: str, setting: str) -> Checkpoint:
        """By its prefix, by one of its files, or by PaddleX's folder for it."""
        path = Path(location).expanduser()
        for prefix in (path.with_suffix("") if path.suffix in SUFFIXES else path, path / path.name, path / "model"):
            if cls(prefix).file(".pdparams"):
                return cls(prefix)
        folder = path if path.is_dir() else path.parent
        found = ", ".join(sorted(file.stem for file in folder.glob("*.pdparams"))[:8])
        if any(folder.glob("*.pdiparams")) and not found:
            hint = (
                "That folder holds an inference model, which has no run to resume: give it as Global.pretrained_model."
            )
        else:
            hint = f"{folder} has: {found}." if found else f"Relative paths start from {Path.cwd()}."
        raise Refusal(f"{setting}: there is no checkpoint {location}. {hint}")

    @classmethod
    def named(cls, folder: Path, name: str) -> Checkpoint | None:
        """A whole set of that name in a run's folder, in either layout."""
        candidates = (cls(folder / name), cls(folder / name / name))
        return next((each for each in candidates if each.file(".pdparams") and each.file(".states")), None)

    @classmethod
    def newest_in(cls, folder: RunFolder) -> Checkpoint | None:
        names = [LATEST, *(f"iter_epoch_{epoch}" for epoch in reversed(folder.saved_epochs())), BEST]
        return next(filter(None, (cls.named(folder.path, name) for name in names)), None)

    @property
    def run_folder(self) -> Path:
        parent = self.prefix.parent
        return parent.parent if parent.name in (self.prefix.name, "best_model") else parent

    def file(self, suffix: str) -> Path | None:
        published = self.prefix.parent / (self.prefix.name + suffix)
        path = RunFolder(self.run_folder).current(published.relative_to(self.run_folder))
        return path if os.path.isfile(path) else None  # unlike is_file, it takes a lost drive for a missing file

    def read(self, suffix: str) -> dict[str, Any]:
        """Empty if the set has no such file."""
        path = self.file(suffix)
        return read_file(path) if path else {}

    def weights(self) -> Arrays:
        return arrays_in(self.read(".pdparams"))

    def dictionary(self) -> Path | None:
        """The one that its run saved. Weights that were only put into a run's folder are not that run's."""
        is_of_the_run = self.file(".states") or re.fullmatch(rf"{LATEST}|{BEST}|model|iter_epoch_\d+", self.prefix.name)
        saved = [path for path in (self.run_folder / "dictionary").glob("*") if path.is_file()] if is_of_the_run else []
        return max(saved, key=lambda path: path.stat().st_mtime, default=None)

    def own_state(self) -> dict[str, Any] | None:
        """In the present format. None if upstream wrote the checkpoint."""
        state = self.read(".states").get(STATE_KEY)
        if state is not None and state["format"] > FORMAT_VERSION:
            raise Refusal(
                f"{self.prefix} was written by a newer version of this trainer (format {state['format']}). "
                "Upgrade, or start from its weights with Global.pretrained_model."
            )
        return state and upgraded(state)
