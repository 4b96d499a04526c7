"""One finished job, and what the same command does with it after each kind of change."""

import json
import os
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from ppocr.pipeline import child, rounds
from ppocr.pipeline.job import finetune
from ppocr.pipeline.stages import result as result_stage
from ppocr.training.errors import Stopped
from tests.commands.support import read_yaml, rows_in
from tests.pipeline import folders
from tests.pipeline.conftest import without_processes

# The starting recogniser then reads no word as it is labelled, and needs no new character to learn them.
RESPELLING = str.maketrans("AKH", "188")
# A model this small needs bolder steps than the published ones.
BOLDLY = ["Optimizer.lr.learning_rate=0.01", "Global.replay_weight=0"]
OVERRIDES = {"det": ["Global.epoch_num=1"], "rec": ["Global.epoch_num=12", *BOLDLY]}


@pytest.fixture(scope="module")
def first(tmp_path_factory, det, word_reader):
    folder = tmp_path_factory.mktemp("first")
    listed = folders.pages_of(folder / "drawn", 32, RESPELLING)
    photos = folders.ppocrlabel(folder / "photos", listed[:26])
    models = {"det": str(det.prefix), "rec": str(word_reader.prefix)}
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("PADDLE_OCR_BASE_DIR", str(folder / "cache"))
        without_processes(monkeypatch)
        result = finetune([photos], folder / "out", [], models, OVERRIDES, 0)
    return SimpleNamespace(out=folder / "out", photos=photos, listed=listed, result=result)


@pytest.fixture
def again(first, det, word_reader, tool, trainings):
    """Gives the command on a copy of the folder, in `out`."""
    shutil.copytree(first.out, "out")

    def run(*more, photos=first.photos):
        models = ["--det", det.prefix, "--rec", word_reader.prefix]
        overrides = ["--det-o", *OVERRIDES["det"], "--rec-o", *OVERRIDES["rec"]]
        return tool("finetune", photos, "--out", "out", *models, *overrides, *more)

    return run


def parts_in(out):
    lists = {"train": "data/det_train.txt", "tune": "data/det_tune.txt", "val": "val.txt"}
    return {Path(row[0]).name: part for part, name in lists.items() for row in rows_in(Path(out, name))}


def with_score_thresh(path, value):
    return re.sub("score_thresh: .*", f"score_thresh: {value}", path.read_text(encoding="utf-8"))


def test_fine_tuning_raises_f1_and_what_is_deployed_scores_it(first, tool):
    assert first.result["after"]["f1"] >= first.result["before"]["f1"] + 0.4
    assert "rec" not in first.result["kept"] and "from reading characters better" in first.result["source_of_gain"]
    shutil.copytree(first.out / "deploy", "elsewhere/moved")
    scored = tool("evaluate_pipeline", first.out / "val.txt", "--pipeline", "elsewhere/moved/pipeline.yaml").ok()
    assert "F1 {f1:.3f} ({f1_interval[0]:.2f} to {f1_interval[1]:.2f})".format(**first.result["after"]) in scored.output
    assert f"The recogniser is {os.path.abspath('elsewhere/moved/rec')}" in scored.output


def test_few_photos_are_cross_validated_by_models_that_did_not_train_on_them(first):
    halves = [{row[0] for row in rows_in(first.out / f"data/rec_half_{half}.txt")} for half in (1, 2)]
    assert sorted(map(len, halves)) == [18, 18] and halves[0].isdisjoint(halves[1])
    crossed = first.result["cross_validation"]
    assert crossed["after"]["labelled"] == 36 + first.result["after"]["labelled"]
    assert crossed["before"]["f1"] == 0 < crossed["f1_gain_interval"][0]
    assert first.result["more_labels"]["rec"]["f1_on_half"] > 0
    assert "recogniser trained on half of the photos" in (first.out / "report.html").read_text(encoding="utf-8")


def test_the_deployed_folder_holds_nothing_of_the_users(first):
    deployed = [path for path in (first.out / "deploy").rglob("*") if path.is_file()]
    assert {"read.py", "README.md", "pipeline.yaml", "inference.onnx"} < {path.name for path in deployed}
    for path in deployed:
        content = path.read_bytes()
        assert first.out.parent.name.encode() + os.sep.encode() not in content and b"890X" not in content, path
        assert str(Path(__file__).parents[2]).encode() not in content, path


