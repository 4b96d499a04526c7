"""Says what a file is, when it is given as labels and is in no format that is read."""

from __future__ import annotations

import os
import re

# PPOCRLabel's other files, which have the form of a label file.
_NEVER_LABELS = {
    "cache.cach": "PPOCRLabel's drafts, which nobody has checked. Check them there, choose File > Export Label, and "
    "give Label.txt",
    "filestate.txt": "PPOCRLabel's list of the photos that are checked. The labels are in Label.txt and rec_gt.txt",
}
# By how a file begins.
_CONTENTS = {
    "PK\x03\x04|.{1,4}\x11.{0,3}\x1a": "a workbook or an archive. Unpack it, or save it as CSV",
    "%PDF": "a PDF",
    r"\s*\d+( +[\d.e-]+){4,}\s*(\n|$)": "YOLO's boxes, which have no texts",
    r"(\S+( \d+){5}\n){2}": "Tesseract's boxes of single characters",
    r"\s*x: *\[\[": "Total-Text's outlines",
    r"\s*\{.*\}\s*\n\s*\{": "JSON Lines",
    r'(?s)\s*\[\s*\{.*"annotator"': "Label Studio's JSON-MIN, which does not tie texts to boxes. Export as JSON",
    r"(?s)\s*(\{|\[\s*[{\[]).*": "JSON",
    r"(?s)\s*(<.*)?<annotation[\s>]": "Pascal VOC's XML, which has no texts",
    r"(?s)\s*<.*ocr_page": "hOCR",
    r"\s*<[?!\w]": "XML or HTML",
    r"(.\n){5}": "a character dictionary, which belongs in Global.character_dict_path",
    r"(#.*\n)*Global:": "a config",
}


def never_labels(path: str) -> str | None:
    """What the file is, if its name shows that it must not be trained on."""
    return _NEVER_LABELS.get(os.path.basename(path).lower())


def known_content(start: str) -> str | None:
    """What a file that starts like this holds, if that is known."""
    content = next((content for pattern, content in _CONTENTS.items() if re.match(pattern, start[:4096])), None)
    if content and content.endswith(("JSON", "JSON Lines")) and "Studio" not in content:
        keys = list(dict.fromkeys(re.findall(r'"([^"]{1,30})"\s*:', start)))[:6]
        return f"{content} with the keys {', '.join(keys)}" if keys else content
    return content


def what_it_is(path: str, start: str) -> str:
    """A phrase to follow the file's name and "is"."""
    first_line = start.strip().partition("\n")[0][:60]
    return never_labels(path) or known_content(start) or (f"text that begins {first_line!r}" if first_line else "empty")
