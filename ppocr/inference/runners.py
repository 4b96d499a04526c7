"""What runs a network on a batch of prepared images: Paddle Inference or Paddle's layers, beside ONNX Runtime."""

from __future__ import annotations

import importlib.util
from pathlib import Path
from typing import Any

import numpy as np
import paddle
from paddle import inference

from ppocr.training.compat.ascii_paths import ascii_stand_in
from ppocr.training.compat.onnx.running import Runner
from ppocr.training.errors import Refusal

from .preprocessing import misfit


def require_onnx() -> None:
    missing = [name for name in ("onnx", "onnxruntime") if importlib.util.find_spec(name) is None]
    if missing:
        raise Refusal(f"A package is missing. Run: pip install {' '.join(missing)}")


def run_layers(network: Any, images: np.ndarray) -> Any:
    """The output as a post-process takes it, from the device that the network is on."""
    try:
        with paddle.no_grad():
            return network(paddle.to_tensor(images))
    except ValueError as error:
        raise misfit(images.shape[1:], error) from error


def layers_runner(network: Any) -> Runner:
    def run(images: np.ndarray) -> np.ndarray:
        output = run_layers(network, images)
        return (output["maps"] if isinstance(output, dict) else output).numpy()

    return run


def paddle_inference_runner(graph: Path, with_onednn: bool = False) -> Runner:
    weights = graph.with_suffix(".pdiparams")
    with ascii_stand_in(graph.parent, [graph, weights]) as folder:
        settings = inference.Config(str(folder / graph.name), str(folder / weights.name))
        settings.disable_glog_info()
        if with_onednn:  # as `paddleocr` does, on Paddle 3
            settings.enable_mkldnn()
            settings.enable_new_ir(True)
            settings.enable_new_executor()
            settings.set_optimization_level(3)
        elif hasattr(settings, "disable_mkldnn"):
            settings.disable_mkldnn()
        predictor = inference.create_predictor(settings)

    def run(images: np.ndarray) -> np.ndarray:
        predictor.get_input_handle("x").copy_from_cpu(images)
        predictor.run()
        return predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()

    return run
