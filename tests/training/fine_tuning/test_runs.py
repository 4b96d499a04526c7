"""Fine-tuning through tools/train.py."""

import io
import os
import re
import shutil
import signal
import subprocess
import sys
import zipfile

import cv2
import numpy as np
import pytest
import yaml

from tests.harness import ROOT, SAMPLES, Trainer, largest_difference, load
from tests.training.fine_tuning.lines import long_lines
from tests.training.runtime.test_ranks import launch

CHARACTERS = (SAMPLES / "rec" / "dict.txt").read_text(encoding="utf-8").split()


def start_from(trained):
    return f"Global.pretrained_model={trained.folder}/best_accuracy", "Global.fine_tune=true", "Global.replay_lines=12"


def recorded(result):
    return yaml.safe_load((result.folder / "config.yml").read_bytes())


def with_new_characters(label):
    return label.replace(CHARACTERS[0], "线").replace(CHARACTERS[1], "号")


def freeze_backbone(config):
    """As fine_tune does for a model with a neck."""
    config["Global"]["freeze_layers"] = ["backbone"]


def test_a_ruinous_run_leaves_the_starting_model_as_the_best(trainer, trained):
    ruinous = "Optimizer.lr.learning_rate=0.03", "Global.backbone_lr_scale=1", "Global.epoch_num=2"
    result = trainer.call(trainer.recipe(val=40), *start_from(trained), *ruinous).ok()
    assert result.records("eval")[-1]["acc"] < result.records("eval")[0]["acc"]
    assert largest_difference(result.weights("best_accuracy"), trained.weights("best_accuracy")) == 0
    assert "no better than the pretrained one" in result.output


def test_new_characters_are_learnt_and_those_that_the_labels_lack_keep_their_outputs(trainer, trained):
    data = long_lines(trainer.scratch, train=120, val=40, most_crops=1, rename=with_new_characters)
    result = trainer.call(
        trainer.recipe(), *start_from(trained), *data, "Global.epoch_num=6", "Global.line_views=1"
    ).ok()
    assert (result.folder / "dictionary" / "dict.txt").read_text(encoding="utf-8").split() == [*CHARACTERS, "号", "线"]
    before, after = trained.weights("best_accuracy")["head.fc.weight"], result.weights()["head.fc.weight"]
    np.testing.assert_array_equal(after[:, 1:3], before[:, 1:3])
    first, last = result.records("eval")
    assert last["acc"] > first["acc"] + 0.25
    assert f"Accuracy {first['acc']:.4f} -> {last['acc']:.4f}. The change is more than noise" in result.output
    assert f"CER      {first['cer']:.4f} -> {last['cer']:.4f}. The change is more than noise" in result.output


def test_resume_is_exact_without_the_pretrained_model_and_the_share_is_mixed_in(trainer, trained):
    start = shutil.copytree(trained.folder, trainer.scratch / "start")
    data = long_lines(trainer.scratch, train=24, val=4, rename=with_new_characters)
    recipe = trainer.recipe()
    given = f"Global.pretrained_model={start}/latest", "Global.fine_tune=true", "Global.epoch_num=2", *data
    given += ("Optimizer.lr.learning_rate=0.002", "Global.pretrained_weight_share=0.4", "Global.replay_lines=12")
    whole = trainer.call(recipe, *given, out="whole").ok()
    stopped = trainer.call(recipe, *given, "Global.max_steps=4").ok()
    assert "Accuracy" in whole.output and "Accuracy" not in stopped.output
    shutil.rmtree(start)
    assert recorded(stopped)["Optimizer"]["lr"]["learning_rate"] == 0.002
    resumed = trainer.call(stopped.folder / "config.yml", "Global.auto_resume=true", "Global.max_steps=").ok()
    assert largest_difference(whole.weights(), resumed.weights()) == 0

    key = "backbone.conv1.conv.weight"
    raw = load(whole.folder / "latest.pdema")["train_state"][key][1]
    assert np.abs(raw - trained.weights()[key]).max() > 1e-5
    np.testing.assert_allclose(whole.weights()[key], 0.4 * trained.weights()[key] + 0.6 * raw, atol=1e-6)


def test_a_moving_average_resumes_exactly_and_is_refused_beside_a_share(trainer, trained):
    given = trainer.recipe(train=16), *start_from(trained), "Global.epoch_num=2", "Global.use_ema=true"
    whole = trainer.call(*given, out="whole").ok()
    trainer.call(*given, "Global.max_steps=2").ok()
    resumed = trainer.call(*given, "Global.auto_resume=true").ok()
    assert largest_difference(whole.weights(), resumed.weights()) == 0
    trainer.call(*given, "Global.pretrained_weight_share=0.3").refused("use_ema cannot be combined")


@pytest.fixture(scope="module")
def tuned(tmp_path_factory, trained):
    """A run on the sample lines upside down, which the frozen backbone cannot read. Returns its arguments too."""
    with Trainer(tmp_path_factory.mktemp("tuned")) as trainer:
        data = long_lines(trainer.scratch, train=140, val=12, most_crops=2)
        for path in trainer.scratch.glob("*.png"):
            cv2.imwrite(str(path), cv2.imread(str(path))[::-1])
        given = trainer.recipe(edit=freeze_backbone), *start_from(trained), *data, "Global.epoch_num=2"
        given += ("Global.replay_weight=0.05", "Global.backbone_lr_scale=3", "Global.line_views=1")
        return trainer.call(*given).ok(), given