def test_the_score_thresh_in_the_file_is_scored(first, tool):
    shutil.copytree(first.out / "deploy", "strict")
    path = Path("strict/pipeline.yaml")
    path.write_text(with_score_thresh(path, 1.1), encoding="utf-8")
    assert "F1 0.000" in tool("evaluate_pipeline", first.out / "val.txt", "--pipeline", path).ok().output


def test_a_moved_folder_and_other_speed_settings_train_nothing(again, trainings):
    again("-o", "Global.use_gpu=false", "Train.loader.num_workers=0").ok()
    assert not trainings and len(rounds.finished(Path("out"))) == 1
    assert read_yaml("out/pipeline.yaml")["SubModules"]["TextDetection"]["model_dir"] == os.path.abspath(
        "out/deploy/det"
    )
    assert read_yaml("out/rec.yml")["Global"]["save_model_dir"] == os.path.abspath("out/rec")
    again("--seed", 1).refused("begun with --seed 0")
    again("--rec", "out/rec/best_accuracy").refused("a new round in --out out replaces")


def test_damaged_results_are_repaired_and_the_users_edits_stay(again, first, trainings):
    again().ok()
    edited = with_score_thresh(Path("out/pipeline.yaml"), 0.25)
    Path("out/pipeline.yaml").write_text(edited, encoding="utf-8")
    Path("out/deploy/mine.py").touch()
    again().ok()
    assert Path("out/pipeline.yaml").read_text(encoding="utf-8") == edited
    Path("out/deploy/rec/inference.onnx").write_bytes(b"damaged")
    again().ok()
    assert Path("out/deploy/rec/inference.onnx").read_bytes() == (first.out / "deploy/rec/inference.onnx").read_bytes()
    assert Path("out/deploy/mine.py").exists() and not trainings


def test_a_new_learning_rate_trains_again_and_a_worse_result_replaces_nothing(again, first, trainings):
    output = again("--rec-o", "Optimizer.lr.learning_rate=1e-9", "Global.epoch_num=1").ok().output
    result = json.loads(Path("out/result.json").read_bytes())
    assert trainings == ["rec.yml"] and Path("out/earlier_runs/rec_1/best_accuracy.pdparams").is_file()
    assert (result["round"], result["kept_round"]) == (2, 1) and "models of round 1" in output
    assert result["after"]["f1"] == first.result["after"]["f1"]


def stop(*_):
    raise Stopped(15)


def test_another_dictionary_scores_the_start_again(again, first, tmp_path, monkeypatch):
    monkeypatch.setattr(child, "train", stop)
    (tmp_path / "small.txt").write_text("\n".join("abcdefghijklmn"), encoding="utf-8")
    output = again("--rec-o", f"Global.pretrained_dict_path={tmp_path / 'small.txt'}").output
    assert float(re.search(r"The starting pair: .* CER (\S+),", output)[1]) >= 1 > first.result["before"]["cer"]
    assert "Fine-tuning the detector: already done" in output


def test_more_photos_make_a_round_that_a_stop_cannot_spoil(again, first, trainings, tmp_path, monkeypatch):
    photos = folders.ppocrlabel(tmp_path / "more", first.listed)
    briefly = "--rec-o", "Global.epoch_num=1"
    again().ok()
    deployed = folders.contents(Path("out/deploy"))
    with monkeypatch.context() as patch:
        patch.setattr(result_stage, "export_pipeline", stop)
        again(*briefly, photos=photos).refused("Give the same command again", code=143)
    assert folders.contents(Path("out/deploy")) == deployed and len(rounds.finished(Path("out"))) == 1

    again(*briefly, photos=photos).ok()
    assert trainings[:2] == ["det.yml", "rec.yml"] and len(set(trainings)) == len(trainings)
    assert parts_in("out").items() > parts_in(first.out).items()
    result = json.loads(Path("out/result.json").read_bytes())
    assert result["earlier_rounds"]["1"]["labelled"] == result["after"]["labelled"] > first.result["after"]["labelled"]
    assert "Round 1" in Path("out/report.html").read_text(encoding="utf-8")
