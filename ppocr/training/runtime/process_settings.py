"""Settings of the process that make Paddle faster on a CPU. A user's own settings win."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import os
import platform
import sys
from pathlib import Path
from typing import Iterator

_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_MMAP_MAX = -4
_GLIBC_DEFAULTS = {_M_TRIM_THRESHOLD: 128 << 10, _M_MMAP_THRESHOLD: 128 << 10, _M_MMAP_MAX: 65536}
_PF_AVX2_INSTRUCTIONS_AVAILABLE = 40


def choose_mkl_path() -> None:
    """Makes MKL use AVX2 on AMD processors, where it takes a generic path. Call it before Paddle is imported."""
    if _is_amd_with_avx2():
        os.environ.setdefault("MKL_DEBUG_CPU_TYPE", "5")


def _is_amd_with_avx2() -> bool:
    if sys.platform == "win32":
        has_avx2 = ctypes.windll.kernel32.IsProcessorFeaturePresent(_PF_AVX2_INSTRUCTIONS_AVAILABLE)
        return "AuthenticAMD" in platform.processor() and bool(has_avx2)
    try:
        words = Path("/proc/cpuinfo").read_bytes().split()
    except OSError:
        return False
    return b"AuthenticAMD" in words and b"avx2" in words


@contextlib.contextmanager
def importing() -> Iterator[None]:
    """Pauses garbage collection, which takes up to a sixth of importing Paddle, and exempts the modules from it."""
    was_enabled = gc.isenabled()
    gc.collect()  # or today's garbage would be kept with them
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        if was_enabled:
            gc.enable()


def keep_freed_memory() -> None:
    """Makes malloc reuse freed blocks, so that large tensors are not mapped and zeroed anew. It holds more memory."""
    if memory_limit() is None:
        _set_allocator({_M_MMAP_MAX: 0, _M_TRIM_THRESHOLD: 2**31 - 1})


def return_freed_memory() -> None:
    """For when memory is short: from now on, large blocks go back to the system as they are freed."""
    if _set_allocator(_GLIBC_DEFAULTS):
        ctypes.CDLL(None).malloc_trim(0)


def _set_allocator(settings: dict[int, int]) -> bool:
    is_users = any(name.startswith("MALLOC_") and name != "MALLOC_ARENA_MAX" for name in os.environ)
    if is_users or "glibc.malloc" in os.environ.get("GLIBC_TUNABLES", "") or platform.libc_ver()[0] != "glibc":
        return False
    for parameter, value in settings.items():
        ctypes.CDLL(None).mallopt(parameter, value)
    return True


def memory_limit() -> int | None:
    """The bytes that `ulimit` allows this process, if it sets a limit."""
    if sys.platform == "win32":
        return None
    import resource

    limits = [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_DATA, resource.RLIMIT_AS)]
    return min((limit for limit in limits if limit != resource.RLIM_INFINITY), default=None)
