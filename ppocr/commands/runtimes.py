"""Writes a network in each runtime's format, and runs what was written in that runtime."""

from __future__ import annotations

import contextlib
import importlib.util
import subprocess
import sys
import warnings
from pathlib import Path
from typing import Any, Callable, Sequence

import numpy as np
import paddle
from paddle import inference
from paddle.static import InputSpec

from ppocr.training.compat.ascii_paths import ascii_stand_in
from ppocr.training.errors import Explained, Refusal
from ppocr.training.pretrained.inference.onnx_format import DICTIONARY_KEY

from . import old_format

STEM = "inference"
ONNX_OPSET = 14

Runner = Callable[[np.ndarray], np.ndarray]

# paddle2onnx aborts its process on an operator that it lacks. Its optimizer would install packages by itself.
_CONVERT = """
import inspect, sys, paddle2onnx
plain = {"optimize_tool": None} if "optimize_tool" in inspect.signature(paddle2onnx.export).parameters else {}
paddle2onnx.export(*sys.argv[1:4], opset_version=int(sys.argv[4]), **plain)
"""


class ExportFailed(Explained):
    pass


def is_paddle_3() -> bool:
    return not paddle.__version__.startswith("2.")


def writes_json() -> bool:
    """Paddle 3 does, unless FLAGS_enable_pir_api turns its new format off."""
    return bool(getattr(paddle.framework, "use_pir_api", bool)())


def has_onednn() -> bool:
    checks = ("is_compiled_with_onednn", "is_compiled_with_mkldnn")
    return any(getattr(paddle.base.core, name, bool)() for name in checks)


def save_paddle(network: Any, shape: Sequence[int | None], folder: Path, as_json: bool) -> Path:
    """Returns the graph's file. The network is left converted, and good for nothing else."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("ignore")  # the tracer's remarks on Paddle's own layers
        if is_paddle_3() and not as_json:
            stack.enter_context(old_format.tracing(network))
        static = paddle.jit.to_static(network, input_spec=[InputSpec(list(shape), "float32", "x")], full_graph=True)
        paddle.jit.save(static, str(stack.enter_context(ascii_stand_in(folder)) / STEM))
    graph = folder / f"{STEM}.{'json' if as_json else 'pdmodel'}"
    if not as_json:
        old_format.restore_shape_outputs(graph)
    return graph


def load_paddle(graph: Path, with_onednn: bool = False) -> Runner:
    weights = graph.with_suffix(".pdiparams")
    with ascii_stand_in(graph.parent, [graph, weights]) as folder:
        settings = inference.Config(str(folder / graph.name), str(folder / weights.name))
        settings.disable_glog_info()
        if with_onednn:
            _as_paddleocr_does(settings)
        elif hasattr(settings, "disable_mkldnn"):
            settings.disable_mkldnn()
        predictor = inference.create_predictor(settings)

    def run(images: np.ndarray) -> np.ndarray:
        predictor.get_input_handle("x").copy_from_cpu(images)
        predictor.run()
        return predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()

    return run


def _as_paddleocr_does(settings: Any) -> None:
    settings.enable_mkldnn()
    if is_paddle_3():
        settings.enable_new_ir(True)
        settings.enable_new_executor()
        settings.set_optimization_level(3)


def require_onnx() -> None:
    missing = [name for name in ("paddle2onnx", "onnx", "onnxruntime") if importlib.util.find_spec(name) is None]
    if missing:
        converter = "paddle2onnx" if is_paddle_3() else '"paddle2onnx<2"'
        raise Refusal(f"--onnx needs {' and '.join(missing)}. Run: pip install {converter} onnx onnxruntime")


def save_onnx(graph: Path) -> Path:
    weights, target = graph.with_suffix(".pdiparams"), graph.with_suffix(".onnx")
    with ascii_stand_in(graph.parent, [graph, weights]) as folder:
        arguments = [*(str(folder / path.name) for path in (graph, weights, target)), str(ONNX_OPSET)]
        ended = subprocess.run(
            [sys.executable, "-c", _CONVERT, *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
    if ended.returncode or not target.is_file() or not target.stat().st_size:
        last_words = " ".join(ended.stdout.decode("utf-8", "replace").split())[-600:]
        raise ExportFailed(
            f"paddle2onnx could not convert the model, so nothing was written. It said: {last_words}\n"
            "Paddle 3 needs paddle2onnx 2.1 or later, and Paddle 2 needs paddle2onnx 1.x."
        )
    return target


def add_dictionary(path: Path, characters: Sequence[str]) -> None:
    """Under the key where other tools look for it, so that the one file is enough."""
    import onnx

    model = onnx.load_model_from_string(path.read_bytes())
    model.metadata_props.add(key=DICTIONARY_KEY, value="\n".join(characters))
    path.write_bytes(model.SerializeToString())


def load_onnx(path: Path) -> Runner:
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = 3  # errors only
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(str(path), settings, providers=["CPUExecutionProvider"])
    return lambda images: session.run(None, {"x": images})[0]
