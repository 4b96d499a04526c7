import json
import re
import shutil

import cv2
import numpy as np
import pytest

from tests.commands.support import rows_in, script, untrained
from tests.harness import SAMPLES

LINES, PAGES = SAMPLES / "rec" / "images", SAMPLES / "det" / "images"
RESULTS = "Global.save_res_path=results/out.txt"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    for name in ("b.jpg", "a 图.JPG"):
        shutil.copy(LINES / "val_000.jpg", tmp_path / "in" / name)
    (tmp_path / "in" / "notes.txt").write_text("not an image", encoding="utf-8")
    return tmp_path / "in"


def test_recognition_reads_as_evaluation_does(tool, rec, tmp_path):
    labels = rec.config.with_name("train.txt")
    listed = f"Global.infer_img={SAMPLES / 'rec'}", f"Global.infer_list={labels}"
    script("infer_rec", *rec.args(RESULTS, *listed), cwd=tmp_path).ok()
    rows = rows_in("results/out.txt")
    assert [row[0] for row in rows] == [str(SAMPLES / "rec" / name) for name, _ in rows_in(labels)]
    assert all(0 <= float(row[2]) <= 1 for row in rows)
    right = np.mean([row[1] == label for row, (_, label) in zip(rows, rows_in(labels))])
    output = tool("evaluate", *rec.args(f"Eval.dataset.label_file_list={labels}")).ok().output
    assert 0 < right == pytest.approx(float(re.findall(r"INFO: acc:(.*)", output)[-1]), abs=0.07)


def test_a_bad_image_costs_only_itself(tool, rec, folder):
    (folder / "broken.png").write_bytes(b"<html>")
    result = tool("infer_rec", *rec.args(RESULTS, "Global.infer_img=in"))
    result.refused("1 of 3 images", code=1)
    assert "broken.png is left out" in result.output
    assert [row[0][3:] for row in rows_in("results/out.txt")] == ["a 图.JPG", "b.jpg"]


def test_earlier_results_outlive_a_run_that_reads_nothing(tool, rec, folder, tmp_path):
    tool("infer_rec", *rec.args(RESULTS, "Global.infer_img=in")).ok()
    (tmp_path / "empty.jpg").touch()
    tool("infer_rec", *rec.args(RESULTS, "Global.infer_img=empty.jpg")).refused("No image could be used")
    assert len(rows_in("results/out.txt")) == 2


def test_transparent_lines_are_read_on_white(tool, rec, folder):
    grey = cv2.imread(str(LINES / "val_000.jpg"), cv2.IMREAD_GRAYSCALE)
    cv2.imwrite("in/opaque.png", grey)
    cv2.imwrite("in/seen_through.png", np.dstack([np.zeros_like(grey)] * 3 + [255 - grey]))
    tool("infer_rec", *rec.args(RESULTS, "Global.infer_img=in")).ok()
    opaque, transparent = rows_in("results/out.txt")[-2:]
    assert opaque[1:] == transparent[1:]


@pytest.mark.parametrize(
    ("overrides", "phrase"),
    [
        (["Global.infer_img="], "is not set"),
        (["Global.infer_img=nowhere"], "there is no nowhere"),
        (["Global.infer_img=."], "no images"),
        (["Global.infer_img=in", "Global.infer_list=nowhere.txt"], "no file nowhere.txt"),
        (["Global.infer_img=in", "Global.save_res_path=in"], "is a folder"),
        (["Global.infer_img=in", "Global.save_res_path=in/b.jpg"], "one of the inputs"),
        (["Global.infer_img=in", "Global.save_res_path=in/b.jpg/out.txt"], "cannot write"),
    ],
)
def test_refusals(tool, rec, folder, overrides, phrase):
    tool("infer_rec", *rec.args(*overrides)).refused(phrase)


def test_a_size_that_the_detector_cannot_take_is_named(tool, det):
    size = "Eval.dataset.transforms.2={DetResizeForTest: {image_shape: [100, 100]}}"
    tool("infer_det", *det.args(RESULTS, f"Global.infer_img={PAGES / 'val_000.jpg'}", size)).refused("[3, 100, 100]")


def test_the_wrong_command(tool, rec):
    tool("infer_det", *rec.args()).refused("model_type is rec")


def test_detection_writes_and_draws_its_boxes(det, tmp_path):
    page = PAGES / "train_000.jpg"
    script("infer_det", *det.args(RESULTS, f"Global.infer_img={page}"), cwd=tmp_path).ok()
    ((name, boxes),) = rows_in(tmp_path / "results" / "out.txt")
    assert name == str(page)
    assert json.loads(boxes)
    drawn = cv2.imread(str(tmp_path / "results" / "det_results" / page.name)).astype(int)
    assert drawn.shape == cv2.imread(str(page)).shape
    for box in json.loads(boxes):
        x, y = np.mean(box["points"][:2], axis=0).astype(int)
        blue, _, red = drawn[min(y, len(drawn) - 1), x]
        assert box["transcription"] == ""
        assert blue - red > 80


def test_drawings_replace_neither_inputs_nor_each_other(tool, det, tmp_path):
    names = ["results/det_results/page.jpg", "other/page.jpg"]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True)
        shutil.copy(PAGES / "train_000.jpg", name)
    (tmp_path / "list.txt").write_text("\r\n".join(names), encoding="utf-16")
    tool("infer_det", *det.args(RESULTS, "Global.infer_img=list.txt")).ok()
    assert (tmp_path / names[0]).read_bytes() == (PAGES / "train_000.jpg").read_bytes()
    assert len(list(tmp_path.glob("results/det_results/*"))) == 3


def test_detection_by_distillation(tool, tmp_path):
    def shrink(config):
        del config["Architecture"]["Models"]["Teacher"]
        config["PostProcess"].update(model_name=["Student", "Student2"], thresh=0, box_thresh=0)
        config["Eval"]["dataset"]["transforms"][2] = {"DetResizeForTest": {"image_shape": [64, 64]}}

    model = untrained(tmp_path, "det/ch_PP-OCRv2/ch_PP-OCRv2_det_cml.yml", shrink)
    tool("infer_det", *model.args(RESULTS, f"Global.infer_img={PAGES / 'val_000.jpg'}")).ok()
    assert json.loads(rows_in("results/out.txt")[0][1])
    assert len(list(tmp_path.glob("results/det_results_Student*/val_000.jpg"))) == 2
    assert "4 of 4 images have mistakes" in tool("evaluate", *model.args()).ok().output


def test_classification(tmp_path, folder):
    model = untrained(tmp_path, "sample/cls.yml")
    output = script("infer_cls", *model.args("Global.infer_img=in"), cwd=tmp_path).ok().output
    rows = rows_in(tmp_path / "output" / "cls" / "predicts_cls.txt")
    assert [label in ("0", "180") and float(score) >= 0.5 for _, label, score in rows] == [True, True]
    assert f"result: ('{rows[0][1]}', {rows[0][2]})" in output
