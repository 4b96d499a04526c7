"""metrics.jsonl, and the picture drawn from it."""

from __future__ import annotations

import contextlib
import json
import math
from pathlib import Path
from typing import Any, Iterator, Mapping

from ..runtime import files
from .curves import draw_curves

MOST_POINTS = 2000  # of a curve; a longer one is thinned


def _is_non_finite(value: Any) -> bool:
    """JSON has no such numbers. Some metrics give text."""
    return isinstance(value, float) and not math.isfinite(value)


def records_in(folder: Path) -> Iterator[dict[str, Any]]:
    if (folder / History.name).is_file():
        with open(folder / History.name, "rb") as file:
            for line in file:
                with contextlib.suppress(ValueError):  # a line that a kill cut short
                    yield json.loads(line)


class History:
    name = "metrics.jsonl"

    def __init__(self, folder: Path, main_indicator: str, first_step: int) -> None:
        self._path = folder / self.name
        self._picture = folder / "curves.png"
        self._indicator = main_indicator
        # A resume does again whatever came after its checkpoint.
        kept = [json.dumps(record) + "\n" for record in records_in(folder) if 0 < first_step >= record["step"]]
        files.write_text(self._path, "".join(kept))

    def log_metrics(self, metrics: Mapping[str, Any], prefix: str, step: int) -> None:
        numbers = {name: None if _is_non_finite(value) else value for name, value in metrics.items()}
        record = {"step": step, "phase": prefix.lower(), **numbers}
        # The save that follows reports a full disk, and the history goes on when there is room.
        with contextlib.suppress(OSError):
            with open(self._path, "a", encoding="utf-8") as file:
                file.write(json.dumps(record) + "\n")
            if record["phase"] == "eval":
                self._draw()

    def finish(self, exit_code: int) -> None:
        with contextlib.suppress(OSError):
            self._draw()

    def _draw(self) -> None:
        titles = {
            ("train", "loss"): "loss",
            ("train", "lr"): "learning rate",
            ("eval", self._indicator): self._indicator,
        }
        curves: dict[str, list[tuple[float, float]]] = {title: [] for title in titles.values()}
        for record in records_in(self._path.parent):
            for (phase, name), title in titles.items():
                if record["phase"] == phase and record.get(name) is not None:
                    curves[title].append((record["step"], record[name]))
        thinned = {
            title: points[:: -(len(points) // MOST_POINTS + 1)][::-1] for title, points in curves.items() if points
        }
        if thinned:
            with files.atomic(self._picture) as file:
                file.write(draw_curves(thinned))
