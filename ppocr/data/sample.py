"""The dictionary that transforms exchange.

In detection it holds `polys` (float32, boxes x points x 2), `texts` (a list) and `ignore_tags` (bool), an entry a box.
"""

from __future__ import annotations

from itertools import compress
from typing import Any, Callable, Dict

import numpy as np

Sample = Dict[str, Any]
# Returns the sample, None to reject it, or (KeepKeys) the list of values that go into a batch.
Transform = Callable[[Sample], Any]


def keep_boxes(data: Sample, polys: np.ndarray, kept: np.ndarray) -> None:
    """Replaces the sample's polygons with `polys`, and drops the boxes for which `kept` is false."""
    data["polys"] = polys[kept].astype(np.float32)
    data["texts"] = list(compress(data["texts"], kept))
    data["ignore_tags"] = data["ignore_tags"][kept]
