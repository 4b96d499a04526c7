"""The formats that a model can be exported in."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Callable, NamedTuple, Sequence

from ppocr.training.compat.onnx import writing
from ppocr.training.compat.onnx.running import Runner, onnx_runner

from ..runners import paddle_inference_runner
from . import paddle_format


class Target(NamedTuple):
    files: tuple[str, ...]  # the graph first
    # From a merged network, its input's shape, a recogniser's characters and the graph's path.
    write: Callable[[Any, Sequence[int | None], Sequence[str] | None, Path], None]
    load: Callable[[Path], Runner]


# In the order of writing. Paddle's formats come last, since they leave the network converted.
TARGETS = {
    "onnx": Target(("inference.onnx",), writing.write, lambda path: onnx_runner(path.read_bytes())),
    "json": Target(("inference.json", "inference.pdiparams"), paddle_format.write, paddle_inference_runner),
    "pdmodel": Target(
        ("inference.pdmodel", "inference.pdiparams", "inference.pdiparams.info"),
        paddle_format.write,
        paddle_inference_runner,
    ),
}