def test_trials_go_into_the_backbone_where_that_pays_and_config_yml_has_the_winner(tuned, trained):
    result, _ = tuned
    assert re.search(r"neck and last blocks .* chosen", result.output)
    section = recorded(result)["Global"]
    assert "settings_to_choose" not in section and section["epoch_num"] == 2
    frozen = tuple(section["freeze_layers"])
    before, after = trained.weights("best_accuracy"), result.weights()
    changed = [key for key in before if not np.array_equal(before[key], after[key])]
    assert frozen and not any(key.startswith(frozen) for key in changed)
    assert any(key.startswith("backbone.") for key in changed) and section["backbone_start_epoch"] == 2


def test_the_backbone_is_held_until_its_epoch_and_then_warms_up(trainer, tuned, trained):
    start = {key: value for key, value in trained.weights("best_accuracy").items() if key.startswith("backbone.")}

    def moved_after(steps):
        given = tuned[0].folder / "config.yml", f"Global.max_steps={steps}", "Global.auto_resume=true"
        weights = trainer.call(*given).ok().weights()
        return max(np.abs(weights[key] - start[key]).max() for key in start)

    epoch = tuned[0].states()["global_step"] // 2
    assert moved_after(epoch) == 0
    assert 0 < moved_after(epoch + 1) < 3 * recorded(tuned[0])["Optimizer"]["lr"]["learning_rate"] / 10


def test_the_recorded_config_gives_the_same_weights_with_no_cache(trainer, tuned):
    result, _ = tuned
    again = trainer.call(result.folder / "config.yml", "Global.feature_cache_mb=0").ok()
    assert "Trial" not in again.output and largest_difference(result.weights(), again.weights()) == 0


def test_the_optimizers_state_has_the_names_of_a_run_without_trials(trainer, tuned):
    given = *tuned[1], "Global.max_steps=1", "Global.freeze_layers=[backbone]"
    first = trainer.fork(*given).ok()
    again = trainer.fork(first.folder / "config.yml", out="again").ok()
    assert "chosen" in first.output
    assert set(load(first.folder / "latest.pdopt")) == set(load(again.folder / "latest.pdopt"))


def test_a_schedule_with_no_single_learning_rate_gets_no_trials(trainer, tuned):
    schedule = "Optimizer.lr={name: Piecewise, decay_epochs: [1], values: [0.001, 0.0001]}"
    assert "so the defaults stay" in trainer.call(*tuned[1], schedule, "Global.max_steps=1").ok().output


def test_what_is_given_is_not_tried_otherwise(trainer, tuned):
    given = "Global.freeze_layers=[backbone]", "Optimizer.lr.learning_rate=0.002", "Global.replay_weight=0"
    result = trainer.call(*tuned[1], *given).ok()
    assert result.output.count("Trial ") == 1 and recorded(result)["Optimizer"]["lr"]["learning_rate"] == 0.002
    assert result.output.index("trial metric") < result.output.index("Effective batch")


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
def test_a_run_that_is_stopped_in_a_trial_and_after_them_ends_the_same(trainer, tuned):
    result, given = tuned
    given += ("Global.auto_resume=true",)
    stopped = trainer.fork(*given, hook="at_pass(50, lambda: kill_self('SIGINT'))").refused(code=128 + signal.SIGINT)
    assert stopped.states()["global_step"] == 0 and "did not raise" not in stopped.output
    assert trainer.call(*given, "Global.max_steps=25").ok().states()["global_step"] == 25
    resumed = trainer.call(*given).ok()
    assert "Trial" not in resumed.output and largest_difference(result.weights(), resumed.weights()) == 0


def test_it_recovers_when_memory_runs_out(trainer, tuned):
    hook = "on_model(lambda model, images: model.training and len(images) > 3 and throw(MemoryError()))"
    result = trainer.fork(
        tuned[0].folder / "config.yml", "Global.backbone_start_epoch=1", "Global.max_steps=3", hook=hook
    ).ok()
    assert "micro-batches of 3" in result.output and "Nothing was skipped" in result.output


@pytest.mark.skipif(sys.platform != "linux", reason="Paddle has gloo on Linux only")
def test_two_ranks_make_the_trials_together(trainer, tuned):
    result = launch(trainer, *tuned[1], "Global.freeze_layers=[backbone]", "Global.epoch_num=1").ok()
    assert "chosen" in result.output and "x 2 device(s)" in result.output and "CER  " in result.output


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs the project's history")
def test_a_run_that_the_last_release_left_unfinished_finishes(trainer, trained):
    release = trainer.scratch / "release"
    command = ["git", "archive", "--format=zip", "b416a30", "ppocr", "tools"]
    zipfile.ZipFile(io.BytesIO(subprocess.check_output(command, cwd=ROOT))).extractall(release)
    data = long_lines(trainer.scratch, train=24, val=8, most_crops=1, rename=with_new_characters)
    given = trainer.recipe(), *start_from(trained)[:2], *data, "Global.epoch_num=5"
    stopped = trainer.run(*given, "Global.max_steps=7", root=release).ok()
    last_step = 3 * recorded(stopped)["Global"]["epoch_num"]
    shutil.copytree(stopped.folder, trainer.scratch / "copy")
    by_its_config = stopped.folder / "config.yml", "Global.max_steps="
    for out, command in (("copy", given), ("out", by_its_config)):
        result = trainer.call(
            *command, "Global.auto_resume=true", "Global.replay_lines=12", "Global.line_views=1", out=out
        ).ok()
        assert "step 7," in result.output and result.states()["global_step"] == last_step
        assert result.records("eval")[-1]["cer"] < 0.5
