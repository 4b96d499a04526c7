"""A pretended GPU, with the errors that Paddle and cuDNN raise on real ones."""

import os

import pytest

from ppocr.pipeline import child
from ppocr.training.errors import Refusal
from tests.harness import ROOT
from tests.training.runtime.broken_gpu import choose_without_zlibwapi

GPU = "Global.use_gpu=true"
NO_CUDNN = "(PreconditionNotMet) Cannot load cudnn shared library. Cannot invoke method cudnnGetVersion."
NOT_SUPPORTED = "OSError('(External) CUDNN error(9), CUDNN_STATUS_NOT_SUPPORTED.')"


@pytest.mark.parametrize(
    "convolution", [f"throw(RuntimeError({NO_CUDNN!r}))", "os._exit(127)"], ids=["no cuDNN", "the process ends"]
)
def test_a_broken_installation_is_named_before_any_data_is_read(trainer, convolution):
    hook = f"""
        pretend_gpu()
        paddle.nn.functional.conv2d = lambda *args: {convolution}
    """
    result = trainer.run(trainer.recipe(), GPU, "Train.dataset.data_dir=nowhere", hook=hook, warm=True)
    result.refused("test convolution", "CUDA 11.8 and cuDNN 8.6.0, on NVIDIA GeForce", "stable/cu126/", "ppocr-doctor")
    assert "Restart" not in result.output and "nowhere" not in result.output


def test_the_advice_outlives_the_process_in_which_finetune_tries_the_gpu():
    with pytest.raises(Refusal, match="exit code 127 during a test convolution.*cuDNN.*ppocr-doctor"):
        child.call(choose_without_zlibwapi)


@pytest.mark.parametrize("own, limit", [({}, 3328), ({"FLAGS_gpu_memory_limit_mb": "4000"}, 4000)])
def test_on_windows_paddle_gets_a_limit_and_a_full_cache_slows_nothing(trainer, own, limit):
    hook = """
        pretend_gpu(4096, under_wsl=True)
        def set_device(name, real=paddle.set_device):
            print("limit", paddle.get_flags("FLAGS_gpu_memory_limit_mb"))
            return real(name)
        paddle.set_device = set_device
    """
    result = trainer.run(trainer.recipe(), GPU, "Global.max_steps=2", hook=hook, env=own, warm=not own).ok()
    assert f"limit {{'FLAGS_gpu_memory_limit_mb': {limit}}}" in result.output
    assert "Saving memory" not in result.output and "Nothing was skipped" in result.output


def test_paddle_does_not_wait_before_an_out_of_memory_error(trainer):
    flag = "FLAGS_gpu_allocator_retry_time"
    show = f"lambda: print('waits', __import__('paddle').get_flags({flag!r})[{flag!r}], 'ms')"
    command = f"import os; os.environ.pop({flag!r}, 0); from ppocr.training.cli import explained; explained({show})"
    result = trainer.run("", launcher=["-c", command], env={"PYTHONPATH": os.fspath(ROOT)}).ok()
    assert "waits 50 ms" in result.output


def test_an_image_that_cudnn_refuses_is_scaled_down_and_one_that_it_always_refuses_costs_only_itself(trainer):
    hook = f"""
        pretend_gpu()
        sizes = []
        def refuse(model, images):
            if not model.training:
                sizes.append(images.shape[-1] * images.shape[-2])
                is_first_image = min(sizes[:-1], default=9999) > 32 * 32
                if is_first_image or sizes[-1] > 0.9 * sizes[0]:
                    raise {NOT_SUPPORTED}
                print("share", round(sizes[-1] / sizes[0], 1))
        on_model(refuse)
    """

    def square(config):
        config["Eval"]["dataset"]["transforms"][2]["DetResizeForTest"] = {"image_shape": [160, 160]}
        config["PostProcess"]["max_candidates"] = 5

    recipe = trainer.recipe("det", train=2, val=5, batch=2, edit=square)
    result = trainer.fork(recipe, GPU, "Global.max_steps=1", "Global.trial_batch=false", hook=hook).ok()
    (record,) = result.records("eval")
    assert (record["unscored"], record["scaled_down"]) == (1, 4)
    assert result.output.count("share 0.6") == 4 and "Restart" not in result.output
