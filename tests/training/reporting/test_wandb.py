"""The real wandb client, offline."""

import os
import signal

import pytest

pytest.importorskip("wandb")

SPY = """
    import threading, wandb
    def spy(name, describe):
        original = getattr(wandb.sdk.wandb_run.Run, name)
        def call(self, *args, **kwargs):
            print("wandb", name, describe(*args, **kwargs), flush=True)
            return original(self, *args, **kwargs)
        setattr(wandb.sdk.wandb_run.Run, name, call)
    spy("finish", lambda exit_code=None, **_: (exit_code, threading.main_thread().is_alive()))
    spy("log_artifact", lambda artifact, aliases: aliases)
"""


@pytest.fixture
def start(trainer):
    folders = {f"WANDB_{name}_DIR": str(trainer.scratch / "wandb") for name in ("CACHE", "DATA", "CONFIG", "ARTIFACT")}
    offline = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", **folders}
    recipe = trainer.recipe(edit=lambda config: config.update(wandb={"project": "test"}))

    def start(*overrides, hook="", warm=False):
        return trainer.start(recipe, *overrides, hook=SPY + f"    {hook}", env=offline, warm=warm)

    return start


def calls(result, name):
    return [line.split(" ", 2)[2] for line in result.output.splitlines() if line.startswith(f"wandb {name} ")]


def test_success_finishes_once_and_uploads_only_the_best(start):
    result = start("Global.eval_batch_step=2", "Global.save_epoch_step=1").finish().ok()
    assert calls(result, "finish") == ["(0, True)"]
    assert calls(result, "log_artifact") == ["['best_accuracy', 'best']"]
    (record,) = result.folder.glob("wandb/offline-run-*/*.wandb")
    assert b"train/loss" in record.read_bytes() and b"eval/best_acc" in record.read_bytes()


def test_the_runs_own_error_is_printed_last(start):
    result = start(hook="on_loss(lambda call, batch: throw(KeyError('boom')) if call else None)").finish()
    assert (result.code, calls(result, "finish")) == (2, ["(2, True)"])
    assert "boom" in result.output.splitlines()[-1]


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_finishes_with_its_exit_code(start, trainer, number):
    running = start(hook="at_pass(2, pause)")
    running.wait_for("paused")
    os.killpg(running.process.pid, number)
    running.wait_for("Stopping after this update")
    (trainer.scratch / "go").touch()
    result = running.finish()
    assert (result.code, calls(result, "finish")) == (128 + number, [f"({128 + number}, True)"])
    assert "To resume" in result.output.splitlines()[-1]


def test_a_failing_wandb_is_one_warning(start):
    hook = "wandb.sdk.wandb_run.Run.log = lambda *_, **__: throw(OSError('no route'))"
    result = start(hook=hook, warm=True).finish().ok()
    assert result.output.count("no route") == 1
    assert calls(result, "finish") == ["(0, True)"]


def test_the_wait_for_a_hanging_wandb_is_bounded(start):
    hook = (
        "from ppocr.training.reporting import wandb_run; wandb_run.FINISH_SECONDS = 1; "
        "wandb.sdk.wandb_run.Run.finish = lambda *_, **__: time.sleep(9999)"
    )
    assert "wandb could not finish" in start("Global.max_steps=1", hook=hook).finish().ok().output


def test_use_wandb_false_wins_over_a_wandb_section(start):
    result = start("Global.use_wandb=false", "Global.max_steps=1", warm=True).finish().ok()
    assert not calls(result, "finish") and not (result.folder / "wandb").exists()
