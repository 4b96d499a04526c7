"""Checkpoints and resume, through tools/train.py."""

import os
import pickle
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from tests.harness import SAMPLES, Trainer, largest_difference, load
from tests.training.shallow import ShallowTrainer, shallow_trainer

trainer = shallow_trainer()

FIXTURES = Path(__file__).parent


def augmented(config):
    config["Train"]["dataset"]["transforms"].insert(1, {"RecAug": None})
    config["Global"].update(use_ema=True, ema_decay=0.9, eval_batch_step=[0, 3], save_epoch_step=1)
    config["Global"].update(use_amp=True, scale_loss=64, use_dynamic_loss_scaling=True)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    """A recipe with augmentation, EMA and a loss scale, and its uninterrupted run."""
    with ShallowTrainer(tmp_path_factory.mktemp("reference")) as trainer:
        recipe = trainer.recipe(train=16, val=4, batch=4, edit=augmented)
        return recipe, trainer.call(recipe).ok()


def assert_identical(result, expected):
    for name in ("latest", "best_accuracy", "iter_epoch_1"):
        assert largest_difference(result.weights(name), expected.weights(name)) == 0
    assert (result.folder / "latest.pdopt").read_bytes() == (expected.folder / "latest.pdopt").read_bytes()
    assert result.states()["trainer"]["loss_scale"] == expected.states()["trainer"]["loss_scale"]
    assert [record["step"] for record in result.records("train")] == list(range(1, 9))


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize("name, to_group", [("SIGINT", True), ("SIGTERM", False)])
def test_a_signal_saves_and_the_printed_command_resumes_bit_for_bit(trainer, reference, name, to_group):
    recipe, expected = reference
    is_warm = name != "SIGTERM"  # Paddle takes that one while it is imported
    hook = "once('pause') and at_pass(3, pause)"
    running = trainer.start(recipe, "Train.loader.num_workers=2", hook=hook, warm=is_warm)
    running.wait_for("paused")
    (os.killpg if to_group else os.kill)(running.process.pid, getattr(signal, name))
    running.wait_for("Stopping after this update")
    (trainer.scratch / "go").touch()
    stopped = running.finish().refused("after step 3", code=128 + getattr(signal, name))
    assert stopped.states()["global_step"] == 3

    command = shlex.split(stopped.output.rpartition("To resume: ")[2])
    subprocess.run([*command, "Train.loader.num_workers=1"], cwd=trainer.scratch, check=True, capture_output=True)
    assert_identical(stopped, expected)


@pytest.mark.parametrize(
    "where",
    [
        "'.staging' in str(source)",
        "'.replaced' in str(target) and 'latest.pdp' in str(source)",
        "'.committed' in str(source) and 'latest.pdp' in str(source)",
    ],
    ids=["writing", "clearing the way", "moving into place"],
)
def test_kill_9_in_a_save_leaves_a_whole_set(trainer, reference, where):
    recipe, expected = reference
    hook = f"""
        passes, replace = [], os.replace
        on_loss(lambda call, batch: passes.append(call) if call else None)
        def killing(source, target):
            if len(passes) == 4 and {where}:
                os.kill(os.getpid(), 9)
            replace(source, target)
        os.replace = killing
        os.link = os.symlink = None  # as on a mounted cloud drive
    """
    killed = trainer.fork(recipe, hook=hook)
    assert abs(killed.code) == 9
    assert all(load(path) for kind in ("pd*", "states") for path in killed.folder.glob(f"[!.]*.{kind}"))
    resumed = trainer.call(recipe, "Global.auto_resume=true").ok()
    assert f"step {3 if 'staging' in where else 4}," in resumed.output
    assert_identical(resumed, expected)
    assert not list(resumed.folder.glob(".*"))


def test_a_full_disk_keeps_the_last_checkpoint_and_fails_only_at_the_end(trainer, reference):
    hook = """
        passes, save = [], paddle.save
        on_loss(lambda call, batch: passes.append(call) if call else None)
        def failing(content, path):
            save(content, path)
            if len(passes) > 4:
                os.truncate(path, 100)
                raise OSError(28, "No space left on device")
        paddle.save = failing
    """
    result = trainer.fork(reference[0], hook=hook).refused("could not be saved", "No space left", code=1)
    assert result.states()["global_step"] == 4
    assert largest_difference(result.weights(), reference[1].weights("iter_epoch_1")) == 0
    assert not list(result.folder.glob(".*"))


def test_the_timer_saves_inside_an_epoch(trainer):
    hook = "at_pass(3, lambda: os._exit(9))"
    result = trainer.run(
        trainer.recipe(), "Global.save_interval_minutes=1e-6", "Global.max_restarts=0", hook=hook, warm=True
    )
    assert result.refused("exit code 9", "step 3", code=1).states()["global_step"] == 2


