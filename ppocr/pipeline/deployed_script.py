"""Prints the texts in photos: python read.py PHOTO [PHOTO ...]

`ppocr-finetune` puts this file beside the models. It needs only `paddleocr`, with ONNX Runtime or Paddle 3.
"""

from __future__ import annotations

import importlib.util
import os
import runpy
import sys
from typing import Any

import numpy as np
from PIL import Image, ImageOps

HERE = os.path.dirname(os.path.abspath(__file__))


def load(**options: Any) -> Any:
    """The options are those of `PaddleOCR`."""
    os.environ.setdefault("PADDLE_PDX_DISABLE_MODEL_SOURCE_CHECK", "True")
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or ONNX Runtime reports each session to Microsoft
    from paddleocr import PaddleOCR

    if importlib.util.find_spec("paddle") is None:
        options.setdefault("engine", "onnxruntime")
    # The file's paths are relative. That also lets Paddle on Windows load from a folder whose path is not ASCII.
    before = os.getcwd()
    os.chdir(HERE)
    try:
        return PaddleOCR(paddlex_config="pipeline.yaml", **options)
    finally:
        os.chdir(before)


def read(ocr: Any, photo: Any) -> list[tuple[str, float, list[list[int]]]]:
    """Each text in a file, with its confidence and its corners."""
    to_logical = runpy.run_path(os.path.join(HERE, "bidi_order.py"))["to_logical"]
    (page,) = ocr.predict(decode(photo))
    found = zip(page["rec_texts"], page["rec_scores"], page["rec_polys"])
    return [(to_logical(text), float(score), np.asarray(corners).tolist()) for text, score, corners in found]


def decode(photo: Any) -> np.ndarray:
    """BGR pixels as a viewer shows them. `paddleocr` itself drops transparency, and some formats' rotation."""
    with Image.open(photo) as opened:
        image = ImageOps.exif_transpose(opened) or opened
        if image.mode.startswith(("I", "F")):
            values = np.nan_to_num(np.asarray(image))
            values = values >> 8 if image.mode != "F" else np.rint(values * 255) if values.max() <= 1 else values
            image = Image.fromarray(values.clip(0, 255).astype(np.uint8))
        if image.mode in ("RGBA", "LA", "PA") or "transparency" in image.info:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return np.ascontiguousarray(np.asarray(image.convert("RGB"))[:, :, ::-1])


def main(photos: list[str]) -> int:
    if not photos:
        sys.exit(__doc__.splitlines()[0])
    if not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    ocr = load()
    failed = False
    for photo in photos:
        try:
            for text, _, _ in read(ocr, photo):
                print(f"{photo}\t{text}" if len(photos) > 1 else text)
        except OSError as error:
            print(f"{photo} cannot be read: {error}", file=sys.stderr)
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
