"""Weight decay: fixed, or falling along a cosine."""

from __future__ import annotations

import math
from typing import Any, Callable, NamedTuple

from paddle import optimizer, regularizer


class CosineDecay(NamedTuple):
    factor: float
    end_factor: float
    warmup_epoch: float


class WeightDecaySchedule:
    """Holds the decay through the warm-up, then lowers it with each `step()`."""

    def __init__(self, target: optimizer.Optimizer, decay: CosineDecay, epochs: int, step_each_epoch: int) -> None:
        self.optimizer = target
        self.decay = decay
        self.warmup_steps = round(decay.warmup_epoch * step_each_epoch)
        self.total_steps = epochs * step_each_epoch
        self._step = 0

    def get_wd(self) -> float:
        progress = (self._step - self.warmup_steps) / max(1, self.total_steps - self.warmup_steps)
        remaining = (1 + math.cos(math.pi * min(max(progress, 0.0), 1.0))) / 2
        return self.decay.end_factor + remaining * (self.decay.factor - self.decay.end_factor)

    def step(self) -> None:
        self._step += 1
        # Paddle has no setter, and two optimizers keep the factor in a place of their own.
        if isinstance(self.optimizer, optimizer.AdamW):
            self.optimizer._weight_decay = self.get_wd()
        elif isinstance(self.optimizer, optimizer.Momentum):
            self.optimizer._regularization_coeff = self.get_wd()
        else:
            self.optimizer.regularization._coeff = self.get_wd()


def l1(factor: float = 0.0) -> regularizer.L1Decay:
    return regularizer.L1Decay(float(factor))


def l2(factor: float = 0.0) -> float:
    return float(factor)


def cosine_l2(factor: float = 5e-5, end_factor: float = 0.0, warmup_epoch: float = 0) -> CosineDecay:
    return CosineDecay(float(factor), float(end_factor), warmup_epoch)


_SHORT_NAMES: dict[str, Callable[..., Any]] = {"L1": l1, "L2": l2, "CosineL2": cosine_l2}
REGULARIZERS = {name + suffix: build for name, build in _SHORT_NAMES.items() for suffix in ("", "Decay")}
