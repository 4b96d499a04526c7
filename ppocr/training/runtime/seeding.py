"""Random state is derived from the seed and the position, so none has to be saved for a resume or a retry."""

from __future__ import annotations

import contextlib
import random
import zlib
from typing import Any, Iterator

import numpy as np
import paddle


def seed_everything(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    paddle.seed(seed)


def seed_for(seed: int, *position: object) -> None:
    # Paddle reads 0 as "no seed".
    seed_everything(zlib.crc32(repr((seed, *position)).encode()) or 1)


class RandomState:
    """The generators as they are now, to run something a second time with the same draws."""

    def __init__(self) -> None:
        self._state: tuple[Any, ...] = (random.getstate(), np.random.get_state(), paddle.get_rng_state())

    def _set(self) -> None:
        random.setstate(self._state[0])
        np.random.set_state(self._state[1])
        paddle.set_rng_state(self._state[2])

    @contextlib.contextmanager
    def again(self) -> Iterator[None]:
        present = RandomState()
        self._set()
        try:
            yield
        finally:
            present._set()
