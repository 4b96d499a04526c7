"""Exports a pair, and writes and reads the pipeline.yaml that `paddleocr` loads it with."""

from __future__ import annotations

import copy
import logging
from pathlib import Path

import yaml

from ppocr.inference.export import checking, description
from ppocr.inference.export import folder as export
from ppocr.inference.preprocessing import Preprocessing
from ppocr.training.config import Config
from ppocr.training.errors import Refusal
from ppocr.training.runtime import files
from ppocr.training.trained import Trained

from .configs import set_detector_size
from .reading import LEAST_CONFIDENCE
from .settings import LARGEST_SIDE, Settings

logger = logging.getLogger("ppocr")

MODULES = {
    "det": ("TextDetection", "text_detection"),
    "cls": ("TextLineOrientation", "textline_orientation"),
    "rec": ("TextRecognition", "text_recognition"),
}
_WITHOUT_ONEDNN = {"engine_config": {"paddle_static": {"run_mode": "paddle"}}}


def export_module(trained: Trained, folder: Path, settings: Settings) -> Config:
    """Returns the model's part of pipeline.yaml."""
    config = copy.deepcopy(trained.config)
    if Preprocessing.of(config).task == "det":
        config["PostProcess"].update(settings.thresholds, box_type="quad")
        set_detector_size(config, settings)
    preprocessing = Preprocessing.of(config)
    # PaddleOCR(paddlex_config=...) puts its default names over the file's, and refuses a folder of another name.
    ((graph, difference),) = export.export(config, trained.model, folder, is_named=False).items()
    logger.info("Exported %s; its output is within %.0e of the model's.", folder, difference)
    module = {"model_name": description.model_name(config, preprocessing.task), "model_dir": str(folder)}
    if preprocessing.task == "rec" and (preprocessing.stretches or preprocessing.has_fixed_width):
        module["input_shape"] = list(preprocessing.line_shape or ())  # type: ignore[assignment]
    return module if checking.suits_onednn(graph, preprocessing) else {**module, **copy.deepcopy(_WITHOUT_ONEDNN)}


def write_pipeline(path: Path, modules: dict[str, Config], settings: Settings) -> None:
    # In a batch, lines are padded to the widest, which changes what is read.
    extras = {
        "det": {**settings._asdict(), "max_side_limit": LARGEST_SIDE},
        "cls": {"batch_size": 1},
        "rec": {"batch_size": 1, "score_thresh": LEAST_CONFIDENCE},
    }
    content = {
        "pipeline_name": "OCR",
        "text_type": "general",
        "use_doc_preprocessor": False,
        "use_textline_orientation": "cls" in modules,
        "SubModules": {
            section: {"module_name": name, **modules[task], **extras[task]}
            for task, (section, name) in MODULES.items()
            if task in modules
        },
    }
    files.write_text(path, yaml.safe_dump(content, sort_keys=False, allow_unicode=True))


def read_pipeline(path: Path) -> tuple[dict[str, str], Settings]:
    """Where each model is, and the detector's settings."""
    try:
        content = yaml.safe_load(path.read_bytes())
        tasks = ["det", "rec", *["cls"] * bool(content.get("use_textline_orientation"))]
        sections = {task: content["SubModules"][MODULES[task][0]] for task in tasks}
        models = {task: str(each.get("model_dir") or each["model_name"]) for task, each in sections.items()}
        defaults = Settings()._asdict()
        return models, Settings(*(type(usual)(sections["det"].get(name, usual)) for name, usual in defaults.items()))
    except OSError as error:
        raise Refusal(f"--pipeline {path} cannot be read: {error.strerror}.") from error
    except (yaml.YAMLError, LookupError, TypeError, AttributeError, ValueError) as error:
        raise Refusal(
            f"--pipeline {path} is not the config of an OCR pipeline, with a detector and a recogniser."
        ) from error
