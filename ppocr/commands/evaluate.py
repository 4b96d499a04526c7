"""Scores a trained model, and prints PaddleOCR's metric lines."""

from __future__ import annotations

import contextlib
import logging
from pathlib import Path
from typing import Any, Mapping

from ppocr.training.compat import host
from ppocr.training.compat.families import family_of, model_type
from ppocr.training.config import Config
from ppocr.training.data.loading.loader import open_loader
from ppocr.training.errors import Refusal
from ppocr.training.evaluator import Evaluator, Limits
from ppocr.training.options import Options
from ppocr.training.step.precision import Precision

from .mistakes import Mistakes
from .mistakes_page import write_mistakes
from .results import results_folder
from .trained import load_trained

logger = logging.getLogger("ppocr")


def run(config: Config, options: Options, page: str | None) -> None:
    if page and Path(page).suffix.lower() not in (".html", ".htm"):
        raise Refusal(f"--mistakes {page}: name a page that ends in .html.")
    trained, metric, precision = load_trained(config, options), host.build_metric(config), Precision(options.amp)
    target = Path(page) if page else results_folder(options, trained.checkpoint) / "mistakes.html"
    precision.decorate(trained.model)
    if options.checkpoint.checkpoints and trained.checkpoint:
        _print("metric in ckpt", trained.checkpoint.read(".states").get("best_model_dict") or {})
    mistakes = Mistakes(str(model_type(config)), metric)
    with contextlib.closing(open_loader(trained.config, "Eval")) as source:
        if not source.batch_sizes(1):
            raise Refusal("There is nothing to evaluate. Check Eval.dataset.label_file_list.")
        parts = trained.model, source, family_of(config), trained.post_process, metric, precision.autocast
        metrics = Evaluator(*parts, limits=Limits(options.memory.micro_batch_size), observe=mistakes.observe).run()
    try:
        write_mistakes(target, mistakes, source, metrics, trained.location)
        logger.info("%s of %s images have mistakes. See %s", f"{mistakes.wrong:,}", f"{mistakes.seen:,}", target)
    except OSError as error:
        logger.warning("The page %s cannot be written (%s). Name another with --mistakes.", target, error.strerror)
    _print("metric eval", metrics)  # last, since PaddleX reads every line after the heading as a figure


def _print(heading: str, metrics: Mapping[str, Any]) -> None:
    if metrics:
        logger.info("%s ***************", heading)
    for name, value in metrics.items():
        logger.info("%s:%s", name, value)
