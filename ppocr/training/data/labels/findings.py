"""What the checks found in a section's data, and what the user can do about it."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Callable, Dict, Iterator, Mapping

from ...causes import Cause, counted

MAX_PLACES = 100_000
MAX_DETAIL_LENGTH = 200
DOUBTFUL = (Cause.UNKNOWN_CHARACTERS, Cause.CROSSED_EDGES, Cause.REPEATED_BOX, Cause.RELABELLED_BOX)

# Those that hold for any data. `Findings.advise` adds the ones that depend on the settings.
REMEDIES = {
    Cause.DETECTION_LABEL: (
        "Such a file lists the boxes in whole photos, and this recipe reads crops of one line of text each. "
        "`ppocr-prepare-data FOLDER` (tools/prepare_data.py) cuts the crops and writes their label files. In "
        "PPOCRLabel, File > Export Recognition Results writes crop_img/ and rec_gt.txt."
    ),
    Cause.DAMAGED_FILE: "Save it again from the tool that made it.",
    Cause.OTHER_SIZE: "It was turned or cropped after it was labelled, or is another. Restore it, or label it again.",
    Cause.UNTYPED: "That is what PPOCRLabel writes in place of a text. Type the text, and export again.",
    Cause.SEVERAL_LINES: "A recogniser reads one line. Cut a crop for each.",
    Cause.DAMAGED_TEXT: "They were once read in the wrong encoding. Type them again.",
    Cause.LOWERCASED: "The label encoder knows no capitals. -o Global.character_dict_path=auto can keep them.",
    Cause.DEGENERATE_POLYGON: "A box needs three corners or more, in pixels and in their order around it.",
    Cause.CROSSED_EDGES: (
        "The model is taught only part of such a box, and the metric passes over it. List the corners in their order "
        "around the box: top left, top right, bottom right, bottom left."
    ),
    Cause.REPEATED_BOX: "The metric counts one of the two as missed. Remove it.",
    Cause.RELABELLED_BOX: "One of the two is likely wrong, and the metric counts it as missed. Remove it.",
    Cause.LABELLED_TWICE: "Remove the label that is out of date.",
    Cause.UNREADABLE_IMAGE: "Replace the files, or remove their lines.",
    Cause.BLANK_IMAGE: "Check how they were cropped or converted.",
    Cause.BOX_OUTSIDE: "The image may have been resized or rotated after it was labelled.",
    Cause.REPEATED: "Each counts as a sample of its own.",
    Cause.RELABELLED: "One of the two labels is likely wrong.",
    Cause.LEAKED: "The metric will be better than on new images; keep the two sets apart.",
}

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
        finding = self.get(cause) or self.setdefault(cause, Finding(remedy=REMEDIES.get(cause, "")))
        finding.count += 1
        if len(finding.places) < MAX_PLACES:
            finding.places.append((source, detail[:MAX_DETAIL_LENGTH]))

    def advise(self, remedies: Mapping[Cause, Callable[[], str]]) -> None:
        """Works out the remedy of each of these causes that was found."""
        for cause in self.keys() & remedies.keys():
            self[cause].remedy = remedies[cause]()

    def copy(self) -> Findings:
        return Findings({cause: replace(finding, places=list(finding.places)) for cause, finding in self.items()})

    def counts(self) -> Counter[Cause]:
        return Counter({cause: finding.count for cause, finding in self.items()})

    @property
    def total(self) -> int:
        return sum(finding.count for finding in self.values())

    def commonest(self, counts: Counter[Cause] | None = None) -> str:
        """A sentence on the commonest cause, among those of `counts` if it is given. Empty if there is none."""
        causes = (counts or self.counts()).most_common(1)
        return "".join(f"Mainly {self[cause].summary(cause)}" for cause, _ in causes)

    def report(self, heading: str) -> Iterator[str]:
        for cause, finding in self.items():
            yield f"\n{heading}: {counted(finding.count, cause)}. {finding.remedy}".rstrip()
            yield from (f"{source}\t{detail}" for source, detail in finding.places)
            if finding.count > len(finding.places):
                yield f"and {finding.count - len(finding.places):,} more"
