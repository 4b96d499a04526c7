"""A published model learns a script that it lacks, and still reads the one that looks like it."""

import os
import random
import re

import cv2
import numpy as np
import pytest

from ppocr.training.fine_tuning import fonts
from tests.commands.support import script
from tests.harness import ROOT, load

PUBLISHED = os.environ.get("PPOCR_PUBLISHED_MODELS")
RUSSIAN = "сор роса море хор мост река дом вода город улица рука стол окно мир свет день ночь утро сорока характер"
ENGLISH = "copy cope apex pace open exit coop carry hope space type export poem year more every"


def write_lines(folder, name, words, count):
    generator = random.Random(name)
    rows = []
    for number in range(count):
        text = " ".join(generator.choices(words.split(), k=1 + number % 2))
        (width, _), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_COMPLEX, 1, 2)
        image = np.full((40, width + 12, 3), generator.randint(200, 255), np.uint8)
        cv2.putText(image, text, (6, 28), cv2.FONT_HERSHEY_COMPLEX, 1, (0, 0, 0), 2, cv2.LINE_AA)
        cv2.imwrite(str(folder / f"{name}{number}.png"), image)
        rows.append(f"{name}{number}.png\t{text}\n")
    (folder / f"{name}.txt").write_text("".join(rows), encoding="utf-8")
    return folder / f"{name}.txt"


@pytest.mark.skipif(not PUBLISHED, reason="PPOCR_PUBLISHED_MODELS names no folder of published models")
def test_cyrillic_is_learnt_and_latin_is_kept_on_a_machine_with_no_fonts(trainer, monkeypatch):
    monkeypatch.setattr(fonts, "installed", tuple)
    folder = trainer.scratch
    given = [f"Global.pretrained_model={PUBLISHED}/v6_small_rec.onnx", "Global.fine_tune=true", "Global.use_gpu=false"]
    given += ["Global.line_views=1", "Global.replay_lines=120", "Global.epoch_num=12"]  # to save time
    for mode, count in (("Train", 64), ("Eval", 20)):
        given += [f"{mode}.dataset.label_file_list={write_lines(folder, mode, RUSSIAN, count)}"]
        given += [f"{mode}.dataset.data_dir={folder}", f"{mode}.loader.num_workers=0"]
    result = trainer.call(ROOT / "configs/rec/PP-OCRv6/PP-OCRv6_small_rec.yml", *given).ok()
    before, after = result.records("eval")
    assert before["acc"] == 0 and after["acc"] > 0.85
    start = load(result.folder / "latest.pdema")["start_state"]["head.ctc_head.fc.weight"]
    assert np.array_equal(result.weights()["head.ctc_head.fc.weight"][:, :60], start[:, :60])  # the blank and ASCII

    english = f"Eval.dataset.label_file_list={write_lines(folder, 'english', ENGLISH, 30)}"
    weights = f"Global.checkpoints={result.folder}/best_accuracy"
    output = script("eval", "-c", result.folder / "config.yml", "-o", weights, english, cwd=folder).ok().output
    assert float(re.search(r"\bacc:([\d.]+)", output)[1]) > 0.9
