"""Asks a label encoder, which a user may have edited, what it takes."""

from __future__ import annotations

from typing import Any

import numpy as np


def accepts(encoder: Any, label: str, filled_key: str | None = None) -> bool:
    try:
        encoded = encoder({"label": label, "image": np.zeros((8, 8, 3), np.uint8)})
        return encoded is not None and (filled_key is None or len(encoded[filled_key]) > 0)
    except Exception:
        return False
