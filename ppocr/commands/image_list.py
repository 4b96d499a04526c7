"""The images that `Global.infer_img` and `Global.infer_list` name."""

from __future__ import annotations

import os
from pathlib import Path

from ppocr.training.data.labels.image_paths import looks_like_image
from ppocr.training.data.labels.text_files import open_text
from ppocr.training.errors import Refusal


def list_images(place: str | None, listing: str | None) -> list[str]:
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
