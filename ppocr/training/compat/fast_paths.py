"""`Global.fast_paths`, for the model and the loss. The faster forms are in `ppocr/modeling`, and any host gets them."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Iterator

import paddle

from ..config import Config
from ..runtime.options import RuntimeOptions
from . import host
from .log_softmax import quick_log_softmax


def switch(options: RuntimeOptions) -> None:
    host.shared_module("cpu.bridge").ENABLED = options.fast_paths


def accelerate(model: Any, loss: Any, config: Config, options: RuntimeOptions) -> None:
    if options.fast_paths and not options.to_static:
        for part in (model, loss):
            if isinstance(part, paddle.nn.Layer):
                host.shared_module("hosted").accelerate(part)
        if config["Loss"].get("name") == "MultiLoss" and config["Loss"].get("weight_2") == 0:
            _skip_guide(model, loss)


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


def _skip_guide(model: Any, loss: Any) -> None:
    """A MultiHead's attention decoder, when the loss multiplies it by 0."""
    for name, part in (("NRTRLoss", "gtc_head"), ("SARLoss", "sar_head")):
        guide = getattr(getattr(model, "head", None), part, None)
        if name in getattr(loss, "loss_funcs", ()) and isinstance(guide, paddle.nn.Layer):
            guide.__dict__["forward"] = functools.partial(_zeros_from, guide)
            loss.loss_funcs[name] = lambda zeros, batch: {"loss": zeros.sum()}


def _zeros_from(guide: Any, features: paddle.Tensor, targets: Any = None) -> paddle.Tensor:
    # Its weights get a gradient of zero as before, since the optimizer would not decay them with none.
    reached = [tensor.mean().astype("float32") for tensor in (features, *guide.parameters())]
    return paddle.zeros([len(features)]) * paddle.add_n(reached)
