"""Puts a model in training or evaluation mode for a while."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator


@contextlib.contextmanager
def in_mode(model: Any, *, is_training: bool) -> Iterator[None]:
    before = model.train if model.training else model.eval
    model.train() if is_training else model.eval()
    try:
        yield
    finally:
        before()
