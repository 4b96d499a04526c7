"""Against a real PaddleOCR checkout. Name it in PPOCR_UPSTREAM, and run pytest with its requirements installed."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.harness import ROOT, SAMPLES, Trainer, largest_difference

UPSTREAM = os.environ.get("PPOCR_UPSTREAM")
pytestmark = pytest.mark.skipif(not UPSTREAM, reason="PPOCR_UPSTREAM names no checkout")


@pytest.fixture(scope="module")
def checkouts(tmp_path_factory):
    stock, vendored = tmp_path_factory.mktemp("stock"), tmp_path_factory.mktemp("vendored")
    for root in (stock, vendored):
        for name in ("ppocr", "tools", "tests/tools"):
            if Path(UPSTREAM, name).is_dir():
                shutil.copytree(Path(UPSTREAM, name), root / name)
    subprocess.run([sys.executable, ROOT / "tools" / "vendor.py", vendored], check=True)
    return {"stock": stock, "vendored": vendored}


@pytest.fixture(scope="module")
def run(checkouts, tmp_path_factory):
    with Trainer(tmp_path_factory.mktemp("runs")) as trainer:

        def run(which, script, recipe, *overrides, **options):
            root = checkouts[which]
            return trainer.run(recipe, *overrides, script=root / "tools" / script, cwd=root, **options).ok()

        run.recipe, run.scratch = trainer.recipe, trainer.scratch
        yield run


@pytest.fixture(scope="module")
def trained(run):
    recipe = run.recipe(train=448, val=40, batch=16)
    return recipe, run("vendored", "train.py", recipe, "Global.epoch_num=4", "Global.use_ema=true", out="trained")


def test_the_checkouts_scripts_take_an_inference_model_and_stock_takes_its_fine_tuning(run, trained):
    recipe, result = trained
    accuracy, folder = result.records("eval")[0]["acc"], run.scratch / "inference"
    run(
        "stock",
        "export_model.py",
        recipe,
        f"Global.checkpoints={result.folder}/best_accuracy",
        f"Global.save_inference_dir={folder}",
    )
    start = f"Global.pretrained_model={folder}"
    assert f"acc:{accuracy}" in run("vendored", "eval.py", recipe, start).output.partition("metric eval")[2]
    run("vendored", "export_model.py", recipe, start, f"Global.save_inference_dir={run.scratch}/again")
    assert (run.scratch / "again" / "inference.pdiparams").read_bytes() == (folder / "inference.pdiparams").read_bytes()
    tuned = run("vendored", "train.py", recipe, start, "Global.fine_tune=true", "Global.epoch_num=1", out="tuned")
    assert tuned.records("eval")[0]["acc"] == accuracy
    run("stock", "eval.py", tuned.folder / "config.yml", f"Global.checkpoints={tuned.folder}/best_accuracy")


def test_the_checkouts_scripts_work_with_our_checkpoint(run, trained):
    recipe, result = trained
    accuracy, weights = result.records("eval")[0]["acc"], f"Global.checkpoints={result.folder}/best_accuracy"
    assert accuracy > 0.2
    for which in ("stock", "vendored"):
        assert f"acc:{accuracy}" in run(which, "eval.py", recipe, weights).output.partition("metric eval")[2]
        run(which, "export_model.py", recipe, weights, f"Global.save_inference_dir={run.scratch}/{which}")
        assert (run.scratch / which / "inference.pdiparams").is_file()
    image, readings = SAMPLES / "rec" / "images" / "val_000.jpg", run.scratch / "readings.txt"
    run("vendored", "infer_rec.py", recipe, weights, f"Global.infer_img={image}", f"Global.save_res_path={readings}")
    assert readings.read_text(encoding="utf-8").startswith(f"{image}\t")


def test_export_center_gives_the_stock_scripts_centres(run, trained, checkouts):
    centres = []
    for which, root in checkouts.items():
        overrides = [f"Global.checkpoints={trained[1].folder}/latest", "Architecture.Head.return_feats=true"]
        run(which, "export_center.py", trained[0], *overrides)
        centres.append(pickle.loads((root / "train_center.pkl").read_bytes()))
    assert centres[0] and centres[0].keys() == centres[1].keys()
    for index, centre in centres[0].items():
        np.testing.assert_allclose(centres[1][index], centre, rtol=1e-3, atol=1e-4)


def test_checkpoints_resume_both_ways(run):
    recipe = run.recipe()
    began = run("stock", "train.py", recipe, "Global.eval_batch_step=[0,4]", out="both")
    resume = f"Global.checkpoints={began.folder}/latest"
    ours = run("vendored", "train.py", recipe, resume, "Global.epoch_num=3", out="both")
    assert [record["step"] for record in ours.records("train")] == [9, 10, 11, 12] and "afresh" not in ours.output
    theirs = run("stock", "train.py", recipe, resume, "Global.epoch_num=4", out="both")
    assert "epoch: [4/4]" in theirs.output and "epoch: [3/4]" not in theirs.output


def test_upstream_resumes_a_standalone_run_with_its_average(run, trainer):
    recipe = trainer.recipe()
    ours = trainer.run(recipe, "Global.use_ema=true").ok()
    overrides = [f"Global.checkpoints={ours.folder}/latest", "Global.epoch_num=3", "Global.use_ema=true"]
    assert "epoch: [3/3]" in run("stock", "train.py", recipe, *overrides, out="standalone").output


def test_detection_resumes_bit_for_bit_with_other_workers(run):
    recipe = run.recipe("det", train=8, val=2, batch=2)
    whole = run("vendored", "train.py", recipe, out="det_whole")
    run("vendored", "train.py", recipe, "Global.max_steps=3", "Train.loader.num_workers=2", out="det")
    resumed = run("vendored", "train.py", recipe, "Global.auto_resume=true", "Train.loader.num_workers=1", out="det")
    assert largest_difference(whole.weights(), resumed.weights()) == 0


def test_recomputing_the_checkouts_model_changes_no_loss(run):
    recipe, losses = run.recipe(), []
    for level in ("false", 3):
        result = run(
            "vendored", "train.py", recipe, f"Global.use_recompute={level}", "Global.max_steps=2", out=str(level)
        )
        losses.append([record["loss"] for record in result.records("train")])
    assert losses[1] == pytest.approx(losses[0], rel=1e-5)


@pytest.mark.parametrize(
    "kind, mistake, phrase",
    [
        ("det", "Train.dataset.transforms.EastRandomCropData.size=[150,150]", "multiple of 32"),
        ("det", "Eval.dataset.transforms.DecodeImage.channel_first=true", "channel_first"),
        ("rec", "Eval.dataset.transforms.RecResizeImg.image_shape=[3,64,80]", "image_shape=[3,32,80]"),
        ("cls", "Architecture.Head.class_dim=4", "Global.label_list has 2"),
    ],
)
def test_a_failure_in_the_checkouts_components_is_traced_to_its_key(checkouts, trainer, kind, mistake, phrase):
    root = checkouts["vendored"]
    trainer.run(trainer.recipe(kind), mistake, script=root / "tools" / "train.py", cwd=root).refused(phrase)


def test_a_slim_script_trains_and_evaluates(run):
    overrides = ["Train.dataset.ratio_list=[0.5]", "Train.loader.num_workers=1"]
    result = run("vendored", ROOT / "tests" / "tools" / "slim_script.py", run.recipe(), *overrides, out="slim")
    assert result.states("best_accuracy")["global_step"] == 4 and "evaluated ['acc'" in result.output


def test_paddlexs_layout_has_the_checkouts_exports(run, checkouts):
    if not (checkouts["stock"] / "ppocr" / "utils" / "export_model.py").is_file():
        pytest.skip("this checkout has no PaddleX layout")
    overrides = ["Global.uniform_output_enabled=true", "Global.model_name=mine", "Global.save_epoch_step=2"]
    folder = run("vendored", "train.py", run.recipe(), *overrides, out="paddlex").folder
    result = json.loads((folder / "train_result.json").read_text(encoding="utf-8"))
    paths = [path for key in ("best", "last_1") for path in result["models"][key].values() if isinstance(path, str)]
    assert result["done_flag"] and len(paths) >= 12 and all((folder / path).is_file() for path in paths)


def test_visualdl_gets_the_metrics(run):
    pytest.importorskip("visualdl")
    folder = run("vendored", "train.py", run.recipe(), "Global.use_visualdl=true", out="vdl").folder
    assert b"TRAIN/loss" in next((folder / "vdl").iterdir()).read_bytes()


def test_the_checkouts_own_test_of_program_passes(checkouts):
    test = checkouts["vendored"] / "tests" / "tools" / "test_program_safe_yaml.py"
    if not test.is_file():
        pytest.skip("this checkout has no such test")
    subprocess.run([sys.executable, "-m", "pytest", "-q", test], cwd=checkouts["vendored"], check=True)
