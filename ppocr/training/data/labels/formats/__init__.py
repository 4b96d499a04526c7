"""The label formats. A new one is a module with a `FORMAT` (see adapter.py), and a line here."""

import importlib

# A file has the first format that recognises it.
_MODULES = (
    "labelme",
    "label_studio",
    "coco",
    "cvat",
    "alto",
    "page",
    "gt_txt",
    "icdar",
    "label_files",
)
FORMATS = tuple(importlib.import_module(f"{__name__}.{name}").FORMAT for name in _MODULES)
NAMES = ", ".join(each.name for each in reversed(FORMATS))
