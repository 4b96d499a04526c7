"""Chooses the device, and reads its memory and its errors."""

from __future__ import annotations

import contextlib
import gc
import os
import platform
import re
from typing import Iterator

import paddle

from ..errors import Refusal, describe
from . import installation, process_settings
from .options import DeviceOptions

# Switch -> Paddle's name for the device, in upstream's order of precedence.
_DEVICES = {
    "use_xpu": "xpu",
    "use_npu": "npu",
    "use_mlu": "mlu",
    "use_gcu": "gcu",
    "use_metax_gpu": "metax_gpu",
    "use_iluvatar_gpu": "iluvatar_gpu",
    "use_gpu": "gpu",
}
# An error that crosses a PyLayer arrives as an OSError with the first one's text.
_OUT_OF_MEMORY = re.compile(
    r"ResourceExhausted|MemoryError|bad_alloc|out of memory|Fail to alloc memory|Insufficient memory"
    r"|CU(DNN|BLAS|SOLVER|SPARSE|FFT)_(STATUS_)?\w*ALLOC(ATION)?_FAILED|cudaErrorMemoryAllocation|CU(DA)? error\(2\)"
    r"|CUBLAS error\(3\)|CUDNN error\((2|4003|4004)\)|Failed to allocate \d+ bytes"
    # cuDNN's answer when no algorithm's workspace fits, or a tensor is too large for it. Less at a time fixes both.
    r"|CUDNN_STATUS_NOT_SUPPORTED|CUDNN error\((9|3\d{3})\)",
    re.IGNORECASE,
)
# After these the CUDA context is unusable, or a peer is gone: only a new process helps.
_DEVICE_LOST = re.compile(r"(CUDA|CUBLAS|CUDNN|NCCL) error|Connection (closed|reset) by peer|gloo::|/gloo/")
# What Paddle does not count: the CUDA context, cuDNN's kernels and the desktop.
UNCOUNTED_MB = 768
UNCOUNTED_SHARE = 0.08
MEMORY_LIMIT = "FLAGS_gpu_memory_limit_mb"


def select(options: DeviceOptions) -> paddle.base.libpaddle.Place:
    switch = next((name for name in _DEVICES if getattr(options, name)), None)
    if switch is None:
        return use_cpu()
    way_out = f"To run on the CPU, add -o Global.{switch}=false. {installation.ASK_THE_DOCTOR}"
    name = _DEVICES[switch]
    why_not = why_no_gpu() if name == "gpu" else None
    if why_not:
        raise Refusal(f"Global.use_gpu is true, but {why_not} {way_out}")
    try:
        if name == "gpu":
            _limit_memory_on_windows(_index_of(name))
        return paddle.set_device(f"{name}:{_index_of(name)}")
    except (ValueError, OSError, RuntimeError) as error:
        build = gpu_build() if name == "gpu" else None
        advice = build.remedy(str(error)) if build else "Install the build of Paddle for that device."
        raise Refusal(
            f"Global.{switch} is true, but Paddle cannot use {name}:{_index_of(name)} ({describe(error)}). "
            f"{advice} {way_out}"
        ) from error


def _index_of(name: str) -> int:
    """The device that `paddle.distributed.launch` gave this process."""
    return int(os.environ.get(f"FLAGS_selected_{name}s", "0").split(",")[0])


def use_cpu() -> paddle.base.libpaddle.Place:
    # In a build for CUDA, each convolution loads cuDNN to ask its version, even on the CPU, unless Paddle has an answer
    # stored. It only checks that there is one.
    stored = paddle.get_cudnn_version.__globals__  # Paddle 3's `paddle.device` is only a proxy of this module
    if stored.get("_cudnn_version") is None:
        stored["_cudnn_version"] = 0
    return paddle.set_device("cpu")


@contextlib.contextmanager
def on_cpu() -> Iterator[None]:
    before = paddle.get_device()
    use_cpu()
    try:
        yield
    finally:
        paddle.set_device(before)


