"""The whole job, through tools/finetune.py and ppocr.api. test_deploy.py runs its result in paddleocr."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from ppocr import api
from ppocr.pipeline import reading
from tests.commands.support import read_yaml, rows_in, script
from tests.harness import ROOT, TIMEOUT, largest_difference, wait_for, weights_in
from tests.pipeline import folders

MARKUP = "<i>é</i>"


def test_a_job_that_is_killed_goes_on_and_leaves_ordinary_runs(det, rec, tool, trainer, tmp_path):
    listed = folders.pages(8)
    for box in (boxes[0] for _, boxes in listed if boxes):
        box["transcription"] = MARKUP
    photos, out = folders.ppocrlabel(tmp_path / "我的 photos", listed), tmp_path / "out"
    untouched = folders.contents(photos)
    args = [photos, "--det", det.prefix, "--rec", rec.prefix, "--out", out, "-o", "Global.epoch_num=2"]
    args += ["--rec-o", "Global.epoch_num=12"]
    with subprocess.Popen([sys.executable, ROOT / "tools/finetune.py", *args], stdout=subprocess.DEVNULL) as first:
        wait_for(lambda: (out / "rec/latest.states").exists() or first.poll() is not None, "a checkpoint")
        first.send_signal(signal.SIGKILL if hasattr(signal, "SIGKILL") else signal.SIGTERM)
        assert first.wait(TIMEOUT)

    output = script("finetune", *args, cwd=tmp_path).ok().output
    assert "resume from" in output and "Fine-tuning the detector" not in output and "starting pair" not in output
    assert folders.contents(photos) == untouched
    result, pipeline = json.loads((out / "result.json").read_bytes()), read_yaml(out / "pipeline.yaml")["SubModules"]
    assert all(0 <= result[when][name] <= 1 for when in ("before", "after") for name in ("precision", "recall", "f1"))
    assert pipeline["TextDetection"].items() >= result["settings"].items()
    assert [module["model_dir"] for module in pipeline.values()] == [str(out / t / "inference") for t in ("det", "rec")]
    assert [Path(path).parent for path, _ in rows_in(out / "val.txt")] == [photos]
    assert [read_yaml(out / task / "config.yml")["Global"]["epoch_num"] for task in ("det", "rec")] == [2, 12]
    assert "é" in next((out / "rec/dictionary").iterdir()).read_text(encoding="utf-8")
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "&lt;i&gt;é&lt;/i&gt;" in page and "<i>" not in page and "http" not in page.replace("http-equiv", "")

    alone = trainer.run(out / "rec.yml", out="alone").ok()
    assert largest_difference(alone.weights(), weights_in(out / "rec/latest.pdparams")) == 0
    scored = tool("evaluate_pipeline", out / "val.txt", "--pipeline", out / "pipeline.yaml").ok()
    assert "F1 {f1:.3f} ({f1_interval[0]:.2f} to {f1_interval[1]:.2f})".format(**result["after"]) in scored.output
    tool("finetune", *args, "--seed", 1).refused("begun with other photos, labels or seed")


def test_crops_train_the_recogniser_alone_and_a_start_that_is_no_worse_is_kept(rec, tool, tmp_path, capfd):
    crops = folders.crops(tmp_path / "crops", 16)
    with open(crops / "rec_gt.txt", "r+", encoding="utf-8") as labels:
        lines = [line.rstrip() + "1" * 60 * (number == 2) for number, line in enumerate(labels)]
        labels.seek(0)
        labels.write("\n".join(lines))
    overrides = {"Global.epoch_num": 1, "Optimizer.lr.learning_rate": 1e-9}
    result = api.finetune(crops, rec=rec.prefix, out="out", overrides=overrides)
    assert "time steps: rec_gt.txt:3 (photo1_crop_0.jpg)" in capfd.readouterr().out
    assert result == json.loads(Path("out/result.json").read_bytes())
    assert result["kept"] == ["rec"] and result["after"] == result["before"]
    assert Path("out/rec/inference/inference.yml").is_file() and not Path("out/det").exists()


def test_a_recogniser_is_refused_as_the_detector(rec, tool, tmp_path):
    photos = folders.ppocrlabel(tmp_path / "photos", folders.pages(8))
    with pytest.raises(api.Refusal, match="is a recogniser. Give it as --rec"):
        api.finetune(photos, det=rec.prefix, rec=rec.prefix, out="out")
    assert not Path("out").exists()


def test_photos_that_do_not_fit_the_gpu_are_read_on_the_cpu(monkeypatch):
    devices, tried = ["gpu"], []

    def work():
        tried.append(devices[-1])
        if devices[-1] == "gpu":
            raise OSError("ResourceExhaustedError: Out of memory error on GPU 0.")
        return "read"

    monkeypatch.setattr(reading.device, "select", lambda options: None)
    monkeypatch.setattr(reading, "require_working_device", lambda: None)
    monkeypatch.setattr(reading.device, "is_cpu", lambda: devices[-1] == "cpu")
    monkeypatch.setattr(reading.paddle, "set_device", devices.append)
    monkeypatch.setattr(reading.tuning, "keep_freed_memory", lambda: None)
    assert reading.on_device({}, work) == "read" and tried == ["gpu", "cpu"]
