"""Runs a trained model on images, and writes PaddleOCR's result files."""

from __future__ import annotations

import itertools
import json
import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ppocr.inference.recipe_predictor import RecipePredictor
from ppocr.training.compat.families import model_type
from ppocr.training.config import Config
from ppocr.training.data.labels.image_paths import looks_like_image
from ppocr.training.data.labels.text_files import open_text
from ppocr.training.data.loading import images
from ppocr.training.errors import Explained, Refusal, describe
from ppocr.training.option_kinds import PATH, OptionGroup, option
from ppocr.training.options import Options
from ppocr.training.runtime import device, files
from ppocr.training.trained import load_trained

logger = logging.getLogger("ppocr")

BOX_COLOR = (255, 255, 0)  # cyan, in OpenCV's order
_DRAWN_AS_THEY_CAME = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff")


@dataclass(frozen=True)
class InferOptions(OptionGroup):
    infer_img: str | None = option(PATH)
    infer_list: str | None = option(PATH)
    save_res_path: str | None = option(PATH)


def run(config: Config, options: Options, task: str) -> None:
    if model_type(config) != task:
        raise Refusal(f"This config's model_type is {model_type(config)}, and this command is for {task} models.")
    given = InferOptions.read(config["Global"])
    paths = _list_images(given.infer_img, given.infer_list)
    target = _result_file(given, task, paths)
    predictor = RecipePredictor(load_trained(config, options), options.runtime.fast_paths)
    drawings = _Drawings(target.parent, paths)
    failed = 0
    try:
        with files.atomic(target) as results:
            for path in paths:
                logger.info("infer_img: %s", path)
                try:
                    result = _result_for(path, predictor, drawings)
                    results.write(f"{path}\t{result}\n".encode("utf-8", "surrogateescape"))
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


def _list_images(place: str | None, listing: str | None) -> list[str]:
    if place is None or not os.path.exists(place):
        problem = f": there is no {place} (looking from {Path.cwd()})" if place else " is not set"
        raise Refusal(f"Global.infer_img{problem}. Add -o Global.infer_img=PATH, with an image or a folder of them.")
    if listing:
        found = _listed(listing, place)
    elif os.path.isdir(place):
        paths = (os.path.join(place, name) for name in sorted(os.listdir(place)) if not name.startswith("._"))
        found = [path for path in paths if looks_like_image(path) and os.path.isfile(path)]
    else:
        found = _listed(place, "") if place.lower().endswith(".txt") else [place]
    if not found:
        raise Refusal(f"There are no images in {listing or place}. Folders inside a folder are not searched.")
    return found


def _listed(path: str, folder: str) -> list[str]:
    """The first column of each line, so that a label file serves as a list too."""
    if not os.path.isfile(path):
        raise Refusal(f"Global.infer_list: there is no file {path} (looking from {Path.cwd()}).")
    lines = (line for _, line in open_text(path).lines() if line.strip())
    return [os.path.join(folder, line.partition("\t")[0].strip()) for line in lines]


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


def _result_for(path: str, predictor: RecipePredictor, drawings: _Drawings) -> str:
    """What follows the path in the result file."""
    if any(mark in path for mark in "\t\r\n"):
        raise images.ImageError("the result file cannot hold a name with a tab or a line break")
    preprocessing = predictor.preprocessing
    pixels = images.decode(path, bool(preprocessing.steps["DecodeImage"].get("ignore_orientation")))
    result = _predict(predictor, pixels)
    if preprocessing.task != "det":
        return _text(result, preprocessing.task)
    # Every member of a distillation model has its boxes drawn, and the first one's are listed.
    by_member = {f"_{name}": each for name, each in result.items()} if isinstance(result, dict) else {"": result}
    for ending, (found,) in by_member.items():
        drawings.save(f"det_results{ending}", Path(path), pixels, list(found["points"]))
    boxes = next(iter(by_member.values()))[0]["points"]
    return json.dumps([{"transcription": "", "points": np.asarray(box).tolist()} for box in boxes])


def _predict(predictor: RecipePredictor, pixels: np.ndarray) -> Any:
    try:
        return predictor.predict(pixels)
    except Exception as error:
        if not device.is_out_of_memory(error):
            raise
        problem = describe(error)
    device.release_memory()
    raise images.ImageError(f"it does not fit in memory at the size that the config gives it. {problem}")


def _text(result: Any, task: str) -> str:
    if isinstance(result, dict):
        named = {name: {"label": text, "score": float(score)} for name, ((text, score),) in result.items()}
        line = json.dumps(named, ensure_ascii=False)
    else:
        ((text, score),) = result
        line = f"{text}\t{float(score)}"
    logger.info("\t result: %s", (text, float(score)) if task == "cls" else line)
    return line
