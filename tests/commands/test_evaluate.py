import base64
import json
import re
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppocr.commands import mistakes as gathering
from ppocr.commands.mistakes import Mistakes
from ppocr.commands.mistakes_page import BLUE
from ppocr.inference import recipe_predictor
from ppocr.metrics.text import RecMetric
from ppocr.training.data.loading.batches import Batch
from ppocr.training.reporting.html import RED
from tests.commands.support import rows_in, script, untrained
from tests.harness import SAMPLES, load


def figures(output):
    """Read as PaddleX reads them."""
    lines = output.partition("metric eval")[2].splitlines()[1:]
    return {name: float(value) for name, value in re.findall(r"INFO: (\w+):(\S+)$", "\n".join(lines), re.MULTILINE)}


def labels_of(model, path, rows):
    Path(path).write_text("".join("\t".join(row) + "\n" for row in rows), encoding="utf-8")
    return model.args(f"Eval.dataset.label_file_list={path}")


def observed(pairs):
    mistakes = Mistakes("rec", RecMetric())
    feed = ([(read, 0.5) for _, read in pairs], [(label, 1.0) for label, _ in pairs]), []
    mistakes.observe(Batch(0, [], [f"val.txt:{line}" for line in range(len(pairs))]), [feed])
    return mistakes, feed


def test_the_score_is_the_trainers(rec, tmp_path):
    output = script("eval", *rec.args("Global.save_model_dir=out"), cwd=tmp_path).ok().output
    best, found = load(f"{rec.prefix}.states")["best_model_dict"], figures(output)
    assert list(found) == ["acc", "norm_edit_dis", "fps"]
    assert (found["acc"], found["norm_edit_dis"]) == pytest.approx((best["acc"], best["norm_edit_dis"]))
    assert "metric in ckpt" in output
    page = (tmp_path / "out" / "mistakes.html").read_text(encoding="utf-8")
    assert 0 < page.count("<img") == round(16 * (1 - found["acc"]))
    assert "Most confused characters" in page


@pytest.mark.parametrize("kind", ["rec", "det"])
def test_onnx_runtime_runs_every_batch_and_scores_as_paddle_does(tool, request, monkeypatch, kind):
    model = request.getfixturevalue(kind)
    in_paddle = figures(tool("evaluate", *model.args("Global.fast_paths=false")).ok().output)
    monkeypatch.setattr(recipe_predictor, "run_layers", lambda *_: pytest.fail("Paddle ran a batch"))
    found = figures(tool("evaluate", *model.args()).ok().output)
    assert found.get("hmean", found.get("norm_edit_dis")) > 0
    assert {**found, "fps": 0} == pytest.approx({**in_paddle, "fps": 0})


def test_labels_stay_text(tool, rec):
    args = labels_of(rec, "<b>.txt", [("images/val_000.jpg", "<script>7")] + rows_in(SAMPLES / "rec" / "val.txt")[:8])
    tool("evaluate", *args, "--mistakes", "page.html").ok()
    page = Path("page.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;7" in page
    assert "<script" not in page
    assert "<b>.txt" not in page


def test_missed_and_false_boxes_are_drawn(tool, det):
    corner = [{"transcription": "1", "points": [[2, 2], [30, 2], [30, 12], [2, 12]]}]
    args = labels_of(det, "moved.txt", [("images/train_000.jpg", json.dumps(corner))])
    assert figures(tool("evaluate", *args, "--mistakes", "page.html").ok().output)["hmean"] == 0
    page = Path("page.html").read_text(encoding="utf-8")
    assert re.search(r"1 missed, [1-9]\d* false, 0 found", page)
    (content,) = re.findall(r'base64,([^"]+)', page)
    picture = cv2.imdecode(np.frombuffer(base64.b64decode(content), np.uint8), cv2.IMREAD_COLOR).astype(int)
    assert np.abs(picture[2, 16] - RED).max() < 80
    assert (np.abs(picture - BLUE).max(axis=2) < 60).sum() > 30


@pytest.mark.parametrize("recipe", ["sample/cls.yml", "cls/ch_PP-OCRv3/ch_PP-OCRv3_rotnet.yml"])
def test_confused_classes(tool, tmp_path, recipe):
    tool("evaluate", *untrained(tmp_path, recipe).args()).ok()
    assert "Most confused classes" in Path("out/mistakes.html").read_text(encoding="utf-8")


def test_a_page_that_cannot_be_written_does_not_cost_the_score(tool, rec):
    Path("file").touch()
    output = tool("evaluate", *rec.args(), "--mistakes", "file/page.html").ok().output
    assert "cannot be written" in output
    assert "acc" in figures(output)


def test_refusals(tool, rec):
    tool("evaluate", *rec.args(), "--mistakes", "val.txt").refused(".html")
    tool("evaluate", *rec.args("Eval=")).refused("no Eval section")
    tool("evaluate", *labels_of(rec, "empty.txt", [])).refused("label_file_list")


def test_confusions():
    mistakes, _ = observed([("100", "1O0"), ("0", "O"), ("12", "1"), ("7", "77"), ("A B", "AB")])
    assert mistakes.confusions == Counter({("0", "O"): 2, ("2", ""): 1, ("", "7"): 1})
    assert [sample.label for sample in mistakes.worst] == ["0", "12", "7", "100"]


def test_only_the_worst_are_kept(monkeypatch):
    monkeypatch.setattr(gathering, "WORST_LINES", 2)
    mistakes, _ = observed([("1111", "1" * kept) for kept in (3, 0, 2, 1)])
    assert (mistakes.wrong, [sample.prediction for sample in mistakes.worst]) == (4, ["", "1"])


@given(st.lists(st.tuples(st.text("ab ", max_size=4), st.text("ab ", max_size=4)), min_size=1, max_size=6))
def test_the_page_counts_as_the_metric_does(pairs):
    mistakes, feed = observed(pairs)
    assert 1 - mistakes.wrong / mistakes.seen == pytest.approx(RecMetric()(*feed)["acc"], abs=1e-4)


def test_micro_batch_size_is_honoured(tool, rec, monkeypatch):
    from ppocr.modeling import architectures

    def watched(config, build=architectures.build_model):
        model = build(config)
        model.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
        return model

    sizes = []
    monkeypatch.setattr(architectures, "build_model", watched)
    tool("evaluate", *rec.args("Global.micro_batch_size=4", "Global.fast_paths=false")).ok()
    assert sizes == [4] * 4
