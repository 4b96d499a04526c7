"""Changes how layers run for the length of one step, leaving the model as it was."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Callable, Iterable, Iterator


class Unsupported(Exception):
    """This model cannot be run in the way that was tried."""


@contextlib.contextmanager
def wrapped(layers: Iterable[Any], wrapper: Callable[..., Any]) -> Iterator[None]:
    """Each layer's forward becomes `wrapper(layer, its forward, *args, **kwargs)`."""
    previous = [(layer, layer.__dict__.get("forward")) for layer in layers]
    for layer, _ in previous:
        layer.__dict__["forward"] = functools.partial(wrapper, layer, layer.forward)
    try:
        yield
    finally:
        for layer, forward in reversed(previous):
            if forward is None:
                del layer.__dict__["forward"]
            else:
                layer.__dict__["forward"] = forward
