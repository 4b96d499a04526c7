"""Tells the user how to get logical order from an exported right-to-left model."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Any, Mapping

from .dictionary import LOGICAL, REORDERING_MODELS, REVERSED

logger = logging.getLogger("ppocr")


def is_reordered(settings: Mapping[str, Any]) -> bool:
    """Whether a resolved `Global` section is that of a model whose readings must be reordered."""
    return settings.get("reading_order") in (LOGICAL, REVERSED)


def log_reordering_code(settings: Mapping[str, Any], reorderer: Path) -> None:
    """Prints Python that makes `paddleocr` use `reorderer`, which is bidi_order.py or a copy of it.

    Its own reordering drops Persian's non-joiner, and swaps the halves of a line that ends in a Latin word.
    """
    lines = ["import runpy", f"to_logical = runpy.run_path({str(reorderer)!r})['to_logical']"]
    if settings.get("model_name") in REORDERING_MODELS:
        lines.append("from paddlex.inference.models.text_recognition import predictor")
        lines.append("predictor.get_display = to_logical")
    else:
        lines.append("# Then pass each text that is read through to_logical.")
    logger.info("To get every right-to-left line in logical order from paddleocr, first run:\n\n%s\n", "\n".join(lines))
