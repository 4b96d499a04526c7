"""check_data takes a real update, train tries a batch first, and both say when there is nothing to learn."""

import json
import shutil

import paddle
import pytest

from tests import in_process
from tests.faults import throw
from tests.harness import SAMPLES, largest_difference
from tests.in_process import pasted, refused_by_both, train
from tests.training.check_data.running import Page, check, noise, rows_of, write_image, write_rows
from tests.training.shallow import shallow_trainer

trainer = shallow_trainer()


def test_the_memory_setting_and_the_runs_length_are_reported_and_no_checkpoint_is_written(trainer):
    overrides = "Global.use_recompute=1", "Global.micro_batch_size=3", "Global.eval_batch_step=4"
    checked = check(trainer.scratch, trainer.recipe(), *overrides)
    forecast = checked.data["forecast"]
    assert [forecast[key] for key in ("use_recompute", "micro_batch_size", "updates", "evaluations")] == [1, 3, 8, 2]
    assert forecast["batch_shape"] == [8, 3, 32, 80] and forecast["seconds_per_update"] > 0
    assert forecast["seconds"] == pytest.approx(
        8 * forecast["seconds_per_update"] + 2 * forecast["seconds_per_evaluation"]
    )
    for text in (checked.stderr, checked.page.text):
        assert "recomputation at level 1, micro-batches of 3" in text and "8 updates and 2 evaluation(s)" in text
    assert [path.name for path in (trainer.scratch / "out").rglob("*")] == ["check_data", "report.html"]


def test_the_forecast_of_fine_tuning_says_that_it_leaves_out_the_trials(trainer, trained):
    start = f"Global.pretrained_model={trained.folder}/best_accuracy", "Global.fine_tune=true"
    checked = check(trainer.scratch, trainer.recipe(), *start, "Global.freeze_layers=[backbone]")
    assert checked.data["forecast"]["is_before_trials"] and checked.data["forecast"]["seconds_per_update"] > 0
    assert "leaves out any trials" in checked.stderr


def test_a_failure_in_the_optimizer_is_a_refusal_of_both(trainer, monkeypatch):
    monkeypatch.setattr(paddle.optimizer.Adam, "_create_global_learning_rate", lambda self: throw(ValueError("boom")))
    for limit in ("Global.max_steps=1", "Global.max_steps=8"):
        refused_by_both(trainer.recipe(), "No training step succeeded", "boom", "Optimizer", overrides=[limit])


def test_a_disk_with_no_room_for_the_checkpoints_is_foreseen(trainer, monkeypatch):
    usage = shutil.disk_usage(trainer.scratch)._replace(free=1 << 16)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    in_process.check(trainer.recipe()).refused("Global.save_model_dir", "0 MB free", code=1)


def test_too_many_broken_evaluation_images_are_foreseen(trainer):
    config = trainer.recipe(train=8, val=6)
    (trainer.scratch / "empty.jpg").touch()
    write_rows(config, "val.txt", [*rows_of(config, "val.txt"), *[(trainer.scratch / "empty.jpg", "1")] * 2])
    for command in (in_process.check, train):
        command(config).refused("2 of the 8 evaluation samples", "too many to choose the best model", code=1)


def test_the_trial_changes_neither_the_weights_nor_the_counts(trainer):
    def with_dropout(config):
        config["Architecture"]["Neck"] = {
            "name": "SequenceEncoder",
            "encoder_type": "svtr",
            "dims": 16,
            "hidden_dims": 16,
        }
        config["Train"]["dataset"]["transforms"].insert(1, {"RecAug": None})
        config["Global"].update(max_steps=3, use_ema=True)

    tried, plain = (train(trainer.recipe(edit=with_dropout), f"Global.trial_batch={on}").ok() for on in (True, False))
    assert largest_difference(tried.weights(), plain.weights()) == 0
    progress = [{**each.states()["trainer"]["progress"], "best": None} for each in (tried, plain)]
    assert progress[0] == progress[1]


def test_a_failing_evaluation_is_refused_before_the_first_update_and_costs_no_earlier_run(trainer):
    config = trainer.recipe()
    weights = trainer.call(config, "Global.max_steps=1").ok().weights()
    result = trainer.fork(config, hook="on_model(lambda model, images: model.training or throw(ValueError('boom')))")
    result.refused("The first evaluation fails", "boom")
    assert "global_step" not in result.output and largest_difference(result.weights(), weights) == 0


def relabelled(config, change):
    rows = rows_of(config, "train.txt")
    write_rows(config, "train.txt", [(image, json.dumps(change(json.loads(label)))) for image, label in rows])
    return config


def each_box(**fields):
    return lambda boxes: [{**box, **fields} for box in boxes]


@pytest.mark.parametrize(
    "change, phrase",
    [
        (each_box(transcription="###"), '### (or *) means "ignored"'),
        (each_box(transcription="*"), '### (or *) means "ignored"'),
        (lambda boxes: [], "No image in Train.dataset.label_file_list has a box"),
        (each_box(points=[[0.1, 0.1], [0.5, 0.1], [0.5, 0.2], [0.1, 0.2]]), "in pixels"),
        (each_box(points=[[9, 9], [90, 9], [9, 40], [90, 40]]), "edges cross: train.txt:1"),
    ],
)
def test_boxes_with_nothing_to_learn_from_are_refused_unless_overridden(trainer, change, phrase):
    config = relabelled(trainer.recipe("det", train=2, val=1, batch=2), change)
    message = refused_by_both(config, phrase, "nothing to learn from")
    ending = train(config, "Global.max_steps=1", *pasted(message)).ok().output.rpartition("Latest checkpoint")[2]
    assert "learnt nothing" in ending and phrase in ending


@pytest.mark.parametrize(
    "kind, override, cause",
    [
        ("rec", "Global.max_steps=2", "2 updates are too few from scratch"),
        ("rec", "Optimizer.lr.learning_rate=1e-9", "learning_rate is 1e-09, which is too low"),
        ("rec", "Eval.dataset.transforms.DecodeImage.img_mode=RGB", "img_mode is RGB"),
        ("cls", "Optimizer.lr.learning_rate=0", "commonest class"),
    ],
)
def test_a_run_that_learnt_nothing_ends_with_the_likeliest_cause(trainer, kind, override, cause):
    ending = train(trainer.recipe(kind, train=8), override).ok().output.rpartition("Latest checkpoint")[2]
    assert "The model has learnt nothing" in ending and cause in ending


def test_the_page_says_what_becomes_of_an_entry_of_several_characters(trainer):
    entries = ["<unk>", "ch", "क्ष", "👍🏽"]
    config, dictionary = trainer.recipe(train=8), trainer.scratch / "dict.txt"
    dictionary.write_text(
        (SAMPLES / "rec" / "dict.txt").read_text(encoding="utf-8") + "\n".join(entries), encoding="utf-8"
    )
    result = in_process.check(config, f"Global.character_dict_path={dictionary}").ok()
    text = Page((result.folder / "check_data" / "report.html").read_text(encoding="utf-8")).text
    assert f"entries of several characters, 4: {' '.join(entries)}" in text and "never taught and never read" in text


def test_the_page_counts_every_upright_crop(trainer):
    config = trainer.recipe(train=6)
    upright = [(write_image(trainer.scratch / f"{seed}.png", noise(seed, 80, 32)), "123") for seed in range(2)]
    write_rows(config, "train.txt", [*rows_of(config, "train.txt"), *upright])
    output = in_process.check(config).ok().output
    assert "2 crops stored upright, taller than wide: train.txt:7" in output and "That is 25% of the crops" in output
