"""The seams at which a hook injects faults into the training process.

They are upstream's builders, Paddle and the operating system. None is a name of the trainer's, so the same hook
works after any change to it, in a vendored checkout, and on an earlier release.
"""

import importlib
import os
import platform
import signal
import time
import types
from pathlib import Path

import paddle


def after_building(module, builder, change):
    """What `ppocr.<module>.<builder>` returns goes through `change`."""
    package = importlib.import_module(f"ppocr.{module}")
    build = getattr(package, builder)
    setattr(package, builder, lambda *args, **kwargs: change(build(*args, **kwargs)))


def on_loss(action):
    """Calls `action(number of the training pass, batch)`; what it returns multiplies the loss."""
    calls = []

    def wrap(loss):
        def faulty(preds, batch):
            calls.extend([1] * paddle.is_grad_enabled())
            factor = action(len(calls) if paddle.is_grad_enabled() else 0, batch)
            terms = loss(preds, batch)
            return terms if factor is None else {**terms, "loss": terms["loss"] * factor}

        return faulty

    after_building("losses", "build_loss", wrap)


def at_pass(number, action):
    on_loss(lambda call, batch: action() if call == number else None)


def on_model(action):
    """Calls `action(model, images)` before each forward pass."""

    def before(model, inputs):
        action(model, inputs[0])

    def hook(model):
        model.register_forward_pre_hook(before)
        return model

    after_building("modeling.architectures", "build_model", hook)


def fill_image(file_name, value):
    """The model gets that value in every pixel of one image, wherever it turns up."""

    def spoil(sample):
        if sample["img_path"].endswith(file_name):
            sample["image"][...] = value
        return sample

    after_building("data", "create_operators", lambda transforms: [*transforms[:-1], spoil, transforms[-1]])


def at_parameter_update(number, action):
    """Calls `action` inside Adam's step, before it updates a parameter for the `number`th time in the run."""
    update, calls = paddle.optimizer.Adam._append_optimize_op, []

    def counted(*args):
        calls.append(1)
        if len(calls) == number:
            action()
        return update(*args)

    paddle.optimizer.Adam._append_optimize_op = counted


def use_stock_kernels():
    """As on a GPU, this project's layers and losses call Paddle's own kernels, not their faster CPU forms."""
    from ppocr.modeling.cpu import bridge, functional, layers

    for module in (bridge, functional, layers):
        module.is_plain = lambda tensor: False


def pretend_gpu_under_wsl(total_memory, reserved):
    """Paddle reports a GPU, and computes on the CPU. `reserved` is called for the memory in use."""
    cuda = paddle.device.cuda
    paddle.get_device, platform.release = lambda: "gpu:0", lambda: "5.15-microsoft-standard-WSL2"
    cuda.get_device_properties = lambda: types.SimpleNamespace(total_memory=total_memory)
    cuda.memory_reserved = reserved
    cuda.max_memory_reserved = cuda.max_memory_allocated = cuda.empty_cache = cuda.synchronize = lambda: 0


def once(name):
    """True the first time in a test, across restarts."""
    marker = Path(f"{name}.happened")
    is_first = not marker.exists()
    marker.touch()
    return is_first


def throw(error):
    raise error


def kill_self(name):
    os.kill(os.getpid(), getattr(signal, name))


def pause(until="go"):
    """Holds the run where it is, so that a test can act at a known step."""
    print("paused", os.getpid(), flush=True)
    deadline = time.monotonic() + 300
    while not Path(until).exists() and time.monotonic() < deadline:
        time.sleep(0.02)
