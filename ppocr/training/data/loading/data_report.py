"""Tells the user what the checks found, before training and during it, and stops when too little is usable."""

from __future__ import annotations

import logging
import math
from collections import Counter
from pathlib import Path

from ...causes import Cause
from ...config.advice import as_overrides
from ...errors import ComponentFailed, TrainingFailed
from ...runtime import files, logs
from ..labels import findings
from ..labels.audit import encoding_remedy
from ..labels.findings import Audit, Findings
from ..section import Section
from .readers import Loaded

logger = logging.getLogger("ppocr")

NAMED_IN_LOG = 10
# So many failures in a row mean that the data has gone away; the rest of the epoch need not be tried.
MAX_FAILURES_IN_A_ROW = 1000
HINDERING_SHARE = 0.5  # of the labels
HINDERING_CAUSES = (Cause.LOST_CHARACTERS, Cause.CROSSED_EDGES, Cause.DEGENERATE_POLYGON)
ROUTINE_CAUSES = (Cause.REJECTED, Cause.OVER_TIME_STEPS)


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
        audit = self._audit
        faults = self._audit.faults
        share = sum(faults.values()) / max(audit.lines, 1)
        if not faults or (audit.usable and share <= self._max_share):
            return
        self.write()
        cause = faults.most_common(1)[0][0]
        setting = as_overrides({"Global.max_bad_sample_ratio": math.ceil(100 * share) / 100})
        override = f" {setting} would go on without them." * bool(audit.usable)
        key = self._section.key("data_dir" if self._section.has_databases else "label_file_list")
        raise ComponentFailed(
            f"Only {audit.usable:,} of the {audit.lines:,} lines in {key} are usable. "
            f"Mainly {audit.unusable[cause].summary(cause)}{override}{self._see_report}"
        )

    def announce(self) -> None:
        audit = self._audit
        mode = self._section.mode
        for path, found in audit.formats.items():
            logger.info("%s: recognised %s.", path, "; ".join(found))
        verb = "Left out" if self._section.is_training else "Cannot score"
        for cause, finding in audit.unusable.items():
            logger.warning("%s: %s %s", mode, verb, finding.summary(cause))
        for cause, finding in (*audit.altered.items(), *audit.doubtful.items()):
            hinders = cause in HINDERING_CAUSES and finding.count > HINDERING_SHARE * audit.usable
            logger.warning("%s: %s", mode, finding.summary(cause), extra=logs.HINDERS_LEARNING if hinders else None)
        if audit.unknown_characters:
            remedies = encoding_remedy(self._section, audit.unknown_characters)
            if " " in audit.unknown_characters:
                remedies += " -o Global.use_space_char=true adds the space."
            if audit.unknown_characters.keys() - {" "} and self._section.is_training:
                remedies += " -o Global.character_dict_path=auto builds a dictionary from the training labels."
            logger.warning("%s: characters outside the dictionary: %s.%s", mode, audit.unknown_summary(20), remedies)
        logger.info(
            "%s: %s of %s samples are usable.%s", mode, f"{audit.usable:,}", f"{audit.lines:,}", self._see_report
        )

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
            if len(self._known) < findings.MAX_PLACES:
                self._known.add((cause, source))
            self.failures.add(cause, source, detail)
            self.incidents[cause] += 1
            if self.failures[cause].count <= NAMED_IN_LOG:
                rest = f" More {cause} are only counted.{self._see_report}" * (
                    self.failures[cause].count == NAMED_IN_LOG
                )
                logger.warning("%s: skipping %s (%s): %s.%s", self._section.mode, source, cause, detail, rest)
        if loaded.failures:
            self._stop_if_too_many(epoch_samples)

    def _stop_if_too_many(self, epoch_samples: int) -> None:
        failed = sum(self._epoch_failures.values())
        routine = sum(self._epoch_failures[cause] for cause in ROUTINE_CAUSES)
        faults = failed if failed > (1 - findings.FEW_LEFT) * epoch_samples else failed - routine
        is_gone = failed >= epoch_samples or self._in_a_row >= MAX_FAILURES_IN_A_ROW
        # A run is not given up for its evaluation data while some of that can be scored.
        if not is_gone and (faults <= self._max_share * epoch_samples or not self._section.is_training):
            return
        cause = self._epoch_failures.most_common(1)[0][0]
        raise TrainingFailed(
            f"{failed:,} of the {epoch_samples:,} {self._section.mode} samples have failed to load in one pass. "
            f"Mainly {self.failures[cause].summary(cause)}"
            f"{'' if is_gone else ' Fix them, or raise Global.max_bad_sample_ratio.'}{self._see_report}"
        )

    def write(self) -> None:
        """Does nothing while the file is up to date."""
        failed = sum(self.failures.counts().values())
        if not self._path or failed == self._written:
            return
        self._written = failed
        try:
            if self._has_findings:
                lines = [*self._audit.report(), *self.failures.report("Skipped while loading"), ""]
                files.write_text(self._path, "\n".join(lines))
            else:
                self._path.unlink(missing_ok=True)  # from before the data was fixed
        except OSError as error:
            logger.warning("%s cannot be written: %s.", self._path, error.strerror)
            self._path = None

    @property
    def _has_findings(self) -> bool:
        return bool(self._audit.unusable or self._audit.altered or self._audit.doubtful or self.failures)

    @property
    def _see_report(self) -> str:
        return f" See {self._path} for the full list." if self._path and self._has_findings else ""
