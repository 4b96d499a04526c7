"""Writes a network in Paddle's inference formats: Paddle 3's .json, and the older .pdmodel."""

from __future__ import annotations

import contextlib
import warnings
from pathlib import Path
from typing import Any, Sequence

import paddle

from ppocr.training.compat.ascii_paths import ascii_stand_in
from ppocr.training.compat.static_graph import traced
from ppocr.training.errors import Refusal
from ppocr.training.option_kinds import SWITCH, is_unset

from . import old_format


def is_paddle_3() -> bool:
    return not paddle.__version__.startswith("2.")


def writes_json() -> bool:
    """Paddle 3 does, unless FLAGS_enable_pir_api turns its new format off."""
    return bool(getattr(paddle.framework, "use_pir_api", bool)())


def has_onednn() -> bool:
    checks = ("is_compiled_with_onednn", "is_compiled_with_mkldnn")
    return any(getattr(paddle.base.core, name, bool)() for name in checks)


def chosen_by(export_with_pir: Any) -> str:
    """The name of the target that this value of `Global.export_with_pir` asks for."""
    wants_json = writes_json() if is_unset(export_with_pir) else SWITCH.read("Global.export_with_pir", export_with_pir)
    if wants_json and not writes_json():
        raise Refusal(
            f"Global.export_with_pir is true, but this Paddle ({paddle.__version__}) writes only the .pdmodel format. "
            "Set it to false, or use Paddle 3 without FLAGS_enable_pir_api=0."
        )
    return "json" if wants_json else "pdmodel"


def write(network: Any, shape: Sequence[int | None], characters: Sequence[str] | None, graph: Path) -> None:
    """In the format of the graph's suffix. The network is left converted, and good for nothing else."""
    is_old = graph.suffix == ".pdmodel"
    with contextlib.ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("ignore")  # the tracer's remarks on Paddle's own layers
        if is_old and is_paddle_3():
            stack.enter_context(old_format.tracing(network))
        paddle.jit.save(traced(network, shape), str(stack.enter_context(ascii_stand_in(graph.parent)) / graph.stem))
    if is_old:
        old_format.restore_shape_outputs(graph)
