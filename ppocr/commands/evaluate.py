"""Scores a trained model, and prints PaddleOCR's metric lines."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Any, Mapping, cast

from ppocr.inference.recipe_predictor import runner_for
from ppocr.training.compat.families import model_type
from ppocr.training.config import Config
from ppocr.training.data.loading.loader import Loader
from ppocr.training.options import Options
from ppocr.training.reporting.html import require_page
from ppocr.training.run import open_trained

from .mistakes import Mistakes
from .mistakes_page import write_mistakes
from .results import results_folder

logger = logging.getLogger("ppocr")


def run(config: Config, options: Options, page: str | None) -> None:
    if page:
        require_page(Path(page), "--mistakes")
    with open_trained(config) as opened:
        checkpoint = opened.trained.checkpoint
        if options.checkpoint.checkpoints and checkpoint:
            _print("metric in ckpt", checkpoint.read(".states").get("best_model_dict") or {})
        mistakes = Mistakes(str(model_type(config)), opened.evaluator.metric)
        metrics = opened.evaluate(mistakes.observe, runner_for(opened.trained, options.runtime.fast_paths))
    target = Path(page) if page else results_folder(options, checkpoint) / "mistakes.html"
    try:
        write_mistakes(target, mistakes, cast(Loader, opened.evaluator.source), metrics, opened.trained.location)
        logger.info("%s of %s images have mistakes. See %s", f"{mistakes.wrong:,}", f"{mistakes.seen:,}", target)
    except OSError as error:
        logger.warning("The page %s cannot be written (%s). Name another with --mistakes.", target, error.strerror)
    _print("metric eval", metrics)  # last, since PaddleX reads every line after the heading as a figure


def _print(heading: str, metrics: Mapping[str, Any]) -> None:
    if metrics:
        logger.info("%s ***************", heading)
    for name, value in metrics.items():
        logger.info("%s:%s", name, value)
