"""Mixed precision and its loss scale."""

from __future__ import annotations

import contextlib
import logging
from dataclasses import dataclass
from typing import Any, ContextManager

import paddle

from ..runtime import device
from .options import AmpOptions

logger = logging.getLogger("ppocr")

GROWTH_INTERVAL = 2000  # as in Paddle's GradScaler
COLLAPSED_SCALE = 2.0**-10


@dataclass
class LossScale:
    """Kept on the host: Paddle's GradScaler would read the device a second time in each update."""

    value: float = 1.0
    is_dynamic: bool = False
    good_updates: int = 0

    @property
    def has_collapsed(self) -> bool:
        return self.is_dynamic and self.value < COLLAPSED_SCALE

    def note_success(self) -> None:
        self.good_updates += 1
        if self.is_dynamic and self.good_updates >= GROWTH_INTERVAL:
            self.value, self.good_updates = self.value * 2, 0

    def note_overflow(self) -> None:
        self.value, self.good_updates = self.value / 2, 0


class Precision:
    def __init__(self, options: AmpOptions) -> None:
        self._options = options
        self._is_mixed = options.use_amp and not device.is_cpu()
        self.scale = LossScale()
        # bfloat16 has float32's range, and Paddle turns dynamic scaling off for it.
        if options.use_amp and (options.amp_dtype == "float16" or not options.use_dynamic_loss_scaling):
            self.scale = LossScale(float(options.scale_loss), options.use_dynamic_loss_scaling)

    def decorate(self, model: Any, optimizer: Any = None) -> None:
        options = self._options
        if options.use_amp and not self._is_mixed:
            logger.warning("Global.use_amp: Paddle has no mixed precision on the CPU, so this runs in float32.")
        if self._is_mixed and device.is_gpu():
            paddle.set_flags({"FLAGS_cudnn_batchnorm_spatial_persistent": 1})
            paddle.set_flags({"FLAGS_gemm_use_half_precision_compute_type": 0})
        if self._is_mixed and options.amp_level == "O2":
            paddle.amp.decorate(model, optimizer, level="O2", dtype=options.amp_dtype, master_weight=True)

    def autocast(self) -> ContextManager[Any]:
        if not self._is_mixed:
            return contextlib.nullcontext()
        options = self._options
        return paddle.amp.auto_cast(
            level=options.amp_level,
            dtype=options.amp_dtype,
            custom_black_list=list(options.amp_custom_black_list),
            custom_white_list=list(options.amp_custom_white_list),
        )
