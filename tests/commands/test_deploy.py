"""Train, export, and read with the real `paddleocr` package. `make test-deploy` installs what these need."""

import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
from multiprocessing import forkserver
from pathlib import Path

import cv2
import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

from ppocr.inference import crops
from ppocr.inference.export import description
from ppocr.metrics.detection import match_boxes
from ppocr.pipeline.stages import choice, direction
from ppocr.training.compat.families import model_type
from ppocr.training.config.reader import load_config
from tests.commands.support import Model, rows_in, train_small, untrained
from tests.harness import ROOT, SAMPLES
from tests.pipeline import folders
from tests.pipeline.conftest import without_processes, word_reader  # noqa: F401
from tests.training.fine_tuning.lines import long_lines

pytestmark = pytest.mark.skipif(importlib.util.find_spec("paddleocr") is None, reason="needs the infer extra")

FORMATS = [
    pytest.param([], {}, id="json"),
    pytest.param(["Global.export_with_pir=false"], {}, id="pdmodel"),
    pytest.param(["--onnx"], {"engine": "onnxruntime"}, id="onnx"),
]


class NetworkGuard:
    """Fails every look-up and connection while it is on, and remembers them in case the error is swallowed."""

    def __init__(self):
        self.is_on, self.attempts = True, []

    def __call__(self, event, arguments):
        if event == "socket.connect" and arguments[1] == forkserver._forkserver._forkserver_address:
            return  # the harness's own fork server, which listens on a file
        if self.is_on and event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname"):
            self.attempts.append(arguments)
            raise OSError("tests reach no host")


@pytest.fixture(scope="module")
def paddleocr(tmp_path_factory):
    guard = NetworkGuard()
    sys.addaudithook(guard)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PADDLE_PDX_DISABLE_MODEL_SOURCE_CHECK", "True")
        patch.setenv("PADDLE_PDX_CACHE_HOME", str(tmp_path_factory.mktemp("paddlex")))
        yield importlib.import_module("paddleocr")
    guard.is_on = False
    assert not guard.attempts


@pytest.fixture
def reader(good_rec):
    return good_rec


def both(tool, paddleocr, model, task, labels, data_dir, export=(), load=None):
    """Our result rows, and paddleocr's results when it is loaded by the call that the export printed."""
    listed = f"Global.infer_img={data_dir}", f"Global.infer_list={labels}", "Global.save_res_path=ours.txt"
    tool(f"infer_{task}", *model.args(*listed)).ok()
    output = tool("export", *model.args("Global.save_inference_dir=exported", *export)).ok().output
    (call,) = re.findall(r"To load it: (.*)\)", output)
    loaded = eval(f"{call}, cpu_threads=1, **load)", {"paddleocr": paddleocr, "load": load or {}})
    rows = rows_in("ours.txt")
    return rows, loaded.predict([row[0] for row in rows])


@pytest.mark.parametrize(("export", "load"), FORMATS)
def test_recognition(tool, paddleocr, reader, export, load):
    labels = SAMPLES / "rec" / "val.txt"
    ours, theirs = both(tool, paddleocr, reader, "rec", labels, SAMPLES / "rec", export, load)
    assert [result["rec_text"] for result in theirs] == [row[1] for row in ours]
    assert [result["rec_score"] for result in theirs] == pytest.approx([float(row[2]) for row in ours], abs=1e-3)
    assert np.mean([result["rec_text"] == label for result, (_, label) in zip(theirs, rows_in(labels))]) > 0.8


def test_a_model_fine_tuned_from_onnx_scores_the_same_in_paddleocr_on_long_lines(tool, paddleocr, reader, trainer):
    tool("export", *reader.args("Global.save_inference_dir=start"), "--onnx").ok()
    start = shutil.copy("start/inference.onnx", trainer.scratch / "alone.onnx")  # the dictionary is inside
    overrides = [
        *long_lines(trainer.scratch, train=64, val=24),
        "Global.character_dict_path=auto",
        "Global.epoch_num=2",
    ]
    result = trainer.call(reader.config, f"Global.pretrained_model={start}", "Global.fine_tune=true", *overrides).ok()
    tuned, labels = Model(result.folder / "config.yml", result.folder / "best_accuracy"), trainer.scratch / "val.txt"
    _, theirs = both(tool, paddleocr, tuned, "rec", labels, trainer.scratch)
    texts = [(each["rec_text"], label) for each, (_, label) in zip(theirs, rows_in(labels))]
    score = 1 - np.mean([Levenshtein.normalized_distance(*pair) for pair in texts])
    assert score > 0.5 and score == pytest.approx(result.states("best_accuracy")["best_model_dict"]["norm_edit_dis"])


@pytest.mark.parametrize(("export", "load"), FORMATS)
def test_detection(tool, paddleocr, det, export, load):
    ours, theirs = both(tool, paddleocr, det, "det", det.config.with_name("val.txt"), SAMPLES / "det", export, load)
    boxes = [[box["points"] for box in json.loads(row[1])] for row in ours]
    assert sum(map(len, boxes)) >= len(boxes) / 2
    for own, result in zip(boxes, theirs):
        np.testing.assert_allclose(np.reshape(result["dt_polys"], (-1, 4, 2)), np.reshape(own, (-1, 4, 2)), atol=1)


