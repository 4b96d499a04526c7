"""Opens a config's `Train` or `Eval` section: checks its data, and returns its batches."""

from __future__ import annotations

import logging
from pathlib import Path

from ...config import Config
from ...errors import Refusal
from ..section import Section
from .batching import Source
from .ctc_lengths import TimeSteps
from .data_report import Reporter
from .datasets import Dataset, LabelDataset, dataset_for
from .worker import start_method

logger = logging.getLogger("ppocr")


def open_source(
    config: Config, mode: str, *, time_steps: TimeSteps | None = None, report_dir: Path | None = None
) -> Source:
    """An `Eval` section with no samples at all gives a source with no batches."""
    dataset = dataset_for(Section(config, mode), time_steps)
    dataset.build()
    dataset.read()
    reporter = Reporter(dataset.section, dataset.audit, report_dir)
    _require_samples(dataset, reporter)
    dataset.measure()
    if dataset.time_steps:  # measuring has left out the labels that are too long for them
        _require_samples(dataset, reporter)
    reporter.write()
    if isinstance(dataset, LabelDataset):
        reporter.announce()
        if dataset.keys and dataset.section.loader.get("num_workers") and start_method() == "spawn":
            dataset.table.share()
    else:
        name, count = dataset.section.dataset.get("name"), f"{dataset.audit.lines:,}"
        logger.info("%s: %s has %s samples. Each is checked as it is loaded.", mode, name, count)
    return Source(dataset, reporter)


def _require_samples(dataset: Dataset, reporter: Reporter) -> None:
    reporter.refuse_if_unusable()
    if dataset.epoch_size():
        return
    problem = f"{dataset.section.mode}.dataset has no samples. Check its label_file_list, data_dir and ratio_list."
    if dataset.section.is_training:
        raise Refusal(problem)
    logger.warning(problem)
