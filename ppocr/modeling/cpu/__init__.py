"""Faster forms of Paddle's layers for dynamic float32 graphs on the CPU. Anywhere else the stock layer runs."""

from .layers import accelerate

__all__ = ["accelerate"]