def test_more_epochs_and_a_new_learning_rate_take_effect_and_the_best_is_kept(trainer, reference):
    recipe, finished = reference
    source = shutil.copytree(finished.folder, trainer.scratch / "first")
    states = load(source / "best_accuracy.states")
    states["best_model_dict"]["acc"] = 0.99
    (source / "best_accuracy.states").write_bytes(pickle.dumps(states, 2))

    overrides = ["Global.epoch_num=3", "Optimizer.lr.learning_rate=0.5", "Global.log_smooth_window=1"]
    result = trainer.call(recipe, f"Global.checkpoints={source}/latest", *overrides).ok()
    assert "epoch_num was 2 and is now 3" in result.output and "the learning rate was" in result.output
    assert result.records("train")[0]["step"] == 9
    assert 0.1 < result.records("train")[0]["lr"] <= 0.5
    assert result.states()["best_model_dict"]["acc"] == 0.99
    assert largest_difference(result.weights("best_accuracy"), finished.weights("best_accuracy")) == 0


def test_resuming_from_bare_weights_keeps_the_folders_best_too(trainer, reference):
    folder = shutil.copytree(reference[1].folder, trainer.scratch / "out")
    (folder / "latest.states").unlink()
    states = load(folder / "best_accuracy.states")
    (folder / "best_accuracy.states").write_bytes(pickle.dumps({**states, "best_model_dict": {"acc": 0.99}}, 2))
    result = trainer.call(reference[0], f"Global.checkpoints={folder}/latest", "Global.max_steps=1").ok()
    assert "starts at epoch 1" in result.output
    assert largest_difference(result.weights("best_accuracy"), reference[1].weights("best_accuracy")) == 0


def test_a_changed_batch_size_or_data_says_what_happens_to_the_position(trainer):
    recipe = trainer.recipe()
    trainer.call(recipe, "Global.max_steps=3").ok()
    smaller = ["Global.auto_resume=true", "Train.loader.batch_size_per_card=5"]
    assert (
        "after its first 24 samples, 4 of them again"
        in trainer.call(recipe, *smaller, "Global.max_steps=4").ok().output
    )
    assert "epoch 1 starts again" in trainer.call(trainer.recipe(train=30), *smaller, "Global.max_steps=5").ok().output


def test_upstreams_checkpoint_resumes_at_its_next_epoch_and_its_best_is_scored_again(trainer, reference):
    recipe, finished = reference
    folder = shutil.copytree(finished.folder, trainer.scratch / "out")
    for name in ("iter_epoch_1", "best_accuracy"):
        states = {"best_model_dict": {"acc": 1.0}, "epoch": 1, "global_step": 4}
        (folder / f"{name}.states").write_bytes(pickle.dumps(states, 2))
    result = trainer.call(recipe, f"Global.checkpoints={folder}/iter_epoch_1.pdparams").ok()
    assert "goes on with epoch 2" in result.output and "best_accuracy again" in result.output
    assert result.states()["best_model_dict"]["acc"] < 1
    assert largest_difference(result.weights(), finished.weights()) == 0


def test_a_fresh_run_sets_the_old_one_aside_and_can_start_from_its_weights(trainer, reference):
    recipe, finished = reference
    folder = shutil.copytree(finished.folder, trainer.scratch / "out")
    weights = folder / "iter_epoch_2"
    result = trainer.call(recipe, f"Global.pretrained_model={weights}", "Global.max_steps=1").ok()
    (aside,) = (folder / "previous_runs").iterdir()
    assert str(aside) in result.output
    for path in filter(Path.is_file, finished.folder.rglob("*")):
        assert (aside / path.relative_to(finished.folder)).read_bytes() == path.read_bytes()
    assert largest_difference(result.weights("iter_epoch_2"), finished.weights("iter_epoch_2")) == 0
    assert result.states()["global_step"] == 1 and not (folder / "iter_epoch_1.pdparams").exists()


@pytest.mark.parametrize("version", sorted(path.name for path in FIXTURES.glob("format_*")))
def test_every_stored_format_resumes(tmp_path, version):
    trainer = Trainer(tmp_path)
    folder = shutil.copytree(FIXTURES / version, trainer.scratch / "out")
    shutil.copytree(SAMPLES / "rec", trainer.scratch / "train_data_sample" / "rec")
    before = load(folder / "latest.states")["global_step"]
    result = trainer.call(folder / "recipe.yml", "Global.auto_resume=true", f"Global.max_steps={before + 1}").ok()
    assert "afresh" not in result.output and "has changed" not in result.output
    assert [record["step"] for record in result.records("train")] == [before + 1]
    assert load(folder / "latest.pdema")["step"] == before + 1
