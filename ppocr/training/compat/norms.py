"""The model's BatchNorm layers, the one thing that ties a batch's samples together in the forward pass."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator, Sequence

import paddle


def norms_in(layer: Any) -> list[Any]:
    # By their statistics, since Paddle has three unrelated BatchNorm classes and hosts add more.
    return [each for each in layer.sublayers(include_self=True) if {"_mean", "_variance"} <= each._parameters.keys()]


def is_frozen(norm: Any) -> bool:
    return bool(getattr(norm, "_use_global_stats", False))


def live_norms_in(layer: Any) -> list[Any]:
    return [norm for norm in norms_in(layer) if not is_frozen(norm)]


def freeze(norm: Any) -> None:
    # Unlike eval(), this outlasts model.train().
    norm._use_global_stats = True


def statistics_of(norms: Sequence[Any]) -> list[paddle.Tensor]:
    return [tensor for norm in norms for tensor in (norm._mean, norm._variance)]


@contextlib.contextmanager
def moving(norms: Sequence[Any], share: float) -> Iterator[None]:
    """Each forward pass moves the running statistics by `share` of a batch's worth; 0 holds them still."""
    affected = norms if share != 1 else ()
    momenta = [norm._momentum for norm in affected]
    for norm, momentum in zip(affected, momenta):
        norm.__dict__["_momentum"] = momentum**share
    try:
        yield
    finally:
        for norm, momentum in zip(affected, momenta):
            norm.__dict__["_momentum"] = momentum


class Snapshot:
    """The running statistics as they are now, kept on the device."""

    def __init__(self, statistics: Sequence[paddle.Tensor]) -> None:
        self._statistics = statistics
        self._values = paddle.concat(list(statistics)) if statistics else None

    def restore(self) -> None:
        if self._values is not None:
            parts = paddle.split(self._values, [tensor.shape[0] for tensor in self._statistics])
            for tensor, part in zip(self._statistics, parts):
                paddle.assign(part, tensor)
