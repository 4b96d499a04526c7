"""Tells the user what the checks found, before training and during it, and stops when too little is usable."""

from __future__ import annotations

import logging
import math
from collections import Counter
from pathlib import Path
from typing import Iterator

from ...causes import Cause
from ...config.advice import as_overrides
from ...errors import ComponentFailed, TrainingFailed
from ...runtime import files, logs
from ..labels.audit import Audit
from ..labels.findings import MAX_PLACES, Findings
from ..section import Section
from .readers import Loaded

logger = logging.getLogger("ppocr")

NAMED_IN_LOG = 10
# So many failures in a row mean that the data has gone away; the rest of the epoch need not be tried.
MAX_FAILURES_IN_A_ROW = 1000
HINDERING_SHARE = 0.5  # of the labels
HINDERING_CAUSES = (Cause.LOST_CHARACTERS, Cause.CROSSED_EDGES, Cause.DEGENERATE_POLYGON)
# These are normal in general data, and count as faults only if a smaller share of the samples than FEW_LEFT is left.
OVER_LONG = (Cause.OVER_MAX_LENGTH, Cause.OVER_TIME_STEPS)
ROUTINE_CAUSES = (Cause.REJECTED, Cause.OVER_TIME_STEPS)
FEW_LEFT = 0.2


