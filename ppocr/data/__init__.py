"""Transforms, under PaddleOCR's names.

Nothing here imports Paddle, so loader workers start quickly. Random transforms draw from the global `random` and
`np.random` and keep no state, so seeding those two fixes a sample.
"""

from __future__ import annotations

from typing import Any, Callable, Iterable, Mapping, Sequence

from ppocr.data import (
    basic,
    color,
    copy_paste,
    db_targets,
    det_crop,
    det_warp,
    labels,
    rand_augment,
    rec_augment,
    resize,
    svtr_augment,
)
from ppocr.data.sample import Sample, Transform
from ppocr.data.view import GeometricTransform, View
from ppocr.registry import construct, look_up

_CLASSES: tuple[Callable[..., Transform], ...] = (
    basic.DecodeImage,
    basic.KeepKeys,
    basic.NormalizeImage,
    basic.ToCHWImage,
    color.ColorJitter,
    copy_paste.CopyPaste,
    db_targets.MakeBorderMap,
    db_targets.MakeShrinkMap,
    det_crop.EastRandomCropData,
    det_crop.RandomCrop,
    det_warp.IaaAugment,
    det_warp.RandomPerspective,
    labels.ClsLabelEncode,
    labels.CTCLabelEncode,
    labels.DetLabelEncode,
    labels.MultiLabelEncode,
    labels.NRTRLabelEncode,
    labels.SARLabelEncode,
    rand_augment.RandAugment,
    rec_augment.BaseDataAugmentation,
    rec_augment.RecAug,
    rec_augment.RecConAug,
    resize.ClsResizeImg,
    resize.DetResizeForTest,
    resize.RecResizeImg,
    resize.SSLRotateResize,
    resize.SVTRRecResizeImg,
    svtr_augment.SVTRRecAug,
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
                f"Transform {position} is {entry!r}. Write each as `- Name:`, with its settings indented below it."
            )
        ((name, arguments),) = entry.items()
        ops.append(construct(look_up("transform", name, TRANSFORMS), arguments, global_config))
    for op, following in zip(ops, ops[1:]):
        if isinstance(op, GeometricTransform) and isinstance(following, GeometricTransform):
            op.defers = True
    return ops


def transform(data: Sample, ops: Iterable[Transform] | None = None) -> Any:
    """Runs `ops` in order. None means that one of them rejected the sample."""
    for op in ops or ():
        data = op(data)
        if data is None:
            return None
    if isinstance(data, dict) and isinstance(data.get("image"), View):  # `ops` was cut off among geometric transforms.
        data["image"] = data["image"].render()
    return data
