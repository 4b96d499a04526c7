"""Faults injected into tools/train.py: each is survived or explained."""

import os
import re
import signal
import time

import numpy as np
import pytest

from ppocr.training.runtime import liveness
from tests.harness import largest_difference, wait_for
from tests.training.shallow import SCRIPT, ShallowTrainer, shallow_trainer

trainer = shallow_trainer()

posix_only = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")

LINE_11 = "train_010.jpg"


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    with ShallowTrainer(tmp_path_factory.mktemp("reference")) as trainer:
        recipe = trainer.recipe(train=16, val=4, batch=4)
        return recipe, trainer.call(recipe).ok()


def processes_in_session(session):
    def is_member(pid):
        try:
            return os.getsid(pid) == session and liveness.start_of(pid)
        except OSError:
            return False

    return [pid for pid in map(int, filter(str.isdecimal, os.listdir("/proc"))) if is_member(pid)]


def test_a_non_finite_sample_skips_its_update_and_is_named(trainer):
    result = trainer.fork(trainer.recipe(), hook=f"fill_image({LINE_11!r}, float('nan'))").ok()
    assert result.output.count("These fail on their own: train.txt:11.") == 2
    assert "updates with a non-finite loss or gradient: 2" in result.output
    assert all(np.isfinite(value).all() for value in result.weights().values())


def test_a_batch_that_raises_is_left_out_of_its_update_and_named(trainer):
    hook = f"""
        fill_image({LINE_11!r}, 7)
        on_loss(lambda call, batch: throw(KeyError("boom")) if batch[0].max() == 7 else None)
    """
    result = trainer.fork(trainer.recipe(), "Global.grad_accum_steps=2", hook=hook).ok()
    assert result.output.count("raised KeyError: 'boom'. These fail on their own: train.txt:11.") == 2
    assert result.states()["trainer"]["progress"]["applied_updates"] == 4
    assert "had no usable sample: 2" in result.output


def test_errors_in_every_batch_end_the_run_with_the_error(trainer):
    result = trainer.fork(trainer.recipe(), hook="on_loss(lambda call, batch: throw(KeyError('boom')))")
    result.refused("The first training step fails in Loss", "boom")
    result = trainer.fork(
        trainer.recipe(),
        "Global.epoch_num=4",
        hook="on_loss(lambda call, batch: throw(KeyError('boom')) if call > 1 else None)",
    )
    result.refused("Too many batches have failed: 10", "boom", code=1)


def test_divergence_leaves_the_last_good_checkpoint(trainer, reference):
    hook = """
        passes = []
        def wreck(model, images):
            passes.extend([1] * (model.training and paddle.is_grad_enabled()))
            if len(passes) == 6:
                model.head.fc.weight.set_value(paddle.full_like(model.head.fc.weight, 3e38))
        on_model(wreck)
    """
    result = trainer.fork(reference[0], hook=hook).refused("diverged", "learning_rate", code=1)
    assert result.states()["global_step"] == 4


def test_routine_overflows_are_no_fault_but_a_collapsing_scale_is(trainer):
    hook = """
        class Overflow(paddle.autograd.PyLayer):
            forward = staticmethod(lambda ctx, x: x * 1)
            backward = staticmethod(lambda ctx, grad: grad * float("inf") if ({when}) else grad)
        wrap = lambda loss: lambda *args: {{"loss": Overflow.apply(loss(*args)["loss"])}}
        after_building("losses", "build_loss", wrap)
    """
    amp = [
        "Global.use_amp=true",
        "Global.use_dynamic_loss_scaling=true",
        "Global.scale_loss=4096",
        "Global.epoch_num=4",
    ]
    routine = trainer.fork(trainer.recipe(), *amp, hook=hook.format(when="grad > 2")).ok()
    assert routine.states()["trainer"]["loss_scale"]["value"] == 2
    assert "(routine): 11" in routine.output and "Skipped an update" not in routine.output
    collapse = trainer.fork(
        trainer.recipe(), *amp, "Global.scale_loss=0.01", hook=hook.format(when="True"), out="other"
    )
    collapse.refused("loss scale has collapsed", code=1)


def test_a_failing_warp_ctc_is_replaced_after_one_warning(trainer, reference):
    hook = """
        use_stock_kernels()
        message = "(PreconditionNotMet) warp-ctc [version 2] Error in get_workspace_size: execution failed"
        paddle.nn.functional.ctc_loss = lambda *args, **kwargs: throw(RuntimeError(message))
    """
    result = trainer.fork(reference[0], "Global.max_steps=3", hook=hook).ok()
    assert result.output.count("warp-ctc failed") == 1
    losses = [[record["loss"] for record in each.records("train")[:3]] for each in (result, reference[1])]
    assert losses[0] == pytest.approx(losses[1], rel=1e-3)


