"""Chooses the layers of a backbone to recompute, by the memory that each saves for the time that it costs.

A layer is taken to keep its input for the backward pass, and to cost time in proportion to its output. Sizes, unlike
timings, give the same choice in every run, so a resumed run rounds as the first one did.
"""

from __future__ import annotations

import functools
from typing import Any, Callable, Iterable, NamedTuple

from .tracing import Traced


class Prices(NamedTuple):
    """Both are measured against the backbone's peak."""

    forward_pass: float  # one more pass must save this share of the backbone's activations
    held: float  # the weight of what it holds while the neck and the head run, where the model's peak may be


class _Way(NamedTuple):
    """One way to run everything from some layer on. Time is counted as the memory that it is worth."""

    peak: float = 0
    cost: float = 0
    layers: tuple[Any, ...] = ()


def layers_worth_recomputing(backbone: Traced, prices: Prices, can_repeat: Callable[[Any], bool]) -> tuple[Any, ...]:
    """Those that give the least sum of peak and costs. They may lie inside one another."""
    leaves = [call for call in backbone.walk() if not call.parts]
    rate = prices.forward_pass * sum(call.inputs for call in leaves) / max(sum(call.outputs for call in leaves), 1)

    def kept(call: Traced, later: list[_Way], held: float) -> list[_Way]:
        if not call.parts:
            # In its backward pass, the gradients of its output and its input exist together.
            return _best(
                _Way(call.inputs + max(2 * call.outputs, way.peak), way.cost + held * call.inputs, way.layers)
                for way in later
            )
        for part in reversed(call.parts):
            later = kept_or_recomputed(part, later, held)
        return later

    @functools.lru_cache(maxsize=None)
    def second_pass(call: Traced) -> list[_Way]:
        time = rate * sum(each.outputs for each in call.walk() if not each.parts)
        # The output and its gradient are held throughout.
        return [
            _Way(way.peak + 2 * call.outputs, way.cost + time, (*way.layers, call.layer))
            for way in kept(call, [_Way()], 0)
        ]

    def kept_or_recomputed(call: Traced, later: list[_Way], held: float) -> list[_Way]:
        recomputed = (
            _Way(
                max(own.peak, call.inputs + way.peak), own.cost + way.cost + held * call.inputs, own.layers + way.layers
            )
            for own in (second_pass(call) if call.parts and can_repeat(call.layer) else ())
            for way in later
        )
        return _best([*kept(call, later, held), *recomputed])

    return kept_or_recomputed(backbone, [_Way()], prices.held)[-1].layers


def _best(ways: Iterable[_Way]) -> list[_Way]:
    """The cheapest way, and each dearer one that saves more than it adds. The last has the least sum."""
    found: list[_Way] = []
    for way in sorted(ways, key=lambda way: (way.cost, way.peak)):
        if not found or way.peak + way.cost < 0.995 * (found[-1].peak + found[-1].cost):  # near ties would be many
            found.append(way)
    return found
