"""The profile of some labels, and what training and the dry run say of copies between Train and Eval."""

import json

import pytest

from ppocr.training.data.labels.reading import read_labels
from ppocr.training.data.labels.settings import LabelSettings
from ppocr.training.data.profile.duplicates import find_groups
from ppocr.training.data.profile.profile import DataProfile, as_image
from tests import in_process
from tests.training.data.profile.pictures import EDITS, form, line, write
from tests.training.shallow import shallow_trainer

trainer = shallow_trainer()


def label_of(kind, number, shift=0):
    text = str(1000 + number)
    points = [[40 + shift, 235], [200, 235], [200, 270], [40 + shift, 270]]
    return text if kind == "rec" else json.dumps([{"transcription": text, "points": points}])


@pytest.mark.parametrize("kind", ["rec", "det"])
def test_edited_copies_in_eval_are_named_by_training_and_by_the_dry_run(trainer, kind):
    def draw(number, seed):
        return line(label_of(kind, number), seed) if kind == "rec" else form(seed)

    edits = [EDITS[name] for name in ("brighter", "upside down", "trimmed")]
    train = [draw(number, number) for number in range(4)]
    val = [*(edit(pixels) for edit, pixels in zip(edits, train)), draw(3, 9)]  # the last has only its text in common
    config = trainer.recipe(kind, batch=2)
    for name, images, shift in (("train", train, 0), ("val", val, 2)):
        paths = [write(trainer.scratch / f"{name}{number}.jpg", pixels) for number, pixels in enumerate(images)]
        rows = [f"{path}\t{label_of(kind, number, shift)}\n" for number, path in enumerate(paths)]
        config.with_name(f"{name}.txt").write_text("".join(rows), encoding="utf-8")
    output = in_process.check(config).ok().output
    assert "3 of 4 evaluation images checked are in the training data too" in output
    assert "3 images that are in the training data too: val.txt:1 (same image as train.txt:1" in output


def test_crops_are_measured_and_grouped_by_photo_and_by_copy(tmp_path):
    crops = {
        "a_crop_0.png": ("12", line("12", 0)),
        "b_crop_0.png": ("34567", line("34567", 1)),
        "a_crop_1.png": ("890", line("890", 2)),
        "copy.png": ("34567", EDITS["brighter"](line("34567", 1))),
        "other.png": ("34567", line("34567", 3)),
    }
    rows = [f"{write(tmp_path / name, pixels)}\t{text}\n" for name, (text, pixels) in crops.items()]
    (tmp_path / "labels.txt").write_text("".join(rows), encoding="utf-8")
    profile = DataProfile(read_labels([str(tmp_path / "labels.txt")], LabelSettings()))
    assert find_groups(list(map(as_image, profile.labels))) == [0, 1, 0, 1, 4]
    assert [each.size for each in profile.measured.values()] == [pixels.shape[::-1] for _, pixels in crops.values()]
