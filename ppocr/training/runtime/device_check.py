"""Tries the device before any data is read, so that a broken installation is not blamed on the config or the data."""

from __future__ import annotations

import logging
import re

import numpy as np
import paddle

from ..errors import Refusal, describe
from . import device
from .status import Phase, Status

logger = logging.getLogger("ppocr")

_NO_KERNELS = re.compile(r"GPU architecture|no kernel image|NoKernelImage|CUDA error\((209|98)\)|ARCH_MISMATCH")
_OLD_DRIVER = re.compile(r"driver version is insufficient|CUDA error\((35|222|803)\)")
_BLACKWELL = 10  # the first compute capability of RTX 50 GPUs and their kin
_FROM_PADDLE = "from the install page of Paddle's site"


def require_working_device(status: Status | None = None) -> None:
    """With `status`, the watchdog can explain a library that ends the process rather than raise."""
    if device.is_cpu():
        return
    if status:
        status.note(phase=Phase.DEVICE_CHECK, advice=_advice(""))
    try:
        problem = "" if _convolves_correctly() else "It gave wrong numbers"
    except Exception as error:
        logger.debug("The test convolution failed", exc_info=True)
        problem = describe(error)
        if device.is_out_of_memory(error) and "NOT_SUPPORTED" not in problem:
            raise Refusal(
                f"{paddle.get_device()} has no room for a small convolution ({problem}). Close the programs that "
                "use its memory."
            ) from error
    finally:
        if status:
            status.note(phase=Phase.START)
    if problem:
        raise Refusal(f"A test convolution failed on {paddle.get_device()}. {problem.rstrip('.')}. {_advice(problem)}")


def _convolves_correctly() -> bool:
    """Goes through cuDNN both ways and through cuBLAS. On a GPU that it was not built for, Paddle 2 may give zeros."""
    image, kernel = paddle.to_tensor(np.ones((1, 3, 8, 8), "float32")), paddle.ones([4, 3, 3, 3])
    kernel.stop_gradient = False
    features = paddle.nn.functional.conv2d(image, kernel).reshape([4, 36])
    total = paddle.matmul(features, paddle.ones([36, 2])).sum()
    total.backward()
    return np.allclose(total.numpy(), 4 * 36 * 27 * 2, rtol=0.01) and np.allclose(kernel.grad.numpy(), 72, rtol=0.01)


def _advice(problem: str) -> str:
    """What is installed, and what to install."""
    if not device.is_gpu():
        return f"This is Paddle {paddle.__version__}. Install the build for that device, and its maker's toolkit."
    card, cuda, cudnn = paddle.device.cuda.get_device_properties(), paddle.version.cuda(), paddle.version.cudnn()
    is_too_new = card.major >= _BLACKWELL and [int(part) for part in re.findall(r"\d+", cuda)] < [12, 9]
    if is_too_new or (card.major >= _BLACKWELL and _NO_KERNELS.search(problem)):
        remedy = f"This GPU needs paddlepaddle-gpu 3.2 or later, built for CUDA 12.9 or later, {_FROM_PADDLE}."
    elif _NO_KERNELS.search(problem):
        remedy = f"This build has no code for the GPU. Take one for another CUDA version {_FROM_PADDLE}."
    elif _OLD_DRIVER.search(problem):
        remedy = f"Update NVIDIA's driver until nvidia-smi shows CUDA Version {cuda} or later."
    else:
        remedy = (
            f"Install CUDA {cuda} and cuDNN {cudnn.partition('.')[0]}, and put their libraries on PATH (Windows) or "
            f"LD_LIBRARY_PATH (Linux). Or take paddlepaddle-gpu 3, which brings its own, {_FROM_PADDLE}."
        )
    return (
        f"This is Paddle {paddle.__version__}, built for CUDA {cuda} and cuDNN {cudnn}, on {card.name} (compute "
        f"capability {card.major}.{card.minor}). {remedy} To run on the CPU, add -o Global.use_gpu=false."
    )
