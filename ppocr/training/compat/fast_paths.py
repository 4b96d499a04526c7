"""`Global.fast_paths`, for the model and the loss. The faster forms are in `ppocr/modeling`, and any host gets them."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator

import paddle

from ..runtime.options import RuntimeOptions
from . import host
from .log_softmax import quick_log_softmax


def switch(options: RuntimeOptions) -> None:
    host.shared_module("cpu.bridge").ENABLED = options.fast_paths


def accelerate(model: Any, loss: Any, options: RuntimeOptions) -> None:
    if options.fast_paths and not options.to_static:
        for part in (model, loss):
            if isinstance(part, paddle.nn.Layer):
                host.shared_module("hosted").accelerate(part)


@contextlib.contextmanager
def faster_functions() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if host.shared_module("cpu.bridge").ENABLED:
            stack.enter_context(quick_log_softmax())
            stack.enter_context(host.shared_module("hosted").faster_functions())
        yield


def kernel_cache() -> Any:
    """Inside its `in_use()`, a block that merges its branches builds the kernel once."""
    return host.shared_module("blocks.folding").KernelCache()
