"""What a destination of metrics implements. The interface is that of upstream's log writers."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping


class Tracker:
    name = "The log writer"

    def log_metrics(self, metrics: Mapping[str, Any], prefix: str, step: int) -> None:
        raise NotImplementedError

    def best_saved(self, weights: Path, metrics: Mapping[str, Any]) -> None:
        """Optional."""

    def finish(self, exit_code: int) -> None:
        """Optional."""
