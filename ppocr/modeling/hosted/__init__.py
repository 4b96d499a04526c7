"""The fast paths for models that PaddleOCR's code builds. This package is vendored, so its imports are relative."""

from .blocks import accelerate
from .functions import faster_functions

__all__ = ["accelerate", "faster_functions"]
