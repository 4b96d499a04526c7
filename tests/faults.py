"""The seams at which a hook injects faults into the training process.

They are upstream's builders, Paddle and the operating system. None is a name of the trainer's, so the same hook
works after any change to it, in a vendored checkout, and on an earlier release.
"""

import errno
import importlib.util
import os
import platform
import signal
import sys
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
    is_ours = importlib.util.find_spec("ppocr.modeling.cpu")
    importlib.import_module(f"ppocr.{'' if is_ours else 'training.'}modeling.cpu.bridge").DTYPE = "complex64"


def pretend_gpu(megabytes=4096, capability=(7, 5), cuda_version="11.8", under_wsl=False):
    """Paddle reports a GPU, and computes on the CPU."""
    cuda, (major, minor) = paddle.device.cuda, capability
    card = types.SimpleNamespace(name="NVIDIA GeForce", total_memory=megabytes << 20, major=major, minor=minor)
    # Paddle's own modules ask too, and must go on hearing the truth.
    paddle.is_compiled_with_cuda = lambda: not sys._getframe(1).f_globals["__name__"].startswith("paddle")
    cuda.device_count = lambda: 1
    paddle.set_device, paddle.get_device = lambda name: paddle.CPUPlace(), lambda: "gpu:0"
    paddle.version.cuda, paddle.version.cudnn = lambda: cuda_version, lambda: "8.6.0"
    cuda.get_device_properties = lambda device=None: card
    cuda.memory_reserved = lambda: card.total_memory  # the cache has taken it all
    cuda.max_memory_reserved = cuda.max_memory_allocated = cuda.empty_cache = paddle.device.synchronize = lambda: 0
    cuda.synchronize = lambda: throw(DeprecationWarning("paddle.device.cuda.synchronize"))
    if under_wsl:
        platform.release = lambda: "5.15-microsoft-standard-WSL2"


def at_evaluation(number, action):
    """Calls `action` before that evaluation of the run loads its data."""
    evaluate, calls = paddle.nn.Layer.eval, []

    def counted(layer):
        if hasattr(layer, "backbone"):
            calls.append(1)
            if len(calls) == number:
                action()
        return evaluate(layer)

    paddle.nn.Layer.eval = counted


_held = []


def hold_open(path):
    """As a virus scanner does. Elsewhere than on Windows, that system's refusals are imitated."""
    _held.append(open(path, "rb"))  # noqa: SIM115
    time.sleep = lambda seconds, sleep=time.sleep: sleep(min(seconds, 0.02))

    def refuse(event, arguments):
        names = {"os.rename": arguments[:2], "os.remove": arguments[:1]}.get(event, ())
        if os.path.abspath(path) in map(os.path.abspath, names) and not _held[-1].closed:
            raise PermissionError(errno.EACCES, "Access is denied", os.fspath(names[0]), None, os.fspath(names[-1]))

    if sys.platform != "win32":
        sys.addaudithook(refuse)


def let_go():
    _held[-1].close()


def make_read_only(folder):
    """As a drive that is mounted again after an error. Permissions would not stop the superuser."""
    root = os.path.abspath(folder)

    def refuse(event, arguments):
        is_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        is_change = is_write or event in ("os.mkdir", "os.rename", "os.remove", "os.rmdir", "os.utime")
        if is_change and not isinstance(arguments[0], int) and os.path.abspath(arguments[0]).startswith(root):
            raise OSError(errno.EROFS, "Read-only file system", os.fspath(arguments[0]))

    sys.addaudithook(refuse)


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
