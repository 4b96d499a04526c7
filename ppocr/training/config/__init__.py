"""Reads a recipe and its overrides, and checks them against the schema in `options.py`."""

from typing import Any, Dict

Config = Dict[str, Any]
