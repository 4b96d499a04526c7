"""What a user is told about a device or an installation that does not work. The error texts are Paddle's."""

import logging
import sys
import types

import paddle
import pytest

from ppocr.training.errors import Refusal
from ppocr.training.pretrained import recipes
from ppocr.training.pretrained.sources import locate
from ppocr.training.runtime import device, installation
from ppocr.training.runtime.device_check import choose_device
from ppocr.training.runtime.options import DeviceOptions
from tests.training.pretrained.files import WEIGHTS

NO_CUDNN = (
    "(PreconditionNotMet) The third-party dynamic library (cudnn64_8.dll) that Paddle depends on is not configured "
    "correctly. (error code is 126)"
)
NO_KERNEL = "(External) CUDA error(209), no kernel image is available for execution on the device."
UNSUPPORTED = "Unsupported GPU architecture"
OLD_DRIVER = "(External) CUDA error(35), CUDA driver version is insufficient for CUDA runtime version."
FULL = "(External) CUDA error(2), out of memory."


def failing(text):
    def fail(*_, **__):
        raise RuntimeError(text)

    return fail


@pytest.fixture(autouse=True)
def log(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("ppocr"), "propagate", True)
    caplog.set_level(logging.INFO, "ppocr")
    return caplog


@pytest.fixture
def with_gpu(monkeypatch):
    """The device's module sees a GPU, and Paddle computes on the CPU."""

    def pretend(capability=7.5, version="3.3.1", cuda="12.6", count=1):
        major, minor = map(int, str(capability).split("."))
        gpu = types.SimpleNamespace(name="NVIDIA GeForce", total_memory=4 << 30, major=major, minor=minor)
        seen = types.SimpleNamespace(__version__=version, is_compiled_with_cuda=lambda: True, selected="cpu")
        seen.version = types.SimpleNamespace(cuda=lambda: cuda, cudnn=lambda: "8.6.0" if cuda < "12" else "9.5.1")
        seen.device = types.SimpleNamespace(cuda=types.SimpleNamespace(device_count=lambda: count))
        seen.device.cuda.get_device_properties = lambda index: gpu
        seen.set_device = lambda name: setattr(seen, "selected", name)
        seen.get_device = lambda: seen.selected
        seen.set_flags = lambda flags: None
        seen.get_cudnn_version = paddle.get_cudnn_version
        monkeypatch.setattr(device, "paddle", seen)
        return seen

    return pretend


@pytest.mark.parametrize(
    "gpu, error, remedy",
    [
        ((7.5, "2.6.2", "11.8"), NO_CUDNN, "Install CUDA 11.8 and cuDNN 8.*Or take Paddle 3.*3.3.1 -i .*/cu126/"),
        ((8.6, "3.3.1", "12.6"), NO_CUDNN, "brings its own CUDA and cuDNN"),
        ((7.5, "3.3.1", "12.6"), OLD_DRIVER, "driver until nvidia-smi shows CUDA Version 12.6"),
        ((6.1, "3.3.1", "12.9"), NO_KERNEL, "no code for the GPU.*pip uninstall.*/cu118/"),
        ((5.0, "3.3.1", "11.8"), NO_KERNEL, "no build for a GPU older than the GTX 10 series"),
        ((12.0, "3.3.1", "12.6"), UNSUPPORTED, "no code for the GPU.*/cu129/"),
        ((12.0, "2.6.2", "11.8"), None, "wrong numbers.*/cu129/"),
        ((12.1, "3.3.1", "12.9"), UNSUPPORTED, "compiled from source"),
        ((7.5, "3.3.1", "12.6"), FULL, "Close the programs"),
    ],
)
def test_each_fault_of_a_gpu_gets_its_own_remedy(with_gpu, monkeypatch, gpu, error, remedy):
    with_gpu(*gpu)
    zeros = lambda *_: paddle.zeros([1, 4, 6, 6]) * _[1].sum()  # noqa: E731
    monkeypatch.setattr(paddle.nn.functional, "conv2d", failing(error) if error else zeros)
    with pytest.raises(Refusal, match=f"{remedy}.*ppocr-doctor"):
        choose_device({})


