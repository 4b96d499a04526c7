"""The direction classifier. test_deploy.py runs a whole job that needs one, and its result in paddleocr."""

import json

import cv2
import numpy as np
import pytest

from ppocr.inference import crops
from ppocr.inference.predictors import Recogniser
from ppocr.pipeline import analysis, reading
from ppocr.pipeline.models import identify
from ppocr.pipeline.photos import read_photos
from ppocr.pipeline.pipeline_file import Pipeline
from ppocr.pipeline.split import Split
from ppocr.pipeline.stages import direction
from ppocr.pipeline.stages.stage import Job
from ppocr.pipeline.steps import Steps
from tests.commands.support import rows_in, untrained
from tests.harness import SAMPLES

LINES = [
    (cv2.imdecode(np.fromfile(SAMPLES / "rec" / name, np.uint8), cv2.IMREAD_COLOR), text)
    for name, text in rows_in(SAMPLES / "rec/train.txt")[:40]
]


@pytest.fixture
def reads_upright_lines(monkeypatch):
    """Training a recogniser that reads well takes minutes. Only its backbone is real here."""
    texts = {line[2:-2, 2:-2].tobytes(): text for line, text in LINES}
    monkeypatch.setattr(Recogniser, "_read_line", lambda self, line, _: (texts.get(line[2:-2, 2:-2].tobytes(), "?"), 1))


def photos_of_lines(folder, upside_down):
    """A photo of each line. The first ones are upside down."""
    folder.mkdir()
    labels = []
    for number, (line, text) in enumerate(LINES):
        height, width = line.shape[:2]
        shown = crops.turned(line) if number < upside_down else line
        (folder / f"{number}.png").write_bytes(cv2.imencode(".png", shown)[1].tobytes())
        box = {"transcription": text, "points": [[0, 0], [width, 0], [width, height], [0, height]]}
        labels.append(f"{folder.name}/{number}.png\t{json.dumps([box])}\n")
    (folder / "Label.txt").write_text("".join(labels), encoding="utf-8")
    return read_photos([folder], {}).photos


def classifier_for(train, tune, rec, out):
    job = Job(out, Split(train, tune, tune), {"rec": identify("rec", str(rec.prefix))}, {}, Steps())
    job.steps.done["direction"] = {"result": direction.run(job)}
    return direction.classifier_of(job)


def blamed(models, photos, tmp_path):
    reader = reading.OpenModels(tmp_path, are_crops=True).reader(Pipeline(models))
    return [error.model for error in analysis.blame(reading.judge(reader, photos), reader)]


def test_only_upside_down_lines_get_a_classifier(rec, reads_upright_lines, tmp_path, monkeypatch):
    monkeypatch.setattr(direction, "WEIGHT_DECAY", 0.1)  # this backbone is hardly trained
    photos = photos_of_lines(tmp_path / "mixed", upside_down=20)
    models = {"rec": identify("rec", str(rec.prefix))}
    assert blamed(models, photos, tmp_path) == ["Direction"] * 20
    assert len(blamed({**models, "cls": classifier_for(photos, photos, rec, tmp_path)}, photos, tmp_path)) < 8

    upright = photos_of_lines(tmp_path / "upright", upside_down=0)
    assert classifier_for(upright, upright, rec, tmp_path) is None


def test_a_classifier_that_costs_texts_of_the_tuning_photos_is_dropped(rec, reads_upright_lines, tmp_path, monkeypatch):
    train, tune = (photos_of_lines(tmp_path / name, count) for name, count in (("train", 4), ("tune", 0)))
    monkeypatch.setattr(direction, "UPRIGHT_BIAS", -100)
    assert classifier_for(train, tune, rec, tmp_path) is None


def test_a_classifier_exports_on_a_backbone_that_pools_by_its_height(tool, tmp_path):
    model = untrained(
        tmp_path, "sample/cls.yml", lambda config: config["Architecture"].update(Backbone={"name": "RepSVTR"})
    )
    assert "inference model is saved" in tool("export", *model.args()).ok().output


@pytest.mark.parametrize("seed", range(5))
def test_the_regression_finds_the_boundary_whatever_the_scale_of_a_feature(seed):
    generator = np.random.default_rng(seed)
    features = generator.normal(size=(600, 6))
    labels = features @ generator.normal(size=6) > 0.3
    features = np.column_stack([features * 10 ** generator.uniform(-1, 1, 6) + 50, np.zeros(600)])
    weights, bias = direction.logistic_regression(features[:400], labels[:400])
    assert np.mean((features[400:] @ weights + bias > 0) == labels[400:]) > 0.92
