"""An exponential moving average of the weights, exchangeable with upstream's `.pdema` files."""

from __future__ import annotations

import contextlib
import math
from typing import Any, Iterator, Mapping

import paddle

from ..compat import norms
from .options import EmaOptions


class WeightAverage:
    def __init__(self, model: Any, options: EmaOptions) -> None:
        self._options = options
        self._weights = model.state_dict()
        moving = {id(tensor) for tensor in norms.statistics_of(norms.live_norms_in(model))}
        # As upstream's, the shadow starts from zero and is divided by the weight that it has gathered.
        self._shadow = {
            key: paddle.zeros(tensor.shape, "float32")
            for key, tensor in self._weights.items()
            if not tensor.stop_gradient or id(tensor) in moving
        }
        self._step = 0
        self._start_weight = 1.0  # what remains of that zero

    def _decay(self, step: int) -> float:
        options = self._options
        if options.ema_decay_type == "threshold":
            return min(options.ema_decay, (1 + step) / (10 + step))
        if options.ema_decay_type == "exponential":
            return options.ema_decay * (1 - math.exp(-(step + 1) / options.ema_gamma))
        return options.ema_decay

    @paddle.no_grad()
    def update(self) -> None:
        decay = self._decay(self._step)
        for key, shadow in self._shadow.items():
            shadow.scale_(decay).add_(self._weights[key].detach().astype("float32") * (1 - decay))
        self._step += 1
        self._start_weight *= decay

    @contextlib.contextmanager
    def applied(self) -> Iterator[dict[str, paddle.Tensor]]:
        """The model holds the averaged weights while this is open. Yields the raw ones."""
        averaged = self._shadow if self._step else {}
        with paddle.no_grad():
            raw = {key: self._weights[key].detach().clone() for key in averaged}
        try:
            with paddle.no_grad():
                for key, shadow in averaged.items():
                    weight = self._weights[key]
                    paddle.assign((shadow / (1 - self._start_weight)).astype(weight.dtype), weight)
            yield {**self._weights, **raw}
        finally:
            with paddle.no_grad():
                for key, value in raw.items():
                    paddle.assign(value, self._weights[key])

    def state(self, raw: Mapping[str, paddle.Tensor]) -> dict[str, Any]:
        # Upstream averages the constant tensors too, unless it filters them.
        gathered = 1.0 if self._options.ema_filter_no_grad else 1 - self._start_weight
        constant = {key: raw[key].astype("float32") * gathered for key in raw if key not in self._shadow}
        return {"train_state": dict(raw), "ema_state": {**constant, **self._shadow}, "step": self._step}

    def restore(self, saved: Mapping[str, Any]) -> bool:
        """False, with the average left to start afresh, if the saved one does not cover the model."""
        shadows = saved.get("ema_state", {})
        if any(key not in shadows or list(shadows[key].shape) != own.shape for key, own in self._shadow.items()):
            return False
        for key, shadow in self._shadow.items():
            shadow.set_value(shadows[key].astype("float32"))
        self._step = int(saved["step"])
        self._start_weight = math.prod(map(self._decay, range(self._step)))
        return True
