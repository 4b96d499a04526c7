"""Makes a sample's augmentation depend on nothing but the run's seed, the epoch and the sample's place."""

from __future__ import annotations

import contextlib
import hashlib
import logging
import random
import sys
import types
from typing import Any, Iterator

import cv2
import numpy as np

GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
OPAQUE = (str, int, float, type, types.ModuleType, logging.Logger)
MAX_DEPTH = 12


def derive_seed(*parts: int | str) -> int:
    return int.from_bytes(hashlib.blake2b(" ".join(map(str, parts)).encode(), digest_size=8).digest(), "little")


def seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed >> 32)
    cv2.setRNGSeed(seed & 0x7FFFFFFF)
    if "imgaug" in sys.modules:
        sys.modules["imgaug"].seed(seed & 0x7FFFFFFF)


@contextlib.contextmanager
def globals_kept() -> Iterator[None]:
    """Loading in the main process leaves its generators as loading in a worker would."""
    python_state = random.getstate()
    numpy_state = np.random.get_state()
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


class Seeder:
    """Seeds the global generators and those that transforms keep to themselves, as albumentations' do."""

    def __init__(self, transforms: Any) -> None:
        parts = list(_parts(transforms, set(), MAX_DEPTH))
        self._private = [part for part in parts if isinstance(part, GENERATORS)]
        # SVTR's augmentation shuffles its list of steps in place, so one sample's order would lead to the next's.
        lists = [part for part in parts if isinstance(part, list) and part is not transforms]
        self._orders = [(steps, list(steps)) for steps in lists if len(steps) > 1 and all(map(callable, steps))]

    def __call__(self, seed: int) -> None:
        seed_globals(seed)
        for steps, order in self._orders:
            steps[:] = order
        for number, generator in enumerate(self._private):
            own_seed = derive_seed(seed, number)
            if isinstance(generator, np.random.Generator):
                generator.bit_generator.state = type(generator.bit_generator)(own_seed).state
            else:
                generator.seed(own_seed >> 32)


def _parts(value: Any, seen: set[int], depth: int) -> Iterator[Any]:
    if not depth or isinstance(value, OPAQUE) or id(value) in seen:
        return
    seen.add(id(value))
    yield value
    if not isinstance(value, (list, tuple, dict)):
        value = getattr(value, "__dict__", {})
    for member in list(value.values() if isinstance(value, dict) else value):
        yield from _parts(member, seen, depth - 1)
