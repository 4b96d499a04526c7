"""Makes a sample's augmentation depend on nothing but the run's seed, the epoch and the sample's place."""

from __future__ import annotations

import contextlib
import hashlib
import random
import sys
import types
from typing import Any, Iterator

import cv2
import numpy as np

GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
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
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


class Seeder:
    """Seeds the global generators and those that transforms keep to themselves, as albumentations' do."""

    def __init__(self, transforms: Any) -> None:
        self._private = list(_generators_in(transforms, set(), MAX_DEPTH))

    def __call__(self, seed: int) -> None:
        seed_globals(seed)
        for number, generator in enumerate(self._private):
            own_seed = derive_seed(seed, number)
            if isinstance(generator, np.random.Generator):
                generator.bit_generator.state = type(generator.bit_generator)(own_seed).state
            else:
                generator.seed(own_seed >> 32)


def _generators_in(value: Any, seen: set[int], depth: int) -> Iterator[Any]:
    if not depth or isinstance(value, (str, int, float, type, types.ModuleType)) or id(value) in seen:
        return
    seen.add(id(value))
    if isinstance(value, GENERATORS):
        yield value
        return
    if not isinstance(value, (list, tuple, dict)):
        value = getattr(value, "__dict__", {})
    for member in list(value.values() if isinstance(value, dict) else value):
        yield from _generators_in(member, seen, depth - 1)
