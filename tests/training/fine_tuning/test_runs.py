"""Fine-tuning through tools/train.py."""

import shutil

import numpy as np
import yaml

from tests.harness import SAMPLES, largest_difference, load
from tests.training.fine_tuning.lines import long_lines

CHARACTERS = (SAMPLES / "rec" / "dict.txt").read_text(encoding="utf-8").split()


def start_from(trained):
    return f"Global.pretrained_model={trained.folder}/best_accuracy", "Global.fine_tune=true"


def test_a_ruinous_run_leaves_the_starting_model_as_the_best(trainer, trained):
    ruinous = "Optimizer.lr.learning_rate=0.3", "Global.backbone_lr_scale=1", "Global.epoch_num=2"
    result = trainer.run(trainer.recipe(val=40), *start_from(trained), *ruinous).ok()
    assert result.records("eval")[-1]["acc"] < result.records("eval")[0]["acc"]
    assert largest_difference(result.weights("best_accuracy"), trained.weights("best_accuracy")) == 0
    assert "no better than the pretrained one, and no worse" in result.output


def test_new_characters_are_learnt_and_the_old_ones_keep_their_outputs(trainer, trained):
    def rename(label):
        return label.replace(CHARACTERS[0], "线").replace(CHARACTERS[1], "号")

    data = long_lines(trainer.scratch, train=160, val=40, most_crops=1, rename=rename)
    faster = "Optimizer.lr.learning_rate=0.003", "Global.epoch_num=8"
    result = trainer.run(trainer.recipe(), *start_from(trained), *data, *faster).ok()
    assert (result.folder / "dictionary" / "dict.txt").read_text(encoding="utf-8").split() == [*CHARACTERS, "号", "线"]
    before, after = trained.weights("best_accuracy")["head.fc.weight"], result.weights()["head.fc.weight"]
    np.testing.assert_array_equal(after[:, :-2], before)
    assert result.records("eval")[-1]["acc"] > result.records("eval")[0]["acc"] + 0.25
    assert "is more than noise" in result.output


def test_resume_is_exact_without_the_pretrained_model_and_micro_batches_change_nothing(trainer, trained):
    start = shutil.copytree(trained.folder, trainer.scratch / "start")
    data = long_lines(trainer.scratch, train=24, val=4, rename=lambda label: label.replace(CHARACTERS[0], "线"))
    recipe = trainer.recipe()
    given = f"Global.pretrained_model={start}/latest", "Global.fine_tune=true", "Global.epoch_num=2", *data
    given += ("Optimizer.lr.learning_rate=0.002", "Optimizer.epsilon=0.001")
    whole = trainer.run(recipe, *given, out="whole").ok()
    split = trainer.run(recipe, *given, "Global.micro_batch_size=3", "Global.use_recompute=1", out="split").ok()
    assert largest_difference(whole.weights(), split.weights()) < 1e-4

    stopped = trainer.run(recipe, *given, "Global.max_steps=4").ok()
    shutil.rmtree(start)
    recorded = yaml.safe_load((stopped.folder / "config.yml").read_bytes())
    assert recorded["Optimizer"]["lr"]["learning_rate"] == 0.002 and recorded["Global"]["new_characters"] == "线"
    resumed = trainer.run(stopped.folder / "config.yml", "Global.auto_resume=true", "Global.max_steps=").ok()
    assert largest_difference(whole.weights(), resumed.weights()) == 0

    key, share = "backbone.conv1.conv.weight", recorded["Global"]["pretrained_weight_share"]
    raw = load(whole.folder / "latest.pdema")["train_state"][key][1]
    assert 0 < share < 1 and np.abs(raw - trained.weights()[key]).max() > 1e-5
    np.testing.assert_allclose(whole.weights()[key], share * trained.weights()[key] + (1 - share) * raw, atol=1e-6)
