"""Writes and reads the pipeline.yaml that `paddleocr` loads models with."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, Mapping, TypeVar

import yaml

from ppocr.inference.predictors import DetectorSettings
from ppocr.inference.reader import LEAST_CONFIDENCE
from ppocr.training.config import Config
from ppocr.training.errors import Refusal
from ppocr.training.runtime import files

NAME = "pipeline.yaml"
MODULES = {
    "det": ("TextDetection", "text_detection"),
    "cls": ("TextLineOrientation", "textline_orientation"),
    "rec": ("TextRecognition", "text_recognition"),
}
# What PaddleX takes for a setting that the file leaves out.
_UNSTATED = DetectorSettings(limit_side_len=960, limit_type="max", unclip_ratio=2.0)

Part = TypeVar("Part")


@dataclass(frozen=True)
class Pipeline(Generic[Part]):
    models: Mapping[str, Part]  # by task
    settings: DetectorSettings = DetectorSettings()
    score_thresh: float = LEAST_CONFIDENCE
    batch_size: int = 1  # in a batch, lines are padded to the widest, which changes what is read


def write(path: Path, pipeline: Pipeline[Config]) -> None:
    """Each model is given as its `model_name`, its `model_dir` and whatever else it needs."""
    settings: dict[str, Any] = {
        "det": pipeline.settings._asdict(),
        "cls": {"batch_size": 1},
        "rec": {"batch_size": pipeline.batch_size, "score_thresh": pipeline.score_thresh},
    }
    content = {
        "pipeline_name": "OCR",
        "text_type": "general",
        "use_doc_preprocessor": False,
        "use_textline_orientation": "cls" in pipeline.models,
        "SubModules": {
            section: {"module_name": name, **pipeline.models[task], **settings[task]}
            for task, (section, name) in MODULES.items()
            if task in pipeline.models
        },
    }
    files.write_text(path, yaml.safe_dump(content, sort_keys=False, allow_unicode=True))


def relocated(path: Path, folders: Mapping[str, str]) -> str:
    """The file's text, with these tasks' models in other folders."""
    content = yaml.safe_load(path.read_bytes())
    for task, folder in folders.items():
        content["SubModules"][MODULES[task][0]]["model_dir"] = folder
    return yaml.safe_dump(content, sort_keys=False, allow_unicode=True)


def read(path: Path) -> Pipeline[str]:
    """Each model is a published name or a folder. A relative folder starts from the file's own."""
    try:
        content = yaml.safe_load(path.read_bytes())
        has_classifier = content.get("use_textline_orientation", MODULES["cls"][0] in content["SubModules"])
        modules = {
            task: content["SubModules"][MODULES[task][0]] for task in ["det", "rec", "cls"][: 2 + has_classifier]
        }
        models = {task: _location(module, path.parent) for task, module in modules.items()}
        given = {name: type(usual)(modules["det"].get(name, usual)) for name, usual in _UNSTATED._asdict().items()}
        score_thresh = float(modules["rec"].get("score_thresh", 0))
        batch_size = max(int(modules["rec"].get("batch_size", 1)), 1)
        if given["limit_type"] not in ("min", "max", "resize_long"):
            raise ValueError(f"limit_type is {given['limit_type']}")
    except OSError as error:
        raise Refusal(f"--pipeline {path} cannot be read: {error.strerror}.") from error
    except (yaml.YAMLError, LookupError, TypeError, AttributeError, ValueError) as error:
        raise Refusal(
            f"--pipeline {path} is not the config of an OCR pipeline, with a detector and a recogniser."
        ) from error
    steps = (content.get("SubPipelines") or {}).get("DocPreprocessor") or {}
    is_warped = steps and (steps.get("use_doc_orientation_classify", True) or steps.get("use_doc_unwarping", True))
    if (is_warped and content.get("use_doc_preprocessor", True)) or content.get("text_type", "general") != "general":
        raise Refusal(
            f"--pipeline {path} turns or unwarps pages, or reads seals, which this command cannot do. Set its "
            "use_doc_preprocessor to false and its text_type to general."
        )
    return Pipeline(models, DetectorSettings(**given), score_thresh, batch_size)


def choose(
    path: Path | None, models: Mapping[str, str] | None = None, settings: Mapping[str, Any] | None = None
) -> Pipeline[Any]:
    """The file's pipeline, or the default one, with these parts replaced. A model of None is the default one."""
    stored: Pipeline[Any] = read(path) if path else Pipeline({"det": None, "rec": None})
    changed = stored.settings._replace(**settings or {})
    return replace(stored, models={**stored.models, **(models or {})}, settings=changed)


def _location(module: Config, folder: Path) -> str:
    if not module.get("model_dir"):
        return str(module["model_name"])
    from_the_file = folder / module["model_dir"]
    # `paddleocr` starts from the working folder, and files that were written for it still load from there.
    is_elsewhere = not from_the_file.exists() and os.path.exists(module["model_dir"])
    return os.path.abspath(module["model_dir"] if is_elsewhere else from_the_file)
