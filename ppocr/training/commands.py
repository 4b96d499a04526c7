"""What every command does around its work: check the install, and end with one message and the right exit code."""

from __future__ import annotations

import importlib.util
import logging
import traceback
import warnings
from typing import Callable

from .errors import Explained, Refusal, Stopped, describe, exit_code_of
from .runtime import tuning

logger = logging.getLogger("ppocr")

_INSTALL_HINTS = {
    "paddle": "pip install paddlepaddle (for the CPU) or paddlepaddle-gpu (for an NVIDIA card)",
    "cv2": "pip install opencv-python-headless",
}


def require_packages() -> None:
    """Paddle and OpenCV are not installed with this package, so that it never replaces a user's builds."""
    missing = [hint for module, hint in _INSTALL_HINTS.items() if importlib.util.find_spec(module) is None]
    if missing:
        raise Refusal(f"A package is missing. Run: {'; and '.join(missing)}")
    tuning.before_importing_paddle()
    warnings.filterwarnings("ignore", "No ccache found")  # from importing Paddle; nothing here is compiled
    warnings.filterwarnings("ignore", "When training, we now always track")  # from every BatchNorm2D


def explained(work: Callable[[], int | None]) -> int:
    """Runs a command and returns its exit code. Whatever ended it is the last thing printed."""
    from .runtime import logs

    logs.start()
    try:
        require_packages()
        return work() or 0
    except KeyboardInterrupt:
        logger.error("Stopped by Ctrl-C.")
        return 130
    except (Exception, Stopped) as error:
        logger.error("%s", message_for(error))
        return exit_code_of(error)


def message_for(error: BaseException) -> str:
    if isinstance(error, Stopped):
        return error.message
    if isinstance(error, Explained):
        return str(error)
    if isinstance(error, MemoryError):
        return (
            f"Out of memory outside a training step ({describe(error)}). Close other programs, or use a smaller model."
        )
    trace = "".join(traceback.format_exception(type(error), error, error.__traceback__))
    return f"{trace}The run ended on an unexpected error. {describe(error)}"