def test_a_training_metric_that_fails_changes_nothing_but_the_log(trainer, reference):
    hook = """
        from ppocr.postprocess import build_post_process
        kind = type(build_post_process({"name": "CTCLabelDecode"}, {}))
        kind.__call__ = lambda *args, call=kind.__call__: throw(KeyError("boom")) if once("decode") else call(*args)
    """
    result = trainer.fork(reference[0], "Global.trial_batch=false", hook=hook).ok()
    assert result.output.count("boom") == 1
    assert largest_difference(result.weights(), reference[1].weights()) == 0


def test_a_failed_evaluation_does_not_cost_the_weights(trainer, reference):
    hook = "on_model(lambda model, images: model.training or throw(ValueError('boom')))"
    result = trainer.fork(reference[0], "Global.eval_batch_step=3", "Global.trial_batch=false", hook=hook)
    result.refused("no evaluation succeeded", "boom", code=1)
    assert largest_difference(result.weights(), reference[1].weights()) == 0


@posix_only
@pytest.mark.parametrize(
    "name, number, origin", [("SIGSEGV", 6, "the last checkpoint"), ("SIGABRT", 2, "the beginning")]
)
def test_a_native_crash_is_explained_and_restarted_with_less_memory(trainer, reference, name, number, origin):
    hook = f"once('crash') and at_pass({number}, lambda: kill_self('{name}'))"
    result = trainer.run(reference[0], hook=hook, warm=name == "SIGABRT").ok()
    for text in (result.output, (result.folder / "train.log").read_text(encoding="utf-8")):
        assert f"ended by {name} at step {number}, during the forward and backward pass" in text
        assert f"Restart 1 of 2, from {origin}, with less memory" in text
    assert "recomputation at level 1" in result.output
    assert largest_difference(result.weights(), reference[1].weights()) == 0


@posix_only
def test_restarts_are_bounded_and_leave_no_process(trainer):
    hook = "at_pass(1, lambda: kill_self('SIGKILL'))"
    running = trainer.start(
        trainer.recipe(), "Global.max_restarts=1", "Train.loader.num_workers=2", hook=hook, warm=True
    )
    running.finish().refused("SIGKILL", "ran out of memory", "restarted 1 time(s)", code=1)
    wait_for(lambda: not processes_in_session(running.process.pid), "the workers to end")


def test_a_lost_device_gets_a_new_process(trainer):
    error = "OSError('(External) CUBLAS error(13). CUBLAS_STATUS_EXECUTION_FAILED')"
    result = trainer.run(trainer.recipe(), hook=f"once('fault') and at_pass(6, lambda: throw({error}))", warm=True).ok()
    assert re.search("could not go on at step 6.*CUBLAS.*Restart 1", result.output)


@posix_only
@pytest.mark.parametrize("signals, code", [([signal.SIGINT] * 2, 130), ([9], -9)])
def test_a_second_ctrl_c_or_killing_the_parent_ends_everything_at_once(trainer, signals, code):
    running = trainer.start(trainer.recipe(), "Train.loader.num_workers=2", hook="at_pass(2, pause)", warm=True)
    running.wait_for("paused")
    assert len(processes_in_session(running.process.pid)) >= 4
    for earlier in signals[:-1]:
        os.killpg(running.process.pid, earlier)
        running.wait_for("Stopping after this update")
        time.sleep(1)  # the child said that; two signals that both find the watchdog asleep count as one
    os.kill(running.process.pid, signals[-1])
    assert running.finish().code == code
    wait_for(lambda: not processes_in_session(running.process.pid), "the children to end")
    assert "global_step: 2" not in running.output


def test_the_watchdog_stands_aside_under_a_debugger(trainer):
    probe = "import sys, bdb; from ppocr.training.runtime.watchdog import should_watch; sys.exit(7 + should_watch())"
    root = {"PYTHONPATH": os.path.dirname(os.path.dirname(os.path.dirname(__file__)))}
    assert trainer.run("", launcher=["-c", probe], env=root, script=SCRIPT).code == 7
    light = probe.replace(", bdb", ", ppocr.training.cli").replace(
        "7 +", "7 + 2 * ('yaml' in sys.modules or 'numpy' in sys.modules) +"
    )
    assert trainer.run("", launcher=["-c", light], env=root, script=SCRIPT).code == 8
