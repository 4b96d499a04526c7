"""Runs an ONNX model on the CPU."""

from __future__ import annotations

import os
from typing import Callable

import numpy as np

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or ONNX Runtime reports each session to Microsoft

Runner = Callable[[np.ndarray], np.ndarray]


def cores() -> int:
    """Those that this process is given."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return min(int(asked) or allowed, allowed) if asked.isdigit() else allowed


def onnx_runner(model: bytes, threads: int = 1) -> Runner:
    """Several threads may call it at once."""
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = 4  # its errors arrive as exceptions
    settings.intra_op_num_threads = threads
    settings.enable_mem_pattern = False  # it plans for each size of input, and sizes rarely repeat
    settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(model, settings, providers=["CPUExecutionProvider"])
    name = session.get_inputs()[0].name
    return lambda images: session.run(None, {name: images})[0]
