"""Evaluates and saves a mix of the trained weights and those that the run began with (Wortsman et al., 2022)."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator, Mapping

import numpy as np
import paddle

from ..compat import norms


class PretrainedBlend:
    """Stands in for the moving average, and keeps its state in the same file."""

    def __init__(self, model: Any, share: float) -> None:
        self._share, self._weights = share, model.state_dict()
        moving = {id(tensor) for tensor in norms.statistics_of(norms.live_norms_in(model))}
        # In main memory, since the GPU needs them only between updates.
        self._start = {
            key: _as_array(tensor)
            for key, tensor in self._weights.items()
            if not tensor.stop_gradient or id(tensor) in moving
        }
        for key, start in self._start.items():
            # Outputs for new characters have nothing to be mixed with. They are the only ones of that layer to train.
            if getattr(self._weights[key], "starts_untrained", False):
                self._start[key] = start[:0]

    def update(self) -> None:
        """The starting weights do not move."""

    @contextlib.contextmanager
    def applied(self) -> Iterator[dict[str, Any]]:
        """The model holds the mixed weights while this is open. Yields the raw ones."""
        raw = {key: self._weights[key].detach().clone() for key, start in self._start.items() if start.size}
        try:
            for key, tensor in raw.items():
                trained = _as_array(tensor)
                self._assign(key, paddle.to_tensor(trained + np.float32(self._share) * (self._start[key] - trained)))
            yield {**self._weights, **raw}
        finally:
            for key, tensor in raw.items():
                self._assign(key, tensor)

    def state(self, raw: Mapping[str, paddle.Tensor]) -> dict[str, Any]:
        return {"train_state": dict(raw), "start_state": self._start}

    def restore(self, saved: Mapping[str, Any]) -> bool:
        """False, with the resumed weights as the start, if the checkpoint has no starting weights."""
        stored = saved.get("start_state", {})
        for key, start in self._start.items():
            self._start[key] = stored.get(key, _as_array(self._weights[key]) if start.size else start)
        return bool(stored)

    @paddle.no_grad()
    def _assign(self, key: str, values: paddle.Tensor) -> None:
        paddle.assign(values.astype(self._weights[key].dtype), self._weights[key])


def _as_array(tensor: paddle.Tensor) -> np.ndarray:
    return tensor.detach().astype("float32").numpy()
