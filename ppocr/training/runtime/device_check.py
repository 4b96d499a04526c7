"""Tries the device before any data is read, so that a broken installation is not blamed on the config or the data."""

from __future__ import annotations

import logging
from typing import Any, Mapping

import numpy as np
import paddle

from ..errors import Refusal, describe
from . import device, installation
from .options import DeviceOptions
from .status import Phase, Status, during

logger = logging.getLogger("ppocr")


def choose_device(given: Mapping[str, Any]) -> bool:
    """Selects and tries a device for a command that has no config, says which and why, and returns `Global.use_gpu`.

    `given` has the keys of `Global` that the user set.
    """
    why_not = "Global.use_gpu is false." if given.get("use_gpu") is False else device.why_no_gpu()
    device.select(DeviceOptions.read({"use_gpu": why_not is None, **given}))
    require_working_device()
    if device.is_cpu():
        logger.info("Using the CPU, because %s", why_not)
    else:
        logger.info("Using %s.", f"the GPU: {device.gpu_build()}" if device.is_gpu() else paddle.get_device())
    return device.is_gpu()


def require_working_device() -> None:
    """Refuses a device that cannot convolve. If a missing library ends the process, the watchdog gives the advice."""
    if Status.watched is None and not device.is_cpu():
        logger.info("Trying %s. If the command ends here, ppocr-doctor says why.", paddle.get_device())
    try:
        with during(Phase.DEVICE_CHECK, advice=f"{device.remedy()} {installation.ASK_THE_DOCTOR}"):
            problem = "" if all(try_convolution()) else installation.WRONG_NUMBERS
    except Exception as error:
        logger.debug("The test convolution failed", exc_info=True)
        problem = describe(error)
        if is_full(error):
            raise Refusal(
                f"{paddle.get_device()} has no room for a small convolution ({problem}). Close the programs that "
                f"use its memory. {installation.ASK_THE_DOCTOR}"
            ) from error
    if problem:
        raise Refusal(
            f"A test convolution failed on {paddle.get_device()}. {problem.rstrip('.')}. {device.remedy(problem)} "
            f"{installation.ASK_THE_DOCTOR}"
        )


def is_full(error: Exception) -> bool:
    """cuDNN also answers "not supported" for a tensor that is too large, but not for one as small as the test's."""
    return device.is_out_of_memory(error) and "NOT_SUPPORTED" not in str(error)


def try_convolution() -> tuple[bool, bool]:
    """Whether the forward and the backward pass give the right numbers. On a GPU they use cuDNN and cuBLAS."""
    image = paddle.to_tensor(np.ones((1, 3, 8, 8), "float32"))
    kernel = paddle.ones([4, 3, 3, 3])
    kernel.stop_gradient = False
    features = paddle.nn.functional.conv2d(image, kernel).reshape([4, 36])
    total = paddle.matmul(features, paddle.ones([36, 2])).sum()
    total.backward()
    return np.allclose(total.numpy(), 4 * 36 * 27 * 2, rtol=0.01), np.allclose(kernel.grad.numpy(), 72, rtol=0.01)
