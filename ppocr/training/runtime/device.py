"""Chooses the device, and reads its memory and its errors."""

from __future__ import annotations

import gc
import os
import platform
import re
from typing import Iterator

import paddle

from ..errors import Refusal, describe
from . import process_settings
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
UNCOUNTED_MB, UNCOUNTED_SHARE = 768, 0.08
MEMORY_LIMIT = "FLAGS_gpu_memory_limit_mb"


def select(options: DeviceOptions) -> paddle.base.libpaddle.Place:
    switch = next((name for name in _DEVICES if getattr(options, name)), None)
    if switch is None:
        return paddle.set_device("cpu")
    on_cpu = f"To run on the CPU, add -o Global.{switch}=false."
    if switch == "use_gpu" and not paddle.is_compiled_with_cuda():
        raise Refusal(
            f"Global.use_gpu is true, but this Paddle ({paddle.__version__}) was built without GPU support. "
            f"To use an NVIDIA GPU, uninstall paddlepaddle and install paddlepaddle-gpu. {on_cpu}"
        )
    if switch == "use_gpu" and paddle.device.cuda.device_count() == 0:
        raise Refusal(
            "Global.use_gpu is true, but Paddle finds no GPU. Check that nvidia-smi lists one, with CUDA Version "
            f"{paddle.version.cuda()} or later, and that CUDA_VISIBLE_DEVICES does not hide it. {on_cpu}"
        )
    name = _DEVICES[switch]
    index = os.environ.get(f"FLAGS_selected_{name}s", "0").split(",")[0]
    try:
        if name == "gpu":
            _limit_memory_on_windows(int(index))
        return paddle.set_device(f"{name}:{index}")
    except (ValueError, OSError, RuntimeError) as error:
        raise Refusal(
            f"Global.{switch} is true, but Paddle cannot use {name}:{index} ({describe(error)}). "
            f"Install the build of Paddle for that device. {on_cpu}"
        ) from error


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
    reserved, allocated = paddle.device.cuda.max_memory_reserved(), paddle.device.cuda.max_memory_allocated()
    return f", max_mem_reserved: {reserved >> 20} MB, max_mem_allocated: {allocated >> 20} MB"


def capacity() -> str:
    if is_gpu():
        allowed = paddle.get_flags(MEMORY_LIMIT)[MEMORY_LIMIT]
        share = f", of which {MEMORY_LIMIT} allows {allowed} MB" if allowed else ""
        return f"the GPU has {paddle.device.cuda.get_device_properties().total_memory >> 20} MB{share}"
    limit = process_settings.memory_limit()
    return f"this process may use {limit >> 20} MB" if limit else "the machine's memory is full"
