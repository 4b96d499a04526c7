"""Runs in a child of the pipeline's."""

import os

import paddle

from ppocr.training.runtime.device_check import choose_device
from tests.faults import pretend_gpu


def choose_without_zlibwapi():
    """cuDNN 8 ends the process at its first convolution."""
    pretend_gpu()
    paddle.nn.functional.conv2d = lambda *_: os._exit(127)
    return choose_device({})
