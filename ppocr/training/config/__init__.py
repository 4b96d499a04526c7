"""Reads a recipe and its overrides, and checks them."""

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
    merge_config,
)

__all__ = [
    "MAX_BYTES",
    "MAX_DEPTH",
    "MAX_VALUES",
    "ArgsParser",
    "ConfigError",
    "Recipe",
    "did_you_mean",
    "dump_config",
    "holder_of",
    "load_config",
    "merge_config",
]
