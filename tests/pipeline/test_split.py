"""No photo is scored whose copy is trained on, and the parts keep their shares."""

from pathlib import Path

import pytest

from ppocr.pipeline.photos import read_photos
from ppocr.pipeline.split import split_photos
from ppocr.training.errors import Refusal
from tests.pipeline import folders
from tests.training.data.profile.pictures import EDITS, form, line, write

BOX = {"points": [[40, 55], [240, 55], [240, 90], [40, 90]]}


def crops(folder, named):
    """`named` has each file's name, text and seed."""
    folder.mkdir()
    for name, text, seed in named:
        write(folder / name, line(text, seed))
    (folder / "rec_gt.txt").write_text("".join(f"{name}\t{text}\n" for name, text, _ in named), encoding="utf-8")
    return read_photos([folder], {}).photos


def numbered(count):
    return [(f"{number}.png", str(1000 + number), number) for number in range(count)]


def part_of(parts):
    return {photo.digest: name for name, photos in parts.items() for photo in photos}


def test_a_copy_that_is_brighter_turned_or_trimmed_is_in_its_originals_part(tmp_path):
    listed = []
    for number, edit in enumerate(EDITS.values()):
        for name, pixels in (("original", form(number)), ("copy", edit(form(number)))):
            listed.append(
                (Path(write(tmp_path / f"{number}_{name}.jpg", pixels)), [{**BOX, "transcription": str(number)}])
            )
    photos = read_photos([folders.ppocrlabel(tmp_path / "photos", listed)], {}).photos
    split = split_photos(photos, [], 0, {}, "photos")
    parts = [*split.parts.values(), *split.halves]
    assert [(len(part), len({Path(photo.path).name[0] for photo in part})) for part in parts] == [
        (12, 6),
        (2, 1),
        (2, 1),
        (6, 3),
        (6, 3),
    ]


@pytest.mark.parametrize("pattern", ["form{}_crop_{}.png", "{}-{}.png"])
def test_crops_of_forms_that_share_a_heading_are_split_70_15_15(tmp_path, pattern):
    fields = [[("INVOICE", 0), *((f"{n}{k}", 3 * n + k) for k in range(3))] for n in range(40)]
    named = [(pattern.format(n, k), *field) for n, row in enumerate(fields) for k, field in enumerate(row)]
    photos = crops(tmp_path / "crops", named)
    for seed in range(3):
        assert [len(part) for part in split_photos(photos, [], seed, {}, "crops").parts.values()] == [112, 24, 24]


def test_new_photos_restore_the_shares_and_move_no_earlier_one(tmp_path):
    photos = crops(tmp_path / "crops", numbered(60))
    earlier = part_of(split_photos(photos[:20], [], 0, {}, "crops").parts)
    parts = split_photos(photos, [], 1, earlier, "crops").parts
    assert earlier.items() <= part_of(parts).items()
    assert [len(part) for part in parts.values()] == [42, 9, 9]


def test_validation_photos_that_an_earlier_round_trained_on_are_refused(tmp_path):
    photos = crops(tmp_path / "crops", numbered(20))
    val = crops(tmp_path / "val", numbered(1))
    with pytest.raises(Refusal, match="an earlier round used for training"):
        split_photos(photos, val, 0, {photos[0].digest: "train"}, "crops")
