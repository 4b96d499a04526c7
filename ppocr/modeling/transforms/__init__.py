"""Networks that reshape the image before the backbone sees it, by name."""

from ppocr.modeling.transforms.rectifier import Rectifier

TRANSFORMS = {"STN_ON": Rectifier}
