"""The whole job, through tools/finetune.py and ppocr.api. test_deploy.py runs its result in paddleocr."""

import io
import json
import subprocess
import zipfile
from pathlib import Path

import pytest

from ppocr import api
from ppocr.pipeline import progress
from tests.commands.support import read_yaml, rows_in, script, started
from tests.harness import ROOT, largest_difference, wait_for, weights_in
from tests.pipeline import folders

MARKUP = "<i>é</i>"
FEW_REPLAYED = "Global.replay_lines=16"


def test_a_job_that_is_killed_goes_on_and_leaves_ordinary_runs(det, rec, trainer, tool, trainings, tmp_path):
    listed = folders.pages(8)
    for box in (boxes[0] for _, boxes in listed if boxes):
        box["transcription"] = MARKUP
    photos, out = folders.ppocrlabel(tmp_path / "我的 photos", listed), tmp_path / "out"
    untouched = folders.contents(photos)
    args = [photos, "--det", det.prefix, "--rec", rec.prefix, "--out", out, "-o", "Global.epoch_num=2"]
    args += ["--rec-o", "Global.epoch_num=4", FEW_REPLAYED]
    with started("finetune", *args, cwd=tmp_path, warm=True) as first:
        wait_for(lambda: (out / "rec/latest.states").exists() or first.process.poll() is not None, "a checkpoint")
        assert first.process.poll() is None, first.output

    output = tool("finetune", *args).ok().output
    assert "Fine-tuning the detector: already done" in output and "The starting pair: F1" not in output
    assert "resume from" in (out / "rec/train.log").read_text(encoding="utf-8")
    assert output.index("Using the CPU, because") < output.index("The plan:") < output.index("[1/")
    assert folders.contents(photos) == untouched
    result, pipeline = json.loads((out / "result.json").read_bytes()), read_yaml(out / "pipeline.yaml")["SubModules"]
    assert result["after"]["labelled"] == sum(len(json.loads(boxes)) for _, boxes in rows_in(out / "val.txt")) > 0
    assert pipeline["TextDetection"].items() >= result["settings"].items()
    assert [module["model_dir"] for module in pipeline.values()] == [str(out / "deploy" / t) for t in ("det", "rec")]
    assert [Path(path).parent for path, _ in rows_in(out / "val.txt")] == [photos]
    assert [read_yaml(out / task / "config.yml")["Global"]["epoch_num"] for task in ("det", "rec")] == [2, 4]
    assert "é" in next((out / "rec/dictionary").iterdir()).read_text(encoding="utf-8")
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "&lt;i&gt;" in page and "<i>é" not in page and "http" not in page.replace("http-equiv", "")

    alone = trainer.call(out / "rec.yml", out="alone").ok()
    assert largest_difference(alone.weights(), weights_in(out / "rec/latest.pdparams")) == 0


def test_crops_train_the_recogniser_alone_and_a_start_that_is_no_worse_is_kept(rec, tool, tmp_path, capfd):
    crops = folders.crops(tmp_path / "crops", 16)
    with open(crops / "rec_gt.txt", "r+", encoding="utf-8") as labels:
        lines = [line.rstrip() + "1" * 60 * (number == 2) for number, line in enumerate(labels)]
        labels.seek(0)
        labels.write("\n".join(lines))
    overrides = {"Global.epoch_num": 1, "Optimizer.lr.learning_rate": 1e-9, "Global.replay_lines": 16}
    result = api.finetune(crops, rec=rec.prefix, out="out", overrides=overrides)
    assert "time steps: rec_gt.txt:3 (photo1_crop_0.jpg)" in capfd.readouterr().out
    assert result == json.loads(Path("out/result.json").read_bytes())
    assert result["kept"] == ["rec"] and result["after"] == result["before"]
    assert Path("out/rec/inference/inference.yml").is_file() and not Path("out/det").exists()


def test_a_recogniser_is_refused_as_the_detector(rec, tool, trainings, tmp_path):
    photos = folders.ppocrlabel(tmp_path / "photos", folders.pages(8))
    with pytest.raises(api.Refusal, match="is a recogniser. Give it as --rec"):
        api.finetune(photos, det=rec.prefix, rec=rec.prefix, out="out")
    assert not Path("out").exists()


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs the project's history")
def test_a_folder_of_the_last_release_opens_and_goes_on_to_a_second_round(det, rec, tool, trainings, tmp_path):
    archive = subprocess.check_output(
        ["git", "archive", "--format=zip", "b416a30", "ppocr", "tools", "configs"], cwd=ROOT
    )
    zipfile.ZipFile(io.BytesIO(archive)).extractall("release")
    listed = folders.pages(14)
    options = ["--det", det.prefix, "--rec", rec.prefix, "--out", "out", "-o", "Global.epoch_num=1"]
    photos = folders.ppocrlabel(tmp_path / "photos", listed[:8])
    script("finetune", photos, *options, cwd=tmp_path, root=tmp_path / "release", warm=True).ok()
    old, trained_on = json.loads(Path("out/result.json").read_bytes()), rows_in("out/data/det_train.txt")

    moved = Path("photos").rename("moved")
    tool("finetune", moved, *options).ok()
    assert not trainings and json.loads(Path("out/rounds/1/result.json").read_bytes()) == old
    result = json.loads(Path("out/result.json").read_bytes())
    for ours, theirs in ((result["before"], old["before"]), (result["earlier_rounds"]["1"], old["after"])):
        assert all(ours[name] == theirs[name] for name in ("correct", "predicted", "labelled"))

    tool("finetune", folders.ppocrlabel(tmp_path / "more", listed), *options, "--rec-o", FEW_REPLAYED).ok()
    assert trainings[:2] == ["det.yml", "rec.yml"]
    assert {Path(row[0]).name for row in trained_on} < {Path(row[0]).name for row in rows_in("out/data/det_train.txt")}


def test_a_page_of_the_users_is_not_replaced_by_a_report(det, rec, tool, tmp_path):
    photos = folders.ppocrlabel(tmp_path / "photos", folders.pages(2))
    command = "evaluate_pipeline", photos, "--det", det.prefix, "--rec", rec.prefix, "--report"
    Path("mine.html").write_text("<p>mine", encoding="utf-8")
    tool(*command, "mine.html").refused("did not write")
    for _ in range(2):
        tool(*command, "ours.html").ok()


def test_the_display_follows_a_trainings_own_estimate_and_hides_its_information(capsys):
    display = progress.Display("")
    display.begin("[1/2] Training", seconds=60, later_seconds=30, hidden=["INFO"])
    display.take("[2026/01/01 00:00:00] ppocr INFO: epoch: [1/2], global_step: 10, loss: 1.0, eta: 0:10:00\n")
    display.take("[2026/01/01 00:00:00] ppocr INFO: save model\n")
    display.take("[2026/01/01 00:00:00] ppocr WARNING: a label is too long\n")
    assert display.status() == "[1/2] Training: 00:00 so far, about 12 min left in all"
    assert capsys.readouterr().out == "[2026/01/01 00:00:00] ppocr WARNING: a label is too long\n"