class Reporter:
    def __init__(self, section: Section, audit: Audit, report_dir: Path | None) -> None:
        self.failures = Findings()
        self.incidents: Counter[Cause] = Counter()
        self._section = section
        self._audit = audit
        self._path = report_dir / f"{section.mode.lower()}_data_report.txt" if report_dir else None
        self._max_share = section.options.loading.max_bad_sample_ratio
        self._known: set[tuple[Cause, str]] = set()
        self._written: int | None = None  # the failures that the file lists
        self._epoch_failures: Counter[Cause] = Counter()
        self._in_a_row = 0

    def refuse_if_unusable(self) -> None:
        labels = self._audit.labels
        usable = self._audit.usable
        faults = _faults_among(labels.left_out.counts(), labels.count, OVER_LONG)
        share = sum(faults.values()) / max(labels.count, 1)
        if not faults or (usable and share <= self._max_share):
            return
        self.write()
        setting = as_overrides({"Global.max_bad_sample_ratio": math.ceil(100 * share) / 100})
        override = f" {setting} would go on without them." * bool(usable)
        key = self._section.key("data_dir" if self._section.has_databases else "label_file_list")
        raise ComponentFailed(
            f"Only {usable:,} of the {labels.count:,} lines in {key} are usable. "
            f"{labels.left_out.commonest(faults)}{override}{self._see_report}"
        )

    def announce(self) -> None:
        audit = self._audit
        labels = audit.labels
        mode = self._section.mode
        for path, found in labels.formats.items():
            logger.info("%s: recognised %s.", path, "; ".join(found))
        verb = "Left out" if self._section.is_training else "Cannot score"
        for cause, finding in labels.left_out.items():
            logger.warning("%s: %s %s", mode, verb, finding.summary(cause))
        for cause, finding in (*labels.altered.items(), *labels.doubtful.items()):
            hinders = cause in HINDERING_CAUSES and finding.count > HINDERING_SHARE * audit.usable
            logger.warning("%s: %s", mode, finding.summary(cause), extra=logs.HINDERS_LEARNING if hinders else None)
        if audit.unknown_characters:
            remedies = audit.encoding_remedy()
            if " " in audit.unknown_characters:
                remedies += " -o Global.use_space_char=true adds the space."
            if audit.unknown_characters.keys() - {" "} and self._section.is_training:
                remedies += " -o Global.character_dict_path=auto builds a dictionary from the training labels."
            logger.warning("%s: characters outside the dictionary: %s.%s", mode, self._unknown(20), remedies)
        logger.info("%s%s", self._verdict, self._see_report)

    def start_epoch(self) -> None:
        self._epoch_failures.clear()

    def record(self, loaded: Loaded, epoch_samples: int) -> None:
        """A sample that fails in every epoch is named and counted once."""
        self.incidents.update(loaded.notes)
        self._in_a_row = 0 if loaded.sources else self._in_a_row + len(loaded.failures)
        for cause, source, detail in loaded.failures:
            self._epoch_failures[cause] += 1
            if (cause, source) in self._known:
                continue
            if len(self._known) < MAX_PLACES:
                self._known.add((cause, source))
            self.failures.add(cause, source, detail)
            self.incidents[cause] += 1
            if self.failures[cause].count <= NAMED_IN_LOG:
                rest = f" More {cause} are only counted.{self._see_report}" * (
                    self.failures[cause].count == NAMED_IN_LOG
                )
                logger.warning("%s: skipping %s (%s): %s.%s", self._section.mode, source, cause, detail, rest)
        if loaded.failures:
            self.stop_if_too_many(self._epoch_failures, epoch_samples)

    def stop_if_too_many(self, counts: Counter[Cause], epoch_samples: int) -> None:
        """`counts` are of the samples that have failed in one epoch."""
        failed = sum(counts.values())
        faults = sum(_faults_among(counts, epoch_samples, ROUTINE_CAUSES).values())
        is_gone = failed >= epoch_samples or self._in_a_row >= MAX_FAILURES_IN_A_ROW
        # A run is not given up for its evaluation data while some of that can be scored.
        if not is_gone and (faults <= self._max_share * epoch_samples or not self._section.is_training):
            return
        raise TrainingFailed(
            f"{failed:,} of the {epoch_samples:,} {self._section.mode} samples have failed to load in one pass. "
            f"{self.failures.commonest(counts)}"
            f"{'' if is_gone else ' Fix them, or raise Global.max_bad_sample_ratio.'}{self._see_report}"
        )

    def write(self) -> None:
        """Does nothing while the file is up to date."""
        if not self._path or self.failures.total == self._written:
            return
        self._written = self.failures.total
        try:
            if self._has_findings:
                files.write_text(self._path, "\n".join([*self._lines(), ""]))
            else:
                self._path.unlink(missing_ok=True)  # from before the data was fixed
        except OSError as error:
            logger.warning("%s cannot be written: %s.", self._path, error.strerror)
            self._path = None

    def _lines(self) -> Iterator[str]:
        labels = self._audit.labels
        yield self._verdict
        yield from (f"{path}: {'; '.join(found)}" for path, found in labels.formats.items())
        if self._audit.unknown_characters:
            yield f"Characters outside the dictionary: {self._unknown()}"
        yield from labels.left_out.report("Left out")
        yield from labels.altered.report("Altered")
        yield from labels.doubtful.report("Doubtful")
        yield from self.failures.report("Skipped while loading")

    def _unknown(self, limit: int | None = None) -> str:
        unknown = self._audit.unknown_characters
        listed = ", ".join(f"{character!r} x{count:,}" for character, count in unknown.most_common(limit))
        return listed + (", ..." if limit and len(unknown) > limit else "")

    @property
    def _verdict(self) -> str:
        return f"{self._section.mode}: {self._audit.usable:,} of {self._audit.labels.count:,} samples are usable."

    @property
    def _has_findings(self) -> bool:
        labels = self._audit.labels
        return bool(labels.left_out or labels.altered or labels.doubtful or self.failures)

    @property
    def _see_report(self) -> str:
        return f" See {self._path} for the full list." if self._path and self._has_findings else ""


def _faults_among(counts: Counter[Cause], samples: int, normal: tuple[Cause, ...]) -> Counter[Cause]:
    """Those of the lost samples that count against `max_bad_sample_ratio`."""
    are_few_left = samples - sum(counts.values()) < FEW_LEFT * samples
    return Counter({cause: count for cause, count in counts.items() if are_few_left or cause not in normal})