def why_no_gpu() -> str | None:
    """Why Paddle has no GPU to use, and what to do about it, as the end of a sentence."""
    if not paddle.is_compiled_with_cuda():
        reason = f"this Paddle ({paddle.__version__}) was built without GPU support."
        gpu = installation.nvidia_gpu()
        if gpu is None:
            return f"{reason} An NVIDIA GPU needs its driver, and paddlepaddle-gpu in place of paddlepaddle."
        if installation.cuda_for(gpu.capability) is None:
            return f"{reason} {installation.TOO_OLD}"
        return f"{reason} The {gpu.name} needs paddlepaddle-gpu. {installation.how_to_install(gpu.capability)}"
    if paddle.device.cuda.device_count() == 0:
        return (
            f"Paddle finds no GPU. Check that nvidia-smi lists one, with CUDA Version {paddle.version.cuda()} or "
            "later, and that CUDA_VISIBLE_DEVICES does not hide it."
        )
    return None


def gpu_build() -> installation.GpuBuild | None:
    try:
        gpu = paddle.device.cuda.get_device_properties(_index_of("gpu"))
    except (ValueError, OSError, RuntimeError):
        return None
    return installation.GpuBuild(
        paddle.__version__, paddle.version.cuda(), paddle.version.cudnn(), gpu.name, gpu.major + gpu.minor / 10
    )


def remedy(problem: str = "") -> str:
    """What is installed and what to install, when the selected device fails with that error or crashes."""
    if is_cpu():
        return installation.how_to_repair_cpu()
    build = gpu_build() if is_gpu() else None
    if build is None:
        return f"This is Paddle {paddle.__version__}. Install the build for that device, and its maker's toolkit."
    return f"This is {build}. {build.remedy(problem)} To run on the CPU, add -o Global.use_gpu=false."


def _limit_memory_on_windows(index: int) -> None:
    """NVIDIA's Windows driver, which WSL uses too, moves on to system memory and crawls rather than fail.

    At this limit Paddle frees its cache, and then raises the error that makes a step use less. It reads the flag
    once, at its first allocation.
    """
    is_windows = platform.system() == "Windows" or "microsoft" in platform.release().lower()
    if is_windows and MEMORY_LIMIT not in os.environ:
        total = paddle.device.cuda.get_device_properties(index).total_memory >> 20
        paddle.set_flags({MEMORY_LIMIT: max(total - max(UNCOUNTED_MB, int(total * UNCOUNTED_SHARE)), total // 2)})


def is_cpu() -> bool:
    return paddle.get_device() == "cpu"


def is_gpu() -> bool:
    return paddle.get_device().startswith("gpu")


def _chain(error: BaseException | None) -> Iterator[str]:
    for _ in range(8):
        if error is None:
            return
        yield f"{type(error).__name__}: {error}"
        error = error.__cause__


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or any(_OUT_OF_MEMORY.search(text) for text in _chain(error))


def is_lost(error: BaseException) -> bool:
    return not is_out_of_memory(error) and any(_DEVICE_LOST.search(text) for text in _chain(error))


def release_memory() -> None:
    gc.collect()
    if is_cpu():
        process_settings.return_freed_memory()
    elif is_gpu():
        paddle.device.cuda.empty_cache()


def synchronize() -> None:
    if is_gpu():
        paddle.device.synchronize()


def memory_fields() -> str:
    """The end of upstream's log line."""
    if not is_gpu():
        return ""
    reserved = paddle.device.cuda.max_memory_reserved()
    allocated = paddle.device.cuda.max_memory_allocated()
    return f", max_mem_reserved: {reserved >> 20} MB, max_mem_allocated: {allocated >> 20} MB"


def capacity() -> str:
    """How much memory there is, as a clause of a message."""
    if is_gpu():
        allowed = paddle.get_flags(MEMORY_LIMIT)[MEMORY_LIMIT]
        share = f", of which {MEMORY_LIMIT} allows {allowed} MB" if allowed else ""
        return f"the GPU has {paddle.device.cuda.get_device_properties().total_memory >> 20} MB{share}"
    limit = process_settings.memory_limit()
    return f"this process may use {limit >> 20} MB" if limit else "the machine's memory is full"
