"""The faults that users reported, from the clone and from inside a checkout."""

import functools
import re

import pytest

from ppocr.training.runtime import liveness
from tests.harness import ROOT, wait_for
from tests.tools.checkouts import KINDS, UPSTREAM, vendored


@pytest.fixture(scope="module", params=["standalone", *KINDS])
def root(request, tmp_path_factory):
    return ROOT if request.param == "standalone" else vendored(request.param, tmp_path_factory.mktemp("checkout"))


@pytest.fixture
def run(trainer, root):
    """A checkout's imports can fail by their order, so it gets a new interpreter."""
    return functools.partial(trainer.run, root=root, warm=root == ROOT)


def test_a_native_abort_is_restarted_with_the_whole_batch_in_less_memory_and_leaves_no_process(trainer, run):
    hook = """
        import multiprocessing
        def abort():
            print("workers", *(worker.pid for worker in multiprocessing.active_children()), flush=True)
            os.abort()
        once("abort") and at_pass(2, abort)
    """
    result = run(
        trainer.recipe(), "Train.loader.num_workers=1", "Global.max_steps=2", hook=hook, warm=not UPSTREAM
    ).ok()
    assert "at step 2, during the forward and backward pass" in result.output
    assert "recomputation at level 1, the batch kept whole" in result.output
    (worker,) = re.findall(r"^workers (\d+)$", result.output, re.MULTILINE)
    wait_for(lambda: not liveness.start_of(int(worker)), "the worker to end")


def test_wandb_is_finished_and_the_runs_own_error_comes_last(trainer, run):
    pytest.importorskip("wandb")
    hook = """
        import wandb
        Run = wandb.sdk.wandb_run.Run
        Run.finish = lambda self, exit_code, real=Run.finish: print("finish", exit_code) or real(self, exit_code)
        on_loss(lambda call, batch: throw(KeyError("boom")) if call else None)
    """
    folders = {f"WANDB_{name}_DIR": str(trainer.scratch / "wandb") for name in ("CACHE", "DATA", "CONFIG", "ARTIFACT")}
    offline = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", **folders}
    result = run(trainer.recipe(), "Global.use_wandb=true", hook=hook, env=offline, warm=False)
    assert (result.code, result.output.count("finish 2")) == (2, 1) and "boom" in result.output.splitlines()[-1]


def test_detection_takes_images_with_no_boxes_and_uses_each_epochs_last_batch(trainer, run):
    recipe = trainer.recipe("det", train=5, val=3, batch=2)
    for name in ("train.txt", "val.txt"):
        first, *rest = recipe.with_name(name).read_text(encoding="utf-8").splitlines(keepends=True)
        recipe.with_name(name).write_text("".join([first.split("\t")[0], "\t[]\n", *rest]), encoding="utf-8")
    hook = "on_model(lambda model, images: print('images', model.training, len(images)))"
    overrides = "Train.loader.drop_last=false", "Train.loader.num_workers=1", "PostProcess.max_candidates=5"
    result = run(recipe, *overrides, "Global.trial_batch=false", hook=hook).ok()
    seen = re.findall(r"^images (\w+) (\d)", result.output, re.MULTILINE)
    assert seen == [("True", size) for size in "221221"] + [("False", "1")] * 3
    assert "Nothing was skipped" in result.output


def test_a_failing_warp_ctc_costs_one_warning_and_no_update(trainer, run):
    hook = """
        use_stock_kernels()
        message = "(PreconditionNotMet) warp-ctc [version 2] Error in get_workspace_size: execution failed"
        paddle.nn.functional.ctc_loss = lambda *args, **kwargs: throw(RuntimeError(message))
    """
    result = run(trainer.recipe(), "Global.max_steps=3", hook=hook).ok()
    assert result.output.count("warp-ctc failed") == 1
    assert result.states()["trainer"]["progress"]["applied_updates"] == 3
