"""The types that transforms exchange."""

from __future__ import annotations

from typing import Any, Callable, Dict

Sample = Dict[str, Any]
# Returns the sample, None to reject it, or (KeepKeys) the list of values that go into a batch.
Transform = Callable[[Sample], Any]
