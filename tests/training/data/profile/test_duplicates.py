"""Copies are found whatever was done to them, and images that are only alike stay apart."""

import cv2
import numpy as np
import pytest

from ppocr.training.data.profile import alignment, duplicates
from ppocr.training.data.profile.duplicates import Image, find_copies, find_groups
from tests.harness import SAMPLES
from tests.training.data.profile.pictures import EDITS, form, line, write


def sample_photo(number):
    path = sorted((SAMPLES / "det").rglob("*.jpg"))[number + number // 7]  # every eighth page is blank
    return cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)


@pytest.mark.parametrize(
    "draw, text",
    [(sample_photo, None), (form, None), (lambda seed: line("TOTAL", seed), "TOTAL")],
    ids=["photos", "forms of one layout", "crops of one text"],
)
def test_each_edited_copy_is_found_and_nothing_else(tmp_path, draw, text):
    originals = [draw(seed) for seed in range(12)]
    edited = [edit(pixels) for edit, pixels in zip(EDITS.values(), originals)]
    paths = [write(tmp_path / f"{n}.jpg", pixels) for n, pixels in enumerate(originals + edited)]
    # Only its number tells a form from the others. Photos need no labels.
    listed = [Image(path, text, box_texts=[str(n % 12)] * (draw is form)) for n, path in enumerate(paths)]
    assert find_copies(listed) == [*range(12), *range(len(EDITS))]


def test_unreadable_and_blank_images_match_only_their_own_bytes(tmp_path):
    (tmp_path / "text.jpg").write_text("no image", encoding="utf-8")
    flat = [write(tmp_path / f"{n}.png", np.full((3, 90), level, np.uint8)) for n, level in enumerate((0, 255, 0))]
    paths = [*flat, str(tmp_path / "text.jpg"), str(tmp_path / "absent.jpg")]
    for text in (None, "A"):
        assert find_copies([Image(path, text) for path in paths]) == [0, 1, 0, 3, 4]


def test_a_crowd_of_one_text_costs_few_comparisons_and_hides_no_copy(tmp_path, monkeypatch):
    crops = [line("PASS", seed) for seed in range(400)]
    crops += [EDITS[name](crops[n]) for n, name in enumerate(["brighter", "upside down", "larger"])]
    listed = [Image(write(tmp_path / f"{n}.png", pixels), "PASS") for n, pixels in enumerate(crops)]
    compared = []
    compare = alignment.are_same_line
    monkeypatch.setattr(alignment, "are_same_line", lambda *pair: compared.append(1) or compare(*pair))
    monkeypatch.setattr(duplicates, "SEARCHED_CROPS", 100)
    assert find_copies(listed) == [*range(400), 0, 1, 2]
    assert len(compared) < 2 * len(crops)


def test_crops_are_grouped_by_photo_and_a_shared_heading_joins_no_two(tmp_path):
    def crops_of(name, number, edit=lambda pixels: pixels):
        drawn = {"INVOICE": 0, "DATE": 0, "TOTAL": 0, str(1000 + number): number}
        paths = [tmp_path / f"{name}_crop_{n}.png" for n in range(4)]
        return [Image(write(path, edit(line(*item))), item[0]) for path, item in zip(paths, drawn.items())]

    listed = [crop for number in range(6) for crop in crops_of(f"form{number}", number)]
    listed += crops_of("copy", 2, EDITS["brighter"])
    assert find_groups(listed) == [4 * number for number in (*range(6), 2) for _ in range(4)]
