"""Opens a config's `Train` or `Eval` section: checks its data, and returns its batches."""

from __future__ import annotations

import functools
import hashlib
import json
import logging
from pathlib import Path
from typing import Any, Callable

import numpy as np

from ...compat import host
from ...config import Config
from ...errors import ComponentFailed, Refusal
from ..labels.audit import Auditor
from ..labels.findings import Audit
from ..labels.table import SampleTable
from ..section import LABEL_FILE_DATASETS, Section
from . import line_widths, sampling
from .batching import Source
from .ctc_lengths import TimeSteps, widening_remedy
from .data_report import Reporter
from .host_reader import HostReader
from .label_reader import LabelReader, build_transforms
from .readers import Reader
from .sampling import MultiScale, Plan, Task
from .worker import start_method

logger = logging.getLogger("ppocr")

PROBED_SAMPLES = 24


def open_source(
    config: Config, mode: str, *, time_steps: TimeSteps | None = None, report_dir: Path | None = None
) -> Source:
    """An `Eval` section with no samples at all gives a source with no batches."""
    section = Section(config, mode)
    # Evaluation scores a label that is too long for the model; it only cannot be learnt.
    time_steps = functools.lru_cache(None)(time_steps) if time_steps and section.is_training else None
    opener = _open_label_files if reads_label_files(section) else _open_host_dataset
    return opener(section, time_steps, report_dir)


def reads_label_files(section: Section) -> bool:
    """Whether the section is read here, and not by a class of the host's."""
    if section.dataset.get("name") not in LABEL_FILE_DATASETS:
        return False
    if section.sampler and section.sampler.get("name") != "MultiScaleSampler":
        return False
    return not _edited_files(section)


def _edited_files(section: Section) -> list[str]:
    used = [
        "lmdb_dataset.py" if section.has_databases else "simple_dataset.py",
        *(["multi_scale_sampler.py"] if section.sampler else []),
    ]
    return [name for name in used if host.has_edited_reader(name)]


def _open_label_files(section: Section, time_steps: TimeSteps | None, report_dir: Path | None) -> Source:
    ratios, transforms = section.ratios, build_transforms(section)
    scales = MultiScale(section) if section.sampler else None
    auditor = Auditor(section, {guard.name: guard.transform for guard in transforms})
    reporter = Reporter(section, auditor.audit, report_dir)
    table = auditor.read()
    reporter.refuse_if_unusable()
    _require_samples(section, sum(sampling.drawn_counts(table.file_ranges, ratios)))

    shape = probe_shape(
        LabelReader(section, table, transforms), range(len(table)), scales.widest_sizes[0] if scales else None
    )
    if time_steps and shape:
        table = without_too_long(section, auditor, table, shape, time_steps)
        reporter.refuse_if_unusable()
        _require_samples(section, sum(sampling.drawn_counts(table.file_ranges, ratios)))
    reporter.announce()
    if len(table) and section.loader.get("num_workers") and start_method() == "spawn":
        table.share()

    aspect_ratios = _aspect_ratios(section, auditor, table) if scales and section.dataset.get("ds_width") else None
    return Source(
        LabelReader(section, table, transforms),
        _planner(section, table, scales, aspect_ratios),
        audit=auditor.audit,
        reporter=reporter,
        fingerprint=_fingerprint(table.digest(), table.file_ends, ratios),
        image_shape=shape,
        time_steps=time_steps,
    )


def without_too_long(
    section: Section, auditor: Auditor, table: SampleTable, shape: tuple[int, ...], time_steps: TimeSteps
) -> SampleTable:
    """Leaves out the labels that CTC cannot align even on the widest image that the section gives."""
    sizes = MultiScale(section).widest_sizes if section.sampler else [shape[1:]]
    if line_widths.applies_to(section):
        sizes = line_widths.LineWidths(section, table).widest_sizes
    widest = max([(shape[0], *size) for size in sizes], key=time_steps)
    remedy = functools.partial(widening_remedy, section, time_steps, widest)
    return auditor.fit_time_steps(table, time_steps(widest), remedy)


