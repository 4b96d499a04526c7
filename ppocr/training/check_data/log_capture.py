"""Listens to the trainer's log, and quietens it where its lines would mislead."""

from __future__ import annotations

import contextlib
import logging
from typing import Iterator

logger = logging.getLogger("ppocr")

# Its warnings sum up findings, which the report has in full.
FINDINGS_MODULE = "data_report"


@contextlib.contextmanager
def logging_from(level: int) -> Iterator[None]:
    before = logger.level
    logger.setLevel(level)
    try:
        yield
    finally:
        logger.setLevel(before)


@contextlib.contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Each is collected, and shown, once."""
    messages: list[str] = []

    def is_new(record: logging.LogRecord) -> bool:
        if record.levelno != logging.WARNING or record.module == FINDINGS_MODULE:
            return True
        if record.getMessage() in messages:
            return False
        messages.append(record.getMessage())
        return True

    logger.addFilter(is_new)
    try:
        yield messages
    finally:
        logger.removeFilter(is_new)
