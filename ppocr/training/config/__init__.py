"""Reads a recipe and its overrides, and checks them against the schema in `options.py`."""

from typing import Any, Dict

from .reader import (
    MAX_BYTES,
    MAX_DEPTH,
    MAX_VALUES,
    ArgsParser,
    ConfigError,
    Recipe,
    did_you_mean,
    dump_config,
    holder_of,
    load_config,
    logger,
    merge_config,
)

Config = Dict[str, Any]

__all__ = [
    "MAX_BYTES",
    "MAX_DEPTH",
    "MAX_VALUES",
    "ArgsParser",
    "Config",
    "ConfigError",
    "Recipe",
    "did_you_mean",
    "dump_config",
    "holder_of",
    "load_config",
    "logger",
    "merge_config",
]
