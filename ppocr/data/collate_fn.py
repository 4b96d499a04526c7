"""Ways to make a batch other than stacking its samples, by their names in `loader.collate_fn`."""

from __future__ import annotations

from typing import Sequence

import numpy as np


class SSLRotateCollate:
    """Each sample is already a small batch, of one image's four rotations."""

    def __call__(self, samples: Sequence[Sequence[np.ndarray]]) -> list[np.ndarray]:
        return list(map(np.concatenate, zip(*samples)))
