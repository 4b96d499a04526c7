"""Pastes text from another image into a detection sample."""

from __future__ import annotations

import random

import cv2
import numpy as np

from ppocr.data import polygons
from ppocr.data.polygons import Window
from ppocr.data.sample import Sample
from ppocr.data.view import corners, fit_frame, move_points, rotation, translation

_MAX_PASTES = 30
_MAX_TRIES = 50


class CopyPaste:
    """Takes a share of the boxes of `ext_data[0]`, at least one, and pastes each at a random angle and place."""

    ext_data_num = 1

    def __init__(self, objects_paste_ratio: float = 0.2, limit_paste: bool = True) -> None:
        self.objects_paste_ratio = objects_paste_ratio
        self.limit_paste = limit_paste

    def __call__(self, data: Sample) -> Sample:
        image = data["image"].copy()
        polys = data["polys"]
        texts = list(data["texts"])
        for donor in data["ext_data"][:1]:
            donor_image = np.asarray(donor["image"])
            for index in self._pick(donor):
                pasted = self._paste(image, polygons.bounds(polys), donor_image, donor["polys"][index])
                if pasted is not None:
                    polys = polygons.stack([*polys, pasted])
                    texts.append(donor["texts"][index])
        ignored = np.zeros(len(polys), bool)
        ignored[: len(data["ignore_tags"])] = data["ignore_tags"]
        polys = polys.clip(0, image.shape[1::-1]).astype(np.float32)
        data.update(image=image, polys=polys, texts=texts, ignore_tags=ignored)
        return data

    def _pick(self, donor: Sample) -> list[int]:
        if donor["polys"].shape[1] != 4:
            return []
        readable = np.flatnonzero(~donor["ignore_tags"]).tolist()
        random.shuffle(readable)
        return readable[: min(max(int(self.objects_paste_ratio * len(donor["polys"])), 1), _MAX_PASTES)]

    def _paste(self, image: np.ndarray, taken: np.ndarray, donor: np.ndarray, quad: np.ndarray) -> np.ndarray | None:
        """Draws the text in `quad` on `image`. Returns its new box, or None if there is no room."""
        sides = polygons.side_lengths(quad)
        width = int(sides[0::2].max())
        height = int(sides[1::2].max())
        if not width or not height:
            return None
        if height >= 1.5 * width:  # Vertical text is laid on its side first.
            quad = np.roll(quad, -1, axis=0)
            width, height = height, width
        turn = rotation(np.random.randint(360), (width / 2, height / 2))
        _, span_x, span_y = fit_frame(turn, width, height)
        outline = move_points(corners(width, height), turn)
        low = outline.min(axis=0)
        place = self._find_room(image.shape[1] - span_x, image.shape[0] - span_y, outline.max(axis=0) - low, taken)
        if place is None:
            return None
        straighten = cv2.getPerspectiveTransform(quad, corners(width, height))
        patch = cv2.warpPerspective(
            donor, straighten, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
        )
        matrix = (translation(*(-low - 0.5)) @ turn @ translation(0.5, 0.5))[:2]
        turned, covered = (
            cv2.warpAffine(layer, matrix, (span_x, span_y), flags=cv2.INTER_NEAREST)
            for layer in (patch, np.ones((height, width), np.uint8))
        )
        region = np.s_[place[1] : place[1] + span_y, place[0] : place[0] + span_x]
        image[region] = cv2.copyTo(turned, covered, image[region].copy())
        return outline - low + place

    def _find_room(self, slack_x: int, slack_y: int, size: np.ndarray, taken: np.ndarray) -> tuple[int, int] | None:
        if slack_x < 0 or slack_y < 0:
            return None
        for _ in range(_MAX_TRIES):
            place = random.randint(0, slack_x), random.randint(0, slack_y)
            if not self.limit_paste or not Window(*place, *size).touches(taken).any():
                return place
        return None
