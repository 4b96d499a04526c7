"""The data side, through tools/train.py."""

import csv

import pytest

from tests.harness import SAMPLES, largest_difference
from tests.training.shallow import ShallowTrainer, shallow_trainer

trainer = shallow_trainer()

KILL_A_WORKER = """
import multiprocessing
at_pass(1, lambda: [worker.kill() for worker in multiprocessing.active_children()] and None)
"""


def augmented(config):
    config["Train"]["dataset"]["transforms"].insert(1, {"RecAug": None})


def recipe(trainer):
    return trainer.recipe(train=32, val=4, batch=4, edit=augmented)


@pytest.fixture(scope="module")
def clean_weights(tmp_path_factory):
    with ShallowTrainer(tmp_path_factory.mktemp("clean")) as trainer:
        return trainer.call(recipe(trainer)).ok().weights()


def test_a_spreadsheets_files_and_spawned_workers_give_the_same_weights(trainer, clean_weights):
    config = recipe(trainer)
    labels, dictionary = config.with_name("train.txt"), config.with_name("字典.txt")
    rows = [line.replace("/", "\\").split("\t") for line in labels.read_text(encoding="utf-8").splitlines()]
    with open(labels, "w", encoding="utf-16", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows(
            [["图片", "标签"], *rows[:9], [], ["gone.jpg", "1"], *rows[9:]]
        )
    dictionary.write_bytes(b"\xef\xbb\xbf" + (SAMPLES / "rec" / "dict.txt").read_bytes().replace(b"\n", b"\r\n\r\n"))
    overrides = (f"Global.character_dict_path={dictionary}", "Train.loader.num_workers=2", "Eval.loader.num_workers=1")
    result = trainer.run(config, *overrides, env={"PPOCR_START_METHOD": "spawn"}, forked=True).ok()
    assert largest_difference(result.weights(), clean_weights) == 0
    assert result.output.count("recognised UTF-16") == 1
    assert "train.txt:12\tgone.jpg" in (result.folder / "train_data_report.txt").read_text(encoding="utf-8")


def test_killed_workers_leave_the_weights_unchanged(trainer, clean_weights):
    result = trainer.fork(recipe(trainer), "Train.loader.num_workers=2", hook=KILL_A_WORKER).ok()
    assert "Starting another" in result.output and "loader workers replaced" in result.output
    assert largest_difference(result.weights(), clean_weights) == 0


def test_a_wrong_data_dir_is_refused_with_the_remedy(trainer):
    config = trainer.recipe()
    trainer.call(config, f"Train.dataset.data_dir={SAMPLES}").refused("32 missing images", str(SAMPLES / "rec"))


def test_a_label_too_long_for_the_real_model_is_named(trainer):
    config = trainer.recipe()
    labels = config.with_name("train.txt")
    name, label = labels.read_text(encoding="utf-8").splitlines()[0].split("\t")
    with open(labels, "a", encoding="utf-8") as file:
        file.write(f"{name}\t{label[0] * 20}\n")
    result = trainer.call(config, "Global.max_text_length=25", "Global.max_steps=1").ok()
    assert "train.txt:33" in result.output and "would give the 39 steps needed" in result.output
