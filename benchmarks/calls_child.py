"""Runs the tools/train.py of the current folder, and prints what each update asked of Paddle. For calls.py."""

from __future__ import annotations

import collections
import json
import os
import runpy
import sys
import zlib  # noqa: F401  # before Paddle 2.6, which exports a zlib of its own
from pathlib import Path
from typing import Any, Callable

import paddle

# Methods of a tensor that bring its values to Python.
READS = "numpy item tolist __float__ __int__ __bool__ __index__"
# Those written in C++ that run an operator. The others go through _C_ops.
OPERATORS = (
    "__add__ __radd__ __sub__ __rsub__ __mul__ __rmul__ __truediv__ __rtruediv__ __pow__ __rpow__ __matmul__ __mod__ "
    "__floordiv__ __lt__ __le__ __gt__ __ge__ __eq__ __ne__ __getitem__ __setitem__ clone contiguous"
)
# Operators whose result's size depends on values.
SIZED_BY_VALUES = ("masked_select", "nonzero", "unique")

counts: collections.Counter[str] = collections.Counter()
on_host: dict[int, Any] = {}  # tensors that would be in main memory beside a GPU
depth = 0


def note_wait(*values: Any) -> None:
    """A read straight after another finds the device idle, and does not wait."""
    if counts["queued"] and any(isinstance(value, paddle.Tensor) and id(value) not in on_host for value in values):
        counts["waits"] += 1
        counts["queued"] = 0


def counted(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        global depth
        if depth:
            return function(*args, **kwargs)
        depth += 1
        try:
            result = function(*args, **kwargs)
        finally:
            depth -= 1
        if name not in READS.split():
            counts.update(["calls", "queued"])
        if name in READS.split() or name in SIZED_BY_VALUES:
            note_wait(args[0])
        elif name in ("__getitem__", "__setitem__"):
            for part in args[1] if isinstance(args[1], tuple) else [args[1]]:
                if isinstance(part, slice):
                    note_wait(part.start, part.stop)
                elif getattr(part, "dtype", None) == paddle.bool:
                    note_wait(part)
        if kwargs.get("place") or (name in ("max", "__add__") and id(args[0]) in on_host):
            on_host[id(result)] = result
        return result

    return call


def count_paddles_calls() -> None:
    for module in (paddle._C_ops, paddle._legacy_C_ops):
        for name, function in list(vars(module).items()):
            if callable(function) and not name.startswith("_"):
                setattr(module, name, counted(function, name))
    for name in f"{READS} {OPERATORS}".split():
        setattr(paddle.Tensor, name, counted(getattr(paddle.Tensor, name), name))
    paddle.to_tensor = counted(paddle.to_tensor, "to_tensor")
    clear = paddle.Tensor.clear_gradient
    # Filling a gradient with zeros runs a kernel, and letting go of it does not.
    paddle.Tensor.clear_gradient = lambda tensor, fill=True: (counted(clear, "fill") if fill else clear)(tensor, fill)


def report(model: Any, images: Any) -> None:
    """An update lasts from one training pass of the model to the next."""
    if model.training and paddle.is_grad_enabled():
        print("counted", json.dumps(counts), flush=True)
        counts.clear()


if __name__ == "__main__":
    sys.path.insert(0, os.getcwd())
    seams = runpy.run_path(str(Path(__file__).resolve().parents[1] / "tests" / "faults.py"))
    if Path("ppocr/training").exists():
        seams["use_stock_kernels"]()
    seams["on_model"](report)
    count_paddles_calls()
    runpy.run_path("tools/train.py", run_name="__main__")
