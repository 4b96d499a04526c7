"""The label formats. A new one is a module with a `FORMAT`, and a line here."""

from . import alto, coco, cvat, gt_txt, icdar, label_files, label_studio, labelme, page

# A file has the first format that recognises it.
FORMATS = (
    labelme.FORMAT,
    label_studio.FORMAT,
    coco.FORMAT,
    cvat.FORMAT,
    alto.FORMAT,
    page.FORMAT,
    gt_txt.FORMAT,
    icdar.FORMAT,
    label_files.FORMAT,
)
NAMES = ", ".join(each.name for each in reversed(FORMATS))
