"""What training and the dry run say of an evaluation image that has an edited copy in training."""

import json

import pytest

from tests import in_process
from tests.training.data.profile.pictures import EDITS, form, line, write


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
