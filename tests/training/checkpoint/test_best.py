"""A score on part of the evaluation data never displaces, or keeps out, a model that was scored on more."""

import pickle
import shutil

import pytest

from tests.harness import SAMPLES, largest_difference, load
from tests.training.shallow import shallow_trainer

trainer = shallow_trainer()

# `fade` empties that many images, and `restore` puts them back. The metric gives the listed scores in turn.
FLAKY_DRIVE = """
    images = {{path: path.read_bytes() for path in sorted(Path("val/images").iterdir())}}
    fade = lambda count: lambda: [path.write_bytes(b"") for path in list(images)[:count]]
    restore = lambda: [path.write_bytes(content) for path, content in images.items()]
    def scripted(metric, scores=iter({scores})):
        real = metric.get_metric
        metric.get_metric = lambda: {{**real(), "acc": next(scores)}}
        return metric
    after_building("metrics", "build_metric", scripted)
"""


@pytest.fixture
def run(trainer):
    """Eight steps, with an evaluation of ten images after every second."""
    recipe = trainer.recipe(train=8, val=10, batch=2)
    (trainer.scratch / "val" / "images").mkdir(parents=True)
    for line in recipe.with_name("val.txt").read_text(encoding="utf-8").splitlines():
        name = line.split("\t")[0]
        shutil.copy(SAMPLES / "rec" / name, trainer.scratch / "val" / name)
    settings = ["Eval.dataset.data_dir=val", "Global.eval_batch_step=2", "Global.eval_cache_mb=0"]
    settings += ["Global.cal_metric_during_train=false", "Global.trial_batch=false"]  # the metric is for evaluations

    def run(scores, faults, *overrides):
        return trainer.fork(recipe, *settings, *overrides, hook=FLAKY_DRIVE.format(scores=scores) + f"    {faults}")

    return run


def best_of(result):
    states = result.states("best_accuracy")
    return states["global_step"], states["best_model_dict"]["acc"]


@pytest.mark.parametrize("away", [1, 9])
def test_a_drive_that_is_away_for_one_evaluation(run, away):
    result = run([0.6, 0.99, 0.9, 0.7], f"at_evaluation(2, fade({away})); at_evaluation(3, restore)").ok()
    assert best_of(result) == (6, 0.9)
    assert f"{away} of the 10 evaluation samples could not be scored" in result.output
    assert "evaluations that failed: 1" in result.output


def test_a_run_with_most_images_empty_has_no_best_until_they_are_back(run, trainer):
    images = shutil.copytree(trainer.scratch / "val", trainer.scratch / "kept")
    result = run([0.99] * 4, "at_evaluation(1, fade(9))").refused("9 of the 10", "max_bad_sample_ratio", code=1)
    assert not list(result.folder.glob("best*")) and "Nothing was skipped" not in result.output
    shutil.copytree(images, trainer.scratch / "val", dirs_exist_ok=True)
    assert best_of(run([0.6], "pass", "Global.auto_resume=true").ok()) == (8, 0.6)


def test_an_image_that_stays_broken_is_left_out_of_both_models_scores(run):
    # The fourth score is the best model's again, on the nine images that are left.
    result = run([0.9, 0.99, 0.8, 0.85, 0.86], "at_evaluation(2, fade(1))").ok()
    assert "again on this run's evaluation data: acc 0.8500" in result.output
    assert best_of(result) == (8, 0.86)
    assert "samples that an evaluation could not score: 1" in result.output


def test_a_partial_score_does_not_keep_out_a_whole_one(run):
    result = run([0.99, 0.7, 0.6, 0.5, 0.5], "at_evaluation(1, fade(2)); at_evaluation(2, restore)").ok()
    assert best_of(result) == (4, 0.7)


def test_a_partial_score_that_an_earlier_release_stored_is_taken_again(run):
    folder = run([0.5], "pass", "Global.max_steps=2").ok().folder
    states = load(folder / "best_accuracy.states")
    states["best_model_dict"].update(acc=0.99999, unscored=9)
    (folder / "best_accuracy.states").write_bytes(pickle.dumps(states, 2))
    result = run([0.5, 0.96], "pass", "Global.max_steps=4", "Global.auto_resume=true").ok()
    assert best_of(result) == (4, 0.96)
    assert largest_difference(result.weights("best_accuracy"), result.weights()) == 0
