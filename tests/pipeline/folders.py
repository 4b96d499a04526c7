"""The sample pages, laid out as each labelling tool leaves them."""

import hashlib
import json
import random
import runpy
import shutil

import cv2
import numpy as np

from tests.commands.support import rows_in
from tests.harness import SAMPLES

WORDS = ["4A67", "K90X", "7H23", "52KA"]


def pages(count):
    """Each page's file and boxes."""
    rows = [row for name in ("train.txt", "val.txt") for row in rows_in(SAMPLES / "det" / name)]
    return [(SAMPLES / "det" / name, json.loads(label)) for name, label in rows[:count]]


def half_upside_down(folder, listed):
    """Two pages to a photo, the lower one upside down, so that any split has both kinds of text."""
    folder.mkdir()
    photos = []
    for (path, boxes), (other, other_boxes) in zip(listed[::2], listed[1::2]):
        upper, lower = (cv2.imdecode(np.fromfile(each, np.uint8), cv2.IMREAD_COLOR) for each in (path, other))
        pixels = np.vstack([upper, lower[::-1, ::-1]])
        (folder / path.name).write_bytes(cv2.imencode(path.suffix, pixels)[1].tobytes())
        corner = np.array(pixels.shape[1::-1]) - 1
        turned = [{**box, "points": (corner - box["points"]).tolist()} for box in other_boxes]
        photos.append((folder / path.name, boxes + turned))
    return photos


def copy_photos(folder, listed):
    folder.mkdir(parents=True, exist_ok=True)
    for path, _ in listed:
        shutil.copy(path, folder)


def ppocrlabel(folder, listed, top=None, encoding="utf-8"):
    copy_photos(folder, listed)
    lines = [f"{top or folder.name}/{path.name}\t{json.dumps(boxes, ensure_ascii=False)}\n" for path, boxes in listed]
    (folder / "Label.txt").write_bytes("".join(lines).encode(encoding))
    (folder / "fileState.txt").write_text("".join(f"{path}\t1\n" for path, _ in listed), encoding="utf-8")
    return folder


def label_file(folder, listed):
    copy_photos(folder / "images", listed)
    lines = [f"images\\{path.name}\t{json.dumps(boxes)}\r\n" for path, boxes in listed]
    (folder / "mine.txt").write_bytes("".join(lines).encode("utf-16"))
    return folder


def labelme(folder, listed, shape=lambda text: {"label": text, "description": ""}):
    copy_photos(folder, listed)
    for path, boxes in listed:
        shapes = [{**shape(box["transcription"]), "points": box["points"], "shape_type": "polygon"} for box in boxes]
        content = {"version": "5.4.1", "shapes": shapes, "imagePath": f"..\\elsewhere\\{path.name}", "imageData": None}
        (folder / f"{path.stem}.json").write_text(json.dumps(content, indent=2), encoding="utf-8")
    return folder


def anylabeling(folder, listed):
    return labelme(folder, listed, lambda text: {"label": "text", "description": text, "difficult": False})


def icdar(folder, listed):
    copy_photos(folder / "images", listed)
    (folder / "gt").mkdir()
    for path, boxes in listed:
        lines = [",".join([*(str(n) for point in box["points"] for n in point), box["transcription"]]) for box in boxes]
        (folder / "gt" / f"gt_{path.stem}.txt").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    return folder


def crops(folder, count):
    """Two crops to a photo, under PPOCRLabel's names."""
    (folder / "crop_img").mkdir(parents=True)
    lines = []
    for number, (name, text) in enumerate(rows_in(SAMPLES / "rec" / "train.txt")[:count]):
        shutil.copy(SAMPLES / "rec" / name, folder / f"crop_img/photo{number // 2}_crop_{number % 2}.jpg")
        lines.append(f"crop_img/photo{number // 2}_crop_{number % 2}.jpg\t{text}\n")
    (folder / "rec_gt.txt").write_text("".join(lines), encoding="utf-8")
    return folder


def contents(folder):
    return {path: path.is_file() and hashlib.md5(path.read_bytes()).digest() for path in folder.rglob("*")}


def pages_of(folder, count, respelling=None):
    """New pages with two of a few words each. Their labels go through `respelling`, a table for `str.translate`."""
    draw_page = runpy.run_path(str(SAMPLES / "generate.py"))["draw_page"]
    folder.mkdir(exist_ok=True)
    listed = []
    for number in range(count):
        generator = random.Random(number)
        pixels, boxes = draw_page(generator, generator.sample(WORDS, 2))
        for box in boxes:
            box["transcription"] = box["transcription"].translate(respelling or {})
        (folder / f"{number:02}.png").write_bytes(cv2.imencode(".png", pixels)[1].tobytes())
        listed.append((folder / f"{number:02}.png", boxes))
    return listed
