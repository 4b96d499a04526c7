"""Runs a trained model on images, and writes PaddleOCR's result files."""

from __future__ import annotations

import itertools
import json
import logging
import os
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ppocr.inference.recipe_predictor import RecipePredictor
from ppocr.training.compat.families import model_type
from ppocr.training.config import Config
from ppocr.training.data.loading import images
from ppocr.training.errors import Explained, Refusal, describe
from ppocr.training.options import Options
from ppocr.training.runtime import device, files
from ppocr.training.trained import load_trained

from .image_list import list_images
from .options import InferOptions

logger = logging.getLogger("ppocr")

BOX_COLOR = (255, 255, 0)  # cyan, in OpenCV's order
_DRAWN_AS_THEY_CAME = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff")


def run(config: Config, options: Options, task: str) -> None:
    if model_type(config) != task:
        raise Refusal(f"This config's model_type is {model_type(config)}, and this command is for {task} models.")
    given = InferOptions.read(config["Global"])
    paths = list_images(given.infer_img, given.infer_list)
    target = _result_file(given, task, paths)
    predictor = RecipePredictor(load_trained(config, options), options.runtime.fast_paths)
    predicted = _Results(predictor, _Drawings(target.parent, paths))
    failed = 0
    try:
        with files.atomic(target) as results:
            for path in paths:
                logger.info("infer_img: %s", path)
                try:
                    results.write(f"{path}\t{predicted.result_for(path)}\n".encode("utf-8", "surrogateescape"))
                except images.ImageError as error:
                    logger.warning("%s is left out: %s", path, error)
                    failed += 1
            if failed == len(paths):
                raise Refusal(f"No image could be used, of {len(paths):,}. The warnings above say why.")
    except OSError as error:
        if error.errno is None:  # Paddle's own errors
            raise
        raise Refusal(f"Global.save_res_path: cannot write {error.filename or target} ({error.strerror}).") from error
    if failed:
        raise Explained(f"{failed:,} of {len(paths):,} images were left out (see above). The others are in {target}")
    logger.info("The results are in %s", target)
    logger.info("success!")


def _result_file(given: InferOptions, task: str, paths: list[str]) -> Path:
    target = Path(given.save_res_path or f"output/{task}/predicts_{task}.txt")
    if target.is_dir():
        raise Refusal(f"Global.save_res_path: {target} is a folder. Name a file, such as {target / 'predicts.txt'}")
    inputs = filter(None, (given.infer_img, given.infer_list, *paths))
    if target.exists() and any(os.path.exists(path) and target.samefile(path) for path in inputs):
        raise Refusal(f"Global.save_res_path: {target} is one of the inputs. Name another file.")
    return target


class _Drawings:
    """Saves each image with its boxes under its own name, but never over an input or an earlier drawing."""

    def __init__(self, parent: Path, inputs: list[str]) -> None:
        self._parent = parent
        self._taken = {os.path.realpath(path).lower() for path in inputs}

    def save(self, subfolder: str, source: Path, pixels: np.ndarray, boxes: list[Any]) -> None:
        suffix = source.suffix if source.suffix.lower() in _DRAWN_AS_THEY_CAME else ".png"
        endings = itertools.chain([""], (f"_{number}" for number in itertools.count(2)))
        paths = (self._parent / subfolder / f"{source.stem}{ending}{suffix}" for ending in endings)
        path = next(path for path in paths if os.path.realpath(path).lower() not in self._taken)
        self._taken.add(os.path.realpath(path).lower())
        drawn = cv2.polylines(pixels.copy(), [np.asarray(box, np.int32) for box in boxes], True, BOX_COLOR, 2)
        with files.atomic(path) as file:
            file.write(cv2.imencode(suffix.lower(), drawn)[1].tobytes())
        logger.info("The detected Image saved in %s", path)


class _Results:
    def __init__(self, predictor: RecipePredictor, drawings: _Drawings) -> None:
        self._predictor = predictor
        self._task = predictor.preprocessing.task
        self._ignores_orientation = bool(predictor.preprocessing.steps["DecodeImage"].get("ignore_orientation"))
        self._drawings = drawings

    def result_for(self, path: str) -> str:
        """What follows the path in the result file."""
        if any(mark in path for mark in "\t\r\n"):
            raise images.ImageError("the result file cannot hold a name with a tab or a line break")
        pixels = images.decode(path, self._ignores_orientation)
        result = self._predict(pixels)
        return self._boxes(result, Path(path), pixels) if self._task == "det" else self._text(result)

    def _predict(self, pixels: np.ndarray) -> Any:
        try:
            return self._predictor.predict(pixels)
        except Exception as error:
            if not device.is_out_of_memory(error):
                raise
            problem = describe(error)
        device.release_memory()
        raise images.ImageError(f"it does not fit in memory at the size that the config gives it. {problem}")

    def _text(self, result: Any) -> str:
        if isinstance(result, dict):
            named = {name: {"label": text, "score": float(score)} for name, ((text, score),) in result.items()}
            line = json.dumps(named, ensure_ascii=False)
        else:
            text = result[0][0]
            score = float(result[0][1])
            line = f"{text}\t{score}"
        logger.info("\t result: %s", (text, score) if self._task == "cls" else line)
        return line

    def _boxes(self, result: Any, path: Path, pixels: np.ndarray) -> str:
        """Draws every member's boxes, and returns the first one's."""
        by_folder = {f"det_results_{name}": result[name] for name in result} if isinstance(result, dict) else {}
        by_folder = by_folder or {"det_results": result}
        for subfolder, (found,) in by_folder.items():
            self._drawings.save(subfolder, path, pixels, list(found["points"]))
        boxes = next(iter(by_folder.values()))[0]["points"]
        return json.dumps([{"transcription": "", "points": np.asarray(box).tolist()} for box in boxes])
