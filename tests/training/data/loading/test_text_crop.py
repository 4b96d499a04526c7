"""CropAroundText moves the boxes with the pixels."""

import random

import cv2
import numpy as np

from ppocr.training.data.loading.text_crop import CropAroundText


def test_the_boxes_lie_on_their_text_at_the_size_asked_for():
    assert sum(map(checked_crop_has_text, range(30))) > 24


def checked_crop_has_text(seed):
    random.seed(seed)
    zoom = random.choice([0.25, 1, 2])
    width, height = (int(random.randint(90, 600) / zoom) for _ in "xy")
    size = np.array([60, 24]) / zoom
    left, top = random.uniform(0, width - size[0]), random.uniform(0, height - size[1])
    box = np.float32([[0, 0], [1, 0], [1, 1], [0, 1]]) * size + (left, top)
    image = cv2.fillPoly(np.zeros((height, width, 3), np.uint8), [box.round().astype(np.int32)], (255, 255, 255))
    sample = {"image": image, "polys": box[None], "texts": ["a"], "ignore_tags": np.zeros(1, bool)}

    crop = CropAroundText([160, 96], [zoom, zoom])(sample)
    assert crop["image"].shape == (96, 160, 3)
    ink, drawn = crop["image"][..., 0] > 128, np.zeros((96, 160), np.uint8)
    for poly in crop["polys"]:
        cv2.fillPoly(drawn, [poly.round().astype(np.int32)], 1)
    assert np.count_nonzero(ink != drawn) < 250 and ink.sum() < 1.2 * 60 * 24
    assert all(min(cv2.minAreaRect(poly)[1]) > 16 for poly in crop["polys"][~crop["ignore_tags"]])
    return not crop["ignore_tags"].all()


def test_a_photo_with_no_text():
    sample = {"image": np.zeros((9, 9, 3), np.uint8), "polys": np.zeros((0, 4, 2)), "texts": [], "ignore_tags": []}
    assert CropAroundText([64, 32])(sample)["polys"].shape == (0, 4, 2)
