"""The closing lines of a fine-tuning run that has ended: its last model against the one that it started from."""

from __future__ import annotations

import dataclasses
import logging
import math
from typing import Sequence

import numpy as np

from ..evaluator import Evaluator, Scores
from ..state import Progress
from ..text.normal_form import Comparison
from .line_training import LineTraining

logger = logging.getLogger("ppocr")


def log_verdict(
    evaluator: Evaluator, lines: LineTraining | None, progress: Progress, starting: Scores | None, last: Scores | None
) -> None:
    """A resumed run has no `starting` scores."""
    name = evaluator.metric.main_indicator
    before = progress.pretrained_score
    after = progress.best[name]
    if lines and last and last.lines:
        if not starting:
            of_teacher = dataclasses.replace(evaluator, model=lines.teacher.model)
            with lines.teacher.in_use():
                starting = Scores(of_teacher.run(), of_teacher.lines)
        before = starting.metrics[name]
        _compare_lines(starting.lines, last.lines, evaluator.ranks.decide(lines.share_kept))
    elif before is not None:
        logger.info("%s went from %.4f with the pretrained weights to %.4f.", name, before, after)
        if 0 <= before < after <= 1:
            _weigh_the_gain(before, after, sum(evaluator.source.batch_sizes(1)))
    if before is not None and after <= before:
        logger.warning(
            "Fine-tuning did not raise %s, so the best model is no better than the pretrained one by it, and no "
            "worse. More labelled samples help most; ppocr-eval (tools/eval.py) shows the mistakes, which may be "
            "the labels'.",
            name,
        )


def _compare_lines(before: Sequence[Comparison], after: Sequence[Comparison], kept: float | None) -> None:
    if len(before) != len(after):
        return  # some could not be loaded this time, which evaluation has reported
    logger.info("The last model against the pretrained one, on %s evaluation lines that chose no setting:", len(after))
    exact = ([line.is_exact for line in each] for each in (before, after))
    errors = ([line.errors for line in each] for each in (before, after))
    _log_change("Accuracy", list(exact), [1] * len(after))
    _log_change("CER", list(errors), [len(line.label) for line in after])
    if kept is not None:
        logger.info("    Of rendered general text, it still reads %.1f%% of the characters, case aside.", 100 * kept)


def _log_change(title: str, counts: Sequence[Sequence[float]], totals: Sequence[float]) -> None:
    before, after = counts
    low, high = change_interval(before, after, totals)
    shares = (sum(each) / max(sum(totals), 1) for each in counts)
    judgement = "may be noise" if low <= 0 <= high else "is more than noise"
    line = "    %-8s %.4f -> %.4f. The change %s: its 95%% interval is %+.4f to %+.4f."
    logger.info(line, title, *shares, judgement, low, high)


def change_interval(before: Sequence[float], after: Sequence[float], totals: Sequence[float]) -> tuple[float, float]:
    """The 95% interval of the change in `sum(counts) / sum(totals)`, from each line's counts."""
    changes = np.subtract(after, before, dtype=float)
    total = max(sum(totals), 1)
    change = changes.sum() / total
    # One more changed line's worth keeps the interval open when few lines change, or all change alike.
    variance = np.sum((changes - change * np.asarray(totals)) ** 2) + max(np.abs(changes).max(initial=0), 1) ** 2
    margin = 1.96 * math.sqrt(variance) / total
    return change - margin, change + margin


def _weigh_the_gain(before: float, after: float, samples: int) -> None:
    # A 95% interval for the difference of two shares. It treats them as independent, which errs on the safe side.
    noise = 1.96 * math.sqrt((before * (1 - before) + after * (1 - after)) / samples)
    logger.info(
        "The gain of %.4f %s: on %s evaluation samples, chance gives up to %.4f. Those samples also chose the best "
        "checkpoint, which flatters it a little.",
        after - before,
        "is more than noise" if after - before > noise else "may be noise",
        f"{samples:,}",
        noise,
    )
