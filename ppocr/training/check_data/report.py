"""Everything that check-data found, and its form for scripts."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import exit_code_of, message_for

if TYPE_CHECKING:  # a report is also made when Paddle and OpenCV have not been imported
    from .first_updates import Forecast
    from .inspection import Inspection

MAX_JSON_PLACES = 10_000


@dataclass
class Report:
    exit_code: int = 0
    obstacle: str | None = None  # the message that training would end with
    has_started: bool = False
    is_judged: bool = True  # False if the obstacle is this command's own
    device_problem: str | None = None
    warnings: list[str] = field(default_factory=list)
    inspections: list[Inspection] = field(default_factory=list)
    forecast: Forecast | None = None
    page: Path | None = None

    def end_with(self, error: Exception) -> None:
        self.exit_code = exit_code_of(error)
        self.obstacle = message_for(error)

    @property
    def verdict(self) -> str:
        if not self.is_judged:
            return "The check could not be made."
        if not self.obstacle:
            return "Training would start" + (" on a machine with the recipe's device." if self.device_problem else ".")
        if self.has_started:
            return "Training would start, and then fail in its first epoch or its first evaluation."
        return "Training would be refused." if self.exit_code == 2 else "Training would fail before its first step."

    def as_data(self) -> dict[str, Any]:
        return {
            "ok": not self.exit_code,
            "exit_code": self.exit_code,
            "verdict": self.verdict,
            "obstacle": self.obstacle,
            "device_problem": self.device_problem,
            "warnings": self.warnings,
            "forecast": self.forecast and asdict(self.forecast),
            "page": self.page and str(self.page),
            "sections": {inspection.mode: _section_data(inspection) for inspection in self.inspections},
        }


def _section_data(inspection: Inspection) -> dict[str, Any]:
    audit = inspection.dataset.audit
    return {
        "dataset": inspection.dataset.section.dataset.get("name"),
        "samples": audit.labels.count,
        "usable": inspection.usable,
        "not_checked": inspection.gaps,
        "formats": audit.labels.formats,
        "time_steps": audit.time_steps,
        "longest_label": audit.text and audit.text.longest,
        "unknown_characters": dict(inspection.unknown_characters.most_common()),
        "problems": [
            {
                "effect": effect,
                "cause": str(cause),
                "count": finding.count,
                "remedy": finding.remedy,
                "places": [{"source": source, "detail": detail} for source, detail in finding.places[:MAX_JSON_PLACES]],
            }
            for effect, cause, finding in inspection.problems
        ],
        "counts": {name: dict(sorted(tally.items())) for name, tally in inspection.tallies.items() if tally},
    }
