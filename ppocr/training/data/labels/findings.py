"""What the checks found in a section's data, as plain data and as a report."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Callable, Dict, Iterator

from ...causes import Cause, counted

MAX_PLACES = 100_000
MAX_DETAIL_LENGTH = 200
# Over-long labels are normal in general data, and count as a fault only if a smaller share than this is left.
FEW_LEFT = 0.2

OVER_LONG = (Cause.OVER_MAX_LENGTH, Cause.OVER_TIME_STEPS)
DOUBTFUL = (Cause.UNKNOWN_CHARACTERS, Cause.CROSSED_EDGES, Cause.REPEATED_BOX, Cause.RELABELLED_BOX)

Note = Callable[[Cause, str], None]  # records a change to the sample at hand, or a doubt about it


class Unusable(Exception):
    """One sample cannot be used."""

    def __init__(self, cause: Cause, detail: str) -> None:
        super().__init__(cause, detail)
        self.cause = cause
        self.detail = detail


@dataclass
class Finding:
    count: int = 0
    places: list[tuple[str, str]] = field(default_factory=list)  # ("train.txt:11", detail), the first MAX_PLACES
    remedy: str = ""

    def summary(self, cause: Cause) -> str:
        examples = [f"{source} ({detail})" for source, detail in self.places[:1]]
        examples += [source for source, _ in self.places[1:5]] + (["and more"] if self.count > 5 else [])
        return f"{counted(self.count, cause)}: {', '.join(examples)}. {self.remedy}".rstrip()


class Findings(Dict[Cause, Finding]):
    def add(self, cause: Cause, source: str, detail: str) -> None:
        finding = self.get(cause) or self.setdefault(cause, Finding())
        finding.count += 1
        if len(finding.places) < MAX_PLACES:
            finding.places.append((source, detail[:MAX_DETAIL_LENGTH]))

    def copy(self) -> Findings:
        return Findings({cause: replace(finding, places=list(finding.places)) for cause, finding in self.items()})

    def counts(self) -> Counter[Cause]:
        return Counter({cause: finding.count for cause, finding in self.items()})

    def report(self, heading: str) -> Iterator[str]:
        for cause, finding in self.items():
            yield f"\n{heading}: {counted(finding.count, cause)}. {finding.remedy}".rstrip()
            yield from (f"{source}\t{detail}" for source, detail in finding.places)
            if finding.count > len(finding.places):
                yield f"and {finding.count - len(finding.places):,} more"


@dataclass
class Audit:
    mode: str
    lines: int = 0  # without blank lines and headers
    unusable: Findings = field(default_factory=Findings)
    altered: Findings = field(default_factory=Findings)
    doubtful: Findings = field(default_factory=Findings)  # used as they are
    formats: dict[str, list[str]] = field(default_factory=dict)  # what was recognised in each unusual file
    characters: Counter[str] = field(default_factory=Counter)  # of text labels whose images exist
    unknown_characters: Counter[str] = field(default_factory=Counter)
    needed_steps: Counter[int] = field(default_factory=Counter)  # how many labels need each number of CTC steps
    classes: Counter[str] = field(default_factory=Counter)  # of a classifier's usable labels
    has_boxes: bool = False  # whether the labels were read as a detector's
    boxes: Counter[bool] = field(default_factory=Counter)  # of a detector's, by whether they are ignored
    time_steps: int | None = None  # what the model has, on its widest input
    longest_label: int | None = None  # what the label encoder accepts

    @property
    def usable(self) -> int:
        return self.lines - sum(self.unusable.counts().values())

    @property
    def faults(self) -> Counter[Cause]:
        """The unusable lines that count against `max_bad_sample_ratio`."""
        few_left = self.usable < FEW_LEFT * self.lines
        return Counter({cause: n for cause, n in self.unusable.counts().items() if few_left or cause not in OVER_LONG})

    def unknown_summary(self, limit: int | None = None) -> str:
        listed = ", ".join(f"{found!r} x{count:,}" for found, count in self.unknown_characters.most_common(limit))
        return listed + (", ..." if limit and len(self.unknown_characters) > limit else "")

    def report(self) -> Iterator[str]:
        yield f"{self.mode}: {self.usable:,} of {self.lines:,} samples are usable."
        yield from (f"{path}: {'; '.join(found)}" for path, found in self.formats.items())
        if self.unknown_characters:
            yield f"Characters outside the dictionary: {self.unknown_summary()}"
        yield from self.unusable.report("Left out")
        yield from self.altered.report("Altered")
        yield from self.doubtful.report("Doubtful")
