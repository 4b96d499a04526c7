"""Exports a trained model, and prints the call that loads it."""

from __future__ import annotations

import inspect
import logging
from dataclasses import dataclass
from pathlib import Path

from ppocr.inference import runners
from ppocr.inference.export import description
from ppocr.inference.export.checking import suits_onednn
from ppocr.inference.export.folder import export
from ppocr.inference.preprocessing import Preprocessing
from ppocr.training.compat.ascii_paths import is_garbled
from ppocr.training.config import Config
from ppocr.training.option_kinds import PATH, OptionGroup, option
from ppocr.training.options import Options
from ppocr.training.runtime import device, files
from ppocr.training.runtime.installation import paddleocr_advice
from ppocr.training.text import bidi_order, exported
from ppocr.training.trained import load_trained

from .results import results_folder

logger = logging.getLogger("ppocr")


@dataclass(frozen=True)
class ExportOptions(OptionGroup):
    save_inference_dir: str | None = option(PATH)


def run(config: Config, options: Options, with_onnx: bool) -> None:
    device.use_cpu()
    named = ExportOptions.read(config["Global"]).save_inference_dir
    if with_onnx:
        runners.require_onnx()
    preprocessing = Preprocessing.of(config)
    trained = load_trained(config, options)
    folder = Path(named) if named else results_folder(options, trained.checkpoint) / "inference"
    differences = export(trained.config, trained.model, folder, ["onnx"] if with_onnx else [])
    for path, difference in differences.items():
        logger.info("inference model is saved to %s; its output is within %.0e of the model's", path, difference)
    if exported.is_reordered(trained.config["Global"]):
        reorderer = folder / "bidi_order.py"
        files.write_text(reorderer, inspect.getsource(bidi_order))
        exported.log_reordering_code(trained.config["Global"], reorderer)
    if paddleocr_advice():
        logger.info("%s", paddleocr_advice())
    for graph in (path for path in differences if path.suffix != ".onnx"):
        with_onednn = suits_onednn(graph, preprocessing)
        logger.info(
            "To load it: %s", description.paddleocr_call(trained.config, preprocessing, graph.parent, with_onednn)
        )
    if is_garbled(folder):
        logger.warning("On Windows, Paddle cannot load a model from %s. Copy it to an ASCII path.", folder.resolve())
    difference_in_use = description.paddleocr_difference(preprocessing)
    if difference_in_use:
        logger.warning("%s", difference_in_use)
