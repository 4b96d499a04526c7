"""Transforms, under PaddleOCR's names.

Nothing here imports Paddle, so loader workers start quickly. Random transforms draw from the global `random` and
`np.random` and keep no state, so seeding those two fixes a sample.
"""

from __future__ import annotations

from typing import Any, Callable, Iterable, Mapping, Sequence

from ppocr.data import basic, labels, resize
from ppocr.data.arguments import construct
from ppocr.data.sample import Sample, Transform
from ppocr.registry import look_up

_CLASSES: tuple[Callable[..., Transform], ...] = (
    basic.DecodeImage,
    basic.KeepKeys,
    basic.NormalizeImage,
    basic.ToCHWImage,
    labels.ClsLabelEncode,
    labels.CTCLabelEncode,
    labels.DetLabelEncode,
    labels.MultiLabelEncode,
    labels.NRTRLabelEncode,
    labels.SARLabelEncode,
    resize.ClsResizeImg,
    resize.DetResizeForTest,
    resize.RecResizeImg,
    resize.SVTRRecResizeImg,
)
TRANSFORMS = {cls.__name__: cls for cls in _CLASSES}


def create_operators(
    op_param_list: Sequence[Mapping[str, Any]], global_config: Mapping[str, Any] | None = None
) -> list[Transform]:
    """One transform for each entry of a recipe's `transforms`."""
    ops = []
    for position, entry in enumerate(op_param_list, 1):
        if not isinstance(entry, Mapping) or len(entry) != 1:
            raise ValueError(
                f"Transform {position} is {entry!r}. Write each as `- Name:`, with its settings indented below the name."
            )
        ((name, arguments),) = entry.items()
        ops.append(construct(look_up("transform", name, TRANSFORMS), arguments, global_config))
    return ops


def transform(data: Sample, ops: Iterable[Transform] | None = None) -> Any:
    """Runs `ops` in order. None means that one of them rejected the sample."""
    for op in ops or ():
        data = op(data)
        if data is None:
            break
    return data