def test_a_gpu_that_cannot_even_be_selected_gets_the_same_remedy(with_gpu):
    with_gpu(12.0).set_device = failing(UNSUPPORTED)
    with pytest.raises(Refusal, match="/cu129/.*use_gpu=false.*ppocr-doctor"):
        choose_device({})


@pytest.mark.parametrize(
    "platform, cudnn, is_named", [("win32", "8.6", True), ("win32", "9.5", False), ("linux", "8.6", False)]
)
def test_zlibwapi_is_named_where_cudnn_needs_it(monkeypatch, platform, cudnn, is_named):
    monkeypatch.setattr(installation, "sys", types.SimpleNamespace(platform=platform, version_info=sys.version_info))
    assert ("zlibwapi.dll" in installation.GpuBuild("2.6.2", "11.8", cudnn, "GTX 1650", 7.5).remedy("")) == is_named


@pytest.mark.parametrize(
    "count, given, uses_gpu, said",
    [
        (1, {}, True, "Using the GPU: Paddle 3.3.1, built for CUDA 12.6"),
        (1, {"use_gpu": False}, False, "Using the CPU, because Global.use_gpu is false"),
        (0, {}, False, "Using the CPU, because Paddle finds no GPU"),
    ],
)
def test_the_choice_of_device_is_said_with_its_reason(with_gpu, log, count, given, uses_gpu, said):
    with_gpu(count=count)
    assert choose_device(given) is uses_gpu and said in log.text


def test_a_gpu_that_a_cpu_build_leaves_idle_is_named_with_its_build(monkeypatch, log):
    monkeypatch.setattr(installation, "ask_nvidia_smi", lambda *fields: [["NVIDIA GeForce GTX 1050 Ti", "6.1"]])
    assert choose_device({}) is False
    assert "GTX 1050 Ti needs paddlepaddle-gpu" in log.text and "/cu118/" in log.text
    with pytest.raises(Refusal, match="use_gpu is true, but .* without GPU support.*/cu118/"):
        choose_device({"use_gpu": True})


@pytest.fixture
def without_cudnn(monkeypatch):
    """A build for CUDA, on a machine where cuDNN does not load."""
    module = paddle.get_cudnn_version.__globals__
    core = types.SimpleNamespace(**vars(module["core"]))
    core.is_compiled_with_cuda = lambda: sys._getframe(1).f_code.co_name == "get_cudnn_version"
    core.cudnn_version = failing(NO_CUDNN)
    monkeypatch.setitem(module, "core", core)
    monkeypatch.setitem(module, "_cudnn_version", None)


def test_on_the_cpu_a_build_for_cuda_needs_no_cudnn(without_cudnn):
    with pytest.raises(RuntimeError, match="cudnn64_8.dll"):
        paddle.nn.Conv2D(3, 4, 3)
    device.select(DeviceOptions())
    assert paddle.nn.Conv2D(3, 4, 3)(paddle.ones([1, 3, 8, 8])).shape == [1, 4, 6, 6]


def test_a_paddle_that_builds_no_model_is_not_blamed_on_the_model(without_cudnn, tmp_path):
    (tmp_path / "w.pdparams").write_bytes(WEIGHTS)
    with pytest.raises(Refusal, match="cannot build any model.*cudnn64_8.dll.*ppocr-doctor"):
        recipes.recipe_for(locate(str(tmp_path / "w"), "setting"))


@pytest.mark.parametrize(
    "versions, remedies",
    [
        ({"paddlepaddle": "3.3.1", "paddleocr": "3.7.0"}, []),
        ({"paddlepaddle": "3.3.1"}, ["paddleocr>=3.7"]),
        ({"paddlepaddle": "3.3.1", "paddleocr": "2.10.0"}, ["paddleocr>=3.7"]),
        ({"paddlepaddle-gpu": "2.6.2", "paddleocr": "3.7.0"}, ["paddlepaddle-gpu==3.3.1"]),
    ],
)
def test_what_the_printed_paddleocr_code_needs_is_named(monkeypatch, versions, remedies):
    monkeypatch.setattr(installation, "version_of", versions.get)
    monkeypatch.setattr(installation, "ask_nvidia_smi", lambda *fields: [["NVIDIA GeForce GTX 1650", "7.5"]])
    advice = installation.paddleocr_advice()
    assert bool(advice) == bool(remedies) and all(remedy in advice for remedy in remedies)
