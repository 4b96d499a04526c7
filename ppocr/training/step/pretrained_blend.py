"""Keeps a run's starting weights, and can mix them into what is evaluated and saved (Wortsman et al., 2022)."""

from __future__ import annotations

import contextlib
from typing import Any, ContextManager, Iterator, Mapping

import numpy as np
import paddle

from ..compat import norms
from .ema import WeightAverage


class PretrainedBlend:
    """Stands in for the moving average, or wraps it, and keeps its state in the same file."""

    def __init__(self, model: Any, share: float, average: WeightAverage | None) -> None:
        self._share = share
        self._average = average
        self._weights = model.state_dict()
        moving = {id(tensor) for tensor in norms.statistics_of(norms.live_norms_in(model))}
        # Of the tensors that change. In main memory, since the GPU needs them only between updates.
        self.start = {
            key: _as_array(tensor)
            for key, tensor in self._weights.items()
            if not tensor.stop_gradient or id(tensor) in moving
        }

    def update(self) -> None:
        if self._average:
            self._average.update()

    def applied(self) -> ContextManager[dict[str, Any]]:
        """The model holds the mixed weights while this is open. Yields the raw ones."""
        return self._average.applied() if self._average else self._mixed()

    @contextlib.contextmanager
    def _mixed(self) -> Iterator[dict[str, Any]]:
        # The outputs for new characters have nothing to be mixed with.
        keys = [key for key in self.start if self._share and not getattr(self._weights[key], "is_never_mixed", False)]
        raw = {key: self._weights[key].detach().clone() for key in keys}
        try:
            for key, tensor in raw.items():
                trained = _as_array(tensor)
                self._assign(key, paddle.to_tensor(trained + np.float32(self._share) * (self.start[key] - trained)))
            yield {**self._weights, **raw}
        finally:
            for key, tensor in raw.items():
                self._assign(key, tensor)

    def state(self, raw: Mapping[str, paddle.Tensor]) -> dict[str, Any]:
        own = self._average.state(raw) if self._average else {"train_state": dict(raw)}
        return {**own, "start_state": self.start}

    def restore(self, saved: Mapping[str, Any]) -> bool:
        """The resumed weights are the start of any tensor that the checkpoint has none for. False if it has none."""
        stored = {key: array for key, array in saved.get("start_state", {}).items() if array.size}
        self.start = {key: stored[key] if key in stored else _as_array(self._weights[key]) for key in self.start}
        return self._average.restore(saved) if self._average else bool(stored)

    @paddle.no_grad()
    def _assign(self, key: str, values: paddle.Tensor) -> None:
        paddle.assign(values.astype(self._weights[key].dtype), self._weights[key])


def _as_array(tensor: paddle.Tensor) -> np.ndarray:
    return tensor.detach().astype("float32").numpy()
