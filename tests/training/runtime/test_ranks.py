"""Two CPU processes over gloo on loopback."""

import os
import socket
import sys

import pytest

from tests.harness import largest_difference

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Paddle has gloo on Linux only")

GLOO = {"PADDLE_DISTRI_BACKEND": "gloo", "GLOO_SOCKET_IFNAME": "lo"}


def launch(trainer, recipe, *overrides, hook="pass", warm=True):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = ["-m", "paddle.distributed.launch", "--host", "127.0.0.1", "--nproc_per_node", "2"]
    launcher += ["--start_port", str(port)]
    result = trainer.run(recipe, *overrides, launcher=launcher, env=GLOO, hook=hook, warm=warm)
    result.output += (trainer.scratch / "log" / "workerlog.1").read_text(encoding="utf-8")
    return result


def test_2_ranks_by_2_equal_1_rank_by_4(trainer):
    def edit(config):
        config["Global"]["freeze_bn"] = True
        config["Global"]["save_epoch_step"] = 1
        # Adam's usual epsilon, or a high rate, magnifies rounding that differs by processor.
        config["Optimizer"]["epsilon"] = config["Optimizer"]["lr"]["learning_rate"] = 1e-3
        config["Train"]["loader"]["drop_last"] = False
        config["Eval"]["loader"]["batch_size_per_card"] = 3

    hook = """
        reduce = paddle.distributed.all_reduce
        paddle.distributed.all_reduce = lambda *args, **kwargs: print("all-reduce") or reduce(*args, **kwargs)
        on_model(lambda model, images: model.training or print("evaluated", len(images)))
    """
    recipe = trainer.recipe(train=35, batch=4, edit=edit)  # the last update has one short batch, for one rank
    one = trainer.fork(recipe, "Global.grad_accum_steps=4", out="one").ok()
    two = launch(trainer, recipe, "Global.grad_accum_steps=2", "Global.trial_batch=false", hook=hook, warm=False).ok()

    assert largest_difference(one.weights(), two.weights()) < 1e-5
    assert largest_difference(one.weights(), one.weights("iter_epoch_1")) > 1e-3
    assert two.output.count("all-reduce") == 2 * 2 * 6  # on each rank, the counts and then every gradient at once
    assert sorted(line[-1] for line in two.output.splitlines() if line.startswith("evaluated")) == ["2", "3", "3"]
    assert two.records("eval")[0]["norm_edit_dis"] == pytest.approx(one.records("eval")[0]["norm_edit_dis"])
    assert sorted(os.listdir(two.folder)) == sorted(os.listdir(one.folder))


def test_ranks_agree_on_a_retry_a_skip_and_a_restart(trainer):
    hook = """
        def fault(call, batch):
            if call == 1:
                raise MemoryError()
            if call == 7:
                kill_self("SIGSEGV")
            return float("nan") if call == 4 else None
        if os.environ["PADDLE_TRAINER_ID"] == "1" and once("faults"):
            on_loss(fault)
    """
    result = launch(trainer, trainer.recipe(batch=4), hook=hook).ok()
    first_rank = (result.folder / "train.log").read_text(encoding="utf-8")
    assert first_rank.index("recomputation at level 1") < first_rank.index("global_step: 1,")
    assert "updates with a non-finite loss or gradient: 1" in first_rank
    assert "ended by SIGSEGV at step 6" in result.output and "resume from" in first_rank
    assert result.states()["trainer"]["progress"]["applied_updates"] == 7


def test_what_another_rank_cannot_load_is_reported_and_its_loaders_error_fails_the_evaluation_on_both(trainer):
    hook = """
        import socket
        def no_worker(real=socket.socketpair):
            return throw(OSError("Too many open files")) if once("worker") else real()
        reject = lambda sample: None if sample["img_path"].endswith("train_005.jpg") else sample
        if os.environ["PADDLE_TRAINER_ID"] == "1":
            socket.socketpair = no_worker
            after_building("data", "create_operators", lambda transforms: [reject, *transforms])
    """
    overrides = ["Train.loader.shuffle=false", "Global.eval_batch_step=2"]
    overrides += ["Eval.loader.batch_size_per_card=4", "Eval.loader.num_workers=1"]
    result = launch(trainer, trainer.recipe(train=16, batch=4), *overrides, "Global.max_restarts=0", hook=hook).ok()
    first_rank = (result.folder / "train.log").read_text(encoding="utf-8")
    assert first_rank.count("skipping train.txt:6") == 1 and "samples that a transform rejected: 1" in first_rank
    assert "train.txt:6" in (result.folder / "train_data_report.txt").read_text(encoding="utf-8")
    assert "worker cannot start" in first_rank and "evaluations that failed: 1" in first_rank
    assert result.states("best_accuracy")["global_step"] == 4


def test_ranks_that_share_batchnorm_make_the_same_passes_on_uneven_and_empty_batches(trainer):
    # Paddle's SyncBatchNorm needs GPUs. This stand-in has its collective, in every forward pass.
    hook = """
        pretend_gpu()
        def shared(model):
            def add_up(layer, inputs):
                if layer.training:
                    total = paddle.ones([1])
                    paddle.distributed.all_reduce(total)
                    print("ranks in this pass:", int(total.numpy()[0]), flush=True)
            norm = next(layer for layer in model.sublayers() if "_mean" in layer._parameters)
            norm.register_forward_pre_hook(add_up)
            return model
        paddle.nn.SyncBatchNorm.convert_sync_batchnorm = shared
        lost = tuple(f"train_00{number}.jpg" for number in range(4, 8))
        reject = lambda sample: None if sample["img_path"].endswith(lost) else sample
        after_building("data", "create_operators", lambda transforms: [reject, *transforms])
    """
    overrides = ["Global.use_sync_bn=true", "Global.micro_batch_size=2", "Global.epoch_num=1", "Global.max_restarts=0"]
    overrides += ["Train.loader.shuffle=false", "Train.loader.drop_last=false"]
    # Side by side, the ranks have batches of 4 and 0, of 4 and 4, and of 4 and 1.
    result = launch(trainer, trainer.recipe(train=21, batch=4), *overrides, hook=hook).ok()
    assert result.output.count("ranks in this pass: 2") == 2 * 4
    assert result.states()["trainer"]["progress"]["applied_updates"] == 2