def test_the_pipeline_scores_in_paddleocr_what_finetune_reported(
    tool,
    paddleocr,
    word_reader,  # noqa: F811
    det,
    tmp_path,
    monkeypatch,
):
    without_processes(monkeypatch)
    monkeypatch.setattr(direction, "WEIGHT_DECAY", 0.1)  # this backbone is small, and hardly trained
    monkeypatch.setattr(choice, "ERRORS_IF_FEWER", 0)  # so that its classifier is deployed for any gain
    listed = folders.half_upside_down(tmp_path / "turned", folders.pages_of(tmp_path / "drawn", 48))
    photos, val = (
        folders.ppocrlabel(tmp_path / "我的 photos", listed[:20]),
        folders.icdar(tmp_path / "val", listed[20:]),
    )
    models = ["--det", det.prefix, "--rec", word_reader.prefix, "-o", "Global.epoch_num=1"]
    output = tool("finetune", photos, "--val", val, "--out", "结果 1", *models).ok().output
    printed = {}
    exec(re.search(r"To use the models:(.*?print.*?)\n", output, re.DOTALL)[1], printed)
    as_documented = paddleocr.PaddleOCR(paddlex_config="结果 1/pipeline.yaml", cpu_threads=1)
    right = found = labelled = turned = 0
    for path, label in rows_in("结果 1/val.txt"):
        (page,), boxes = as_documented.predict(path), json.loads(label)
        assert [text for text, _, _ in printed["read"](printed["ocr"], path)] == page["rec_texts"]
        pairs = match_boxes([box["points"] for box in boxes], [False] * len(boxes), page["rec_polys"]).pairs
        right += sum(boxes[label]["transcription"] == page["rec_texts"][box] for label, box in pairs)
        found, labelled = found + len(page["rec_texts"]), labelled + len(boxes)
        turned += list(page.get("textline_orientation_angles", ())).count(1)
    reported = json.loads(Path("结果 1/result.json").read_bytes())["after"]
    assert right > labelled / 3
    assert (right, found, labelled) == (reported["correct"], reported["predicted"], reported["labelled"])
    assert 0 < turned < found
    scored = tool("evaluate_pipeline", "结果 1/val.txt", "--pipeline", "结果 1/pipeline.yaml").ok()
    assert f"F1 {reported['f1']:.3f}" in scored.output

    # Moved, with no Paddle, on a photo that paddleocr itself would decode as black.
    moved = shutil.move("结果 1/deploy", tmp_path / "别处")
    grey = cv2.imread(str(listed[1][0]), cv2.IMREAD_GRAYSCALE)
    cv2.imwrite("seen_through.png", np.dstack([np.zeros_like(grey)] * 3 + [255 - grey]))
    expected = as_documented.predict(np.dstack([grey] * 3))[0]["rec_texts"]
    start = "import runpy, sys; sys.modules['paddle'] = None; runpy.run_path(sys.argv.pop(1), None, '__main__')"
    command = [sys.executable, "-c", start, Path(moved, "read.py"), "seen_through.png"]
    assert subprocess.check_output(command, encoding="utf-8").splitlines() == expected != []


@pytest.mark.parametrize("size", [(1, 1), (20, 61), (33, 8)])
def test_a_line_is_turned_as_paddleocr_turns_it(paddleocr, size):
    line = np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)
    theirs = importlib.import_module("paddlex.inference.pipelines.components").rotate_image(line, 180)
    np.testing.assert_array_equal(crops.turned(line), theirs)


def test_a_classifier_that_is_trained_as_paddleocr_feeds_it(tool, paddleocr, tmp_path):
    def stretched_rgb(config):
        for mode in ("Train", "Eval"):
            transforms = config[mode]["dataset"]["transforms"]
            transforms[0]["DecodeImage"]["img_mode"] = "RGB"
            transforms[-2] = {"RecResizeImg": {"image_shape": [3, 32, 80], "padding": False}}

    model = train_small(tmp_path, "cls", "Global.epoch_num=12", val=16, edit=stretched_rgb)
    ours, theirs = both(tool, paddleocr, model, "cls", model.config.with_name("val.txt"), SAMPLES)
    assert [result["label_names"][0] for result in theirs] == [row[1] for row in ours]
    assert [result["scores"][0] for result in theirs] == pytest.approx([float(row[2]) for row in ours], abs=1e-3)
    assert np.ptp([float(row[2]) for row in ours]) > 0.01


def test_any_other_classifier_is_warned_of(tool, tmp_path):
    assert "RGB lines stretched" in tool("export", *untrained(tmp_path, "sample/cls.yml").args()).ok().output


def test_the_whole_pipeline_reads_pages(tool, paddleocr, reader, det):
    arguments = {"use_doc_orientation_classify": False, "use_doc_unwarping": False, "use_textline_orientation": False}
    for model, task, role in ((det, "det", "text_detection"), (reader, "rec", "text_recognition")):
        tool("export", *model.args(f"Global.save_inference_dir={task}")).ok()
        arguments.update({f"{role}_model_name": description.STAND_IN_NAMES[task], f"{role}_model_dir": task})
    pipeline = paddleocr.PaddleOCR(**arguments, cpu_threads=1)
    rows = rows_in(det.config.with_name("val.txt"))
    results = pipeline.predict([os.path.join(SAMPLES, "det", name) for name, _ in rows])
    read = {text for result in results for text in result["rec_texts"]}
    written = {box["transcription"] for _, boxes in rows for box in json.loads(boxes)}
    assert len(read & written) > len(written) / 4


def test_paddleocr_knows_every_recipes_name(paddleocr):
    known = {
        task: importlib.import_module(f"paddlex.modules.{module}.model_list").MODELS
        for task, module in (("rec", "text_recognition"), ("det", "text_detection"), ("cls", "image_classification"))
    }
    for path in Path(ROOT, "configs").rglob("*.y*ml"):
        config = load_config(path)
        assert description.model_name(config, model_type(config)) in known[model_type(config)], path
