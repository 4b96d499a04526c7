"""A run folder that is held open, lost, read-only, copied or used again."""

import os
import shutil
import signal

import pytest

from tests.harness import SAMPLES, largest_difference, load
from tests.training.shallow import SCRIPT, ShallowTrainer, shallow_trainer

trainer = shallow_trainer()

RESUME = "Global.auto_resume=true"


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    with ShallowTrainer(tmp_path_factory.mktemp("reference")) as trainer:
        recipe = trainer.recipe(
            edit=lambda config: config["Global"].update(epoch_num=4, save_epoch_step=1), train=8, batch=4
        )
        return recipe, trainer.call(recipe).ok()


@pytest.fixture
def finished(trainer, reference):
    return shutil.copytree(reference[1].folder, trainer.scratch / "out")


def contents(folder, pattern="*"):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob(pattern) if path.is_file()}


def test_a_file_held_through_the_last_save_is_named_and_nothing_is_mixed_or_lost(trainer, reference):
    recipe, expected = reference
    held = trainer.scratch / "out" / "latest.pdparams"
    result = trainer.fork(recipe, hook="at_pass(3, lambda: hold_open('out/latest.pdparams'))")
    result.refused("Training is complete", f"{held} is held open", str(held.with_name(".committed")), code=1)
    assert "intact" not in result.output
    for suffix in ("pdparams", "pdopt", "states"):
        assert held.with_suffix(f".{suffix}").read_bytes() == held.with_name(f"iter_epoch_1.{suffix}").read_bytes()

    trainer.fork(recipe, hook="hold_open('out/latest.pdparams')").refused(f"{held} is held open")
    resumed = trainer.call(recipe, RESUME).ok()
    for name in ("latest", "best_accuracy", "iter_epoch_2", "iter_epoch_3"):
        assert largest_difference(resumed.weights(name), expected.weights(name)) == 0
    assert not list(resumed.folder.glob(".*"))


def test_a_resume_goes_on_while_a_file_is_held(trainer, reference, finished):
    hook = "hold_open('out/latest.pdopt'); at_pass(3, let_go)"
    result = trainer.fork(reference[0], RESUME, "Global.epoch_num=6", hook=hook).ok()
    assert result.output.count("latest.pdopt is held open") == 1
    assert (result.states("iter_epoch_5")["global_step"], result.states()["global_step"]) == (10, 12)


def test_a_held_checkpoint_stops_a_new_run_before_anything_has_moved(trainer, reference, finished):
    before = contents(finished, "*.pd*")
    trainer.fork(reference[0], hook="hold_open('out/latest.pdparams')").refused("latest.pdparams is held open")
    assert contents(finished, "*.pd*") == before


def test_a_new_run_takes_the_old_export_and_page_aside_and_passes_over_a_held_log(trainer, reference, finished):
    (finished / "inference").mkdir()
    for name in ("inference/inference.yml", "mistakes.html"):
        (finished / name).write_text("old", encoding="utf-8")
    before = contents(finished)
    trainer.fork(reference[0], "Global.max_steps=1", hook="hold_open('out/train.log')").ok()
    (aside,) = (finished / "previous_runs").iterdir()
    assert contents(aside) == before
    assert not (finished / "inference").exists() and not (finished / "mistakes.html").exists()


def test_keep_checkpoints_keeps_the_new_ones_after_a_resume_from_an_earlier_epoch(trainer, reference, finished):
    earlier = f"Global.checkpoints={finished / 'iter_epoch_1'}"
    trainer.call(reference[0], earlier, "Global.epoch_num=2", "Global.keep_checkpoints=1").ok()
    assert sorted(path.stem[-1] for path in finished.glob("iter_epoch_*.states")) == ["2", "3", "4"]
    assert load(finished / "iter_epoch_2.states")["trainer"]["epoch_num"] == 2


def test_a_resume_with_a_reordered_dictionary_is_refused(trainer, reference, finished):
    entries = (SAMPLES / "rec" / "dict.txt").read_text(encoding="utf-8").splitlines()
    entries[2:4] = entries[3], entries[2]
    (trainer.scratch / "dict.txt").write_text("\n".join(entries), encoding="utf-8")
    before = contents(finished / "dictionary")
    result = trainer.call(reference[0], RESUME, "Global.epoch_num=5", "Global.character_dict_path=dict.txt")
    result.refused(f"entry 3 is {entries[3]!r}", f"character_dict_path={finished / 'dictionary' / 'dict.txt'}")
    assert contents(finished / "dictionary") == before


def test_a_folder_that_vanishes_is_made_again_with_the_dictionary_that_the_run_began_with(trainer, reference):
    recipe, expected = reference
    shutil.copy(SAMPLES / "rec" / "dict.txt", trainer.scratch)
    hook = """
        import shutil
        at_pass(7, lambda: Path("dict.txt").write_text("edited") and shutil.rmtree("out"))
        def falling(metric, scores=iter([0.9, 0.1])):
            metric.get_metric = lambda: {"acc": next(scores)}
            return metric
        after_building("metrics", "build_metric", falling)
    """
    overrides = (
        "Global.character_dict_path=dict.txt",
        "Global.eval_batch_step=4",
        "Global.cal_metric_during_train=false",
        "Global.trial_batch=false",
    )
    result = trainer.fork(recipe, *overrides, hook=hook).ok()
    assert "is made again" in result.output and (result.folder / "config.yml").is_file()
    assert contents(result.folder / "dictionary") == contents(expected.folder / "dictionary")
    for name in ("latest", "best_accuracy"):
        assert largest_difference(result.weights(name), expected.weights()) == 0


def test_a_folder_that_turns_read_only_is_explained(trainer, reference):
    result = trainer.fork(reference[0], hook="at_pass(3, lambda: make_read_only('out'))")
    result.refused("could not be saved", "Read-only file system", "step 2 is intact", code=1)


def test_a_stop_whose_save_fails_says_which_step_is_on_disk(trainer, reference):
    hook = "at_pass(3, lambda: make_read_only('out') or signal.raise_signal(signal.SIGTERM))"
    result = trainer.fork(reference[0], hook=hook)
    result.refused("after step 3. That step was not saved", "Read-only", "step 2 is intact", code=128 + signal.SIGTERM)


@pytest.mark.skipif(os.name != "posix", reason="needs RLIMIT_FSIZE")
def test_a_full_temporary_folder_is_named(trainer, reference):
    import resource

    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    result = trainer.run(reference[0], env={"TMPDIR": str(trainer.scratch)}, preexec_fn=no_room, script=SCRIPT)
    result.refused(f"temporary folder ({trainer.scratch}", "TMPDIR", code=1)
    assert not list(trainer.scratch.glob("ppocr-status-*"))


def test_a_live_runs_folder_is_refused_and_a_copy_of_it_resumes(trainer, reference):
    recipe, expected = reference
    live = trainer.start(recipe, hook="at_pass(7, pause)", warm=True)
    live.wait_for("paused")
    trainer.call(recipe).refused("Another run is using")
    shutil.copytree(live.folder, trainer.scratch / "copy")
    copy = trainer.call(recipe, RESUME, out="copy").ok()
    (trainer.scratch / "go").touch()
    for result in (copy, live.finish().ok()):
        assert largest_difference(result.weights(), expected.weights()) == 0
    assert "Another run" not in (live.folder / "train.log").read_text(encoding="utf-8")