def _planner(
    section: Section, table: SampleTable, scales: MultiScale | None, aspect_ratios: np.ndarray | None
) -> Callable[[int], Plan]:
    widths = line_widths.LineWidths(section, table) if line_widths.applies_to(section) else None

    def plan(epoch: int) -> Plan:
        order = sampling.draw_order(section, epoch, table.file_ranges, section.ratios)
        if widths:
            return widths.plan(epoch, order)
        return scales.plan(epoch, order, aspect_ratios) if scales else sampling.even_plan(section, epoch, order)

    return plan


def _aspect_ratios(section: Section, auditor: Auditor, table: SampleTable) -> np.ndarray:
    ratios = np.zeros(len(table))
    for label_file, rows in zip(auditor.label_files, table.file_ranges):
        lines = table.lines[rows.start : rows.stop]
        by_line = np.zeros(lines.max(initial=0) + 1)
        for line, ratio in label_file.aspect_ratios():
            by_line[line : line + 1] = ratio
        ratios[rows.start : rows.stop] = by_line[lines]
    if not ratios.all():
        raise Refusal(
            f"{table.source(int(ratios.argmin()))} does not end with the image's width and height, which "
            f"{section.key('ds_width')} needs. Add the two columns, or set it to false."
        )
    return ratios


def _open_host_dataset(section: Section, time_steps: TimeSteps | None, report_dir: Path | None) -> Source:
    name = section.dataset.get("name")
    if name in LABEL_FILE_DATASETS and _edited_files(section):
        logger.warning(
            "%s: ppocr/data/%s has been edited, so this checkout's %s is used. Its label files are not checked before "
            "training, and must be plain UTF-8.",
            section.mode,
            _edited_files(section)[0],
            name,
        )
    reader = HostReader(section)
    reader.prepare(1)
    audit = Audit(section.mode, lines=len(reader.dataset))
    _require_samples(section, audit.lines)
    plan = reader.plan(1)
    shape = probe_shape(reader, plan.order, None)
    if time_steps and shape:
        audit.time_steps = time_steps(shape)
    reporter = Reporter(section, audit, report_dir)
    reporter.write()
    logger.info("%s: %s has %s samples. Each is checked as it is loaded.", section.mode, name, f"{audit.lines:,}")
    return Source(
        reader,
        reader.plan,
        audit=audit,
        reporter=reporter,
        fingerprint=_fingerprint(name, audit.lines, [_file_digest(path) for path in section.label_files]),
        image_shape=shape,
        time_steps=time_steps,
    )


def _require_samples(section: Section, count: int) -> None:
    if count:
        return
    problem = f"{section.mode}.dataset has no samples. Check its label_file_list, data_dir and ratio_list."
    if section.is_training:
        raise Refusal(problem)
    logger.warning(problem)


def probe_shape(reader: Reader, keys: Any, size: tuple[int, int] | None) -> tuple[int, ...] | None:
    """Loads samples until one works, and returns its image's shape. If none works, neither would training."""
    failures = []
    for place in np.unique(np.linspace(0, len(keys) - 1, min(len(keys), PROBED_SAMPLES), dtype=int)).tolist():
        loaded = reader(Task(1, place, [keys[place]], size))
        if loaded.sources:
            image = loaded.fields[0] if isinstance(loaded.fields, list) else None
            return image.shape[1:] if isinstance(image, np.ndarray) and image.ndim == 4 else None
        failures += loaded.failures
    if failures:
        _, source, detail = failures[0]
        raise ComponentFailed(
            f"None of {len(failures)} samples from across {reader.section.mode}.dataset can be loaded. {source}: "
            f"{detail}. Check the images, the labels and {reader.section.key('transforms')}.",
            reader.section.mode,
        )
    return None


def _file_digest(path: str) -> str:
    digest = hashlib.sha256()
    if Path(path).is_file():
        with open(path, "rb") as file:
            for chunk in iter(lambda: file.read(1 << 20), b""):
                digest.update(chunk)
    return digest.hexdigest()


def _fingerprint(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]
