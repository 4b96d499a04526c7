"""Recognises files that are given as label files and are something else."""

from __future__ import annotations

import contextlib
import re

CUT_CROPS = (
    "Such a file lists the boxes in whole photos, and this recipe reads crops of one line of text each. "
    "To cut the crops, open the folder in PPOCRLabel and choose File > Export Recognition Results, which writes "
    "crop_img/ and rec_gt.txt. Give that rec_gt.txt as the label file."
)
NEEDS_BOXES = (
    "These are a recognition or classification file's labels, and a detector needs boxes: PPOCRLabel writes them to "
    "Label.txt."
)
_BOX_LIST = re.compile(r"""[\s"]*\[\s*\{.*["']points["']""", re.DOTALL)
# By how a file begins.
_FORMATS = {
    r"(-?[\d.]+, ?){8}": "ICDAR's boxes for a single image",
    r"\d+( [\d.]+){4,}\r?\n": "YOLO's boxes for a single image",
    r"\{|\[\s*\{": "JSON, as COCO, LabelMe and table data sets have",
    r"<\??\w": "XML or HTML",
    r"(.\r?\n){5}": "a character dictionary, which belongs in Global.character_dict_path",
}


def is_box_list(label: str) -> bool:
    return "points" in label and _BOX_LIST.match(label) is not None


def what_it_is(path: str) -> str:
    """A sentence with a space after it, or nothing if the file is not of a known other kind."""
    with contextlib.suppress(OSError), open(path, encoding="utf-8-sig", errors="replace") as file:
        start = file.read(1000)
        for pattern, content in _FORMATS.items():
            if re.match(pattern, start):
                return f"{path} is not a label file of PaddleOCR's: it looks like {content}. "
    return ""
