"""The ways a run ends early. Each carries the one message that the user reads, and the exit code."""

from __future__ import annotations

import traceback


class Explained(Exception):
    """Its message gives the cause, the place and the remedy, so no traceback is shown."""

    exit_code = 1


class Refusal(Explained):
    """The config, the data or the weights cannot be trained on."""

    exit_code = 2


class ComponentFailed(Refusal):
    """A component cannot work with what the config gives it. `diagnosis` then looks for the keys at fault."""

    def __init__(self, message: str, mode: str | None = None, shape: tuple[int, ...] | None = None) -> None:
        """`mode` is Train or Eval if its data is involved, and `shape` that of the images that the model failed on."""
        super().__init__(message)
        self.mode = mode
        self.shape = shape


class TrainingFailed(Explained):
    """Training began and cannot go on."""


class Diverged(TrainingFailed):
    def __init__(self, symptom: str) -> None:
        super().__init__(
            f"Training has diverged: {symptom}. The checkpoints on disk were left as they were. Likely causes: "
            "Optimizer.lr.learning_rate is too high or has no warm-up; float16 overflows (try Global.use_amp=false); "
            "or broken samples (run check-data). Optimizer.clip_norm_global can also help."
        )


class RestartNeeded(TrainingFailed):
    """This process cannot go on, but a new one can, from the last checkpoint."""


class Stopped(BaseException):
    """A signal asked the run to end. Like KeyboardInterrupt, it passes `except Exception`."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.signal_number = signal_number
        self.message = "Stopped by a signal before any work was done."

    def __str__(self) -> str:
        return self.message


def exit_code_of(error: BaseException) -> int:
    if isinstance(error, Stopped):
        return 128 + error.signal_number
    return error.exit_code if isinstance(error, Explained) else 1


def describe(error: BaseException) -> str:
    """One line about an exception. Paddle puts a C++ stack before the part that matters."""
    text = str(error).rpartition("Error Message Summary:")[2].strip("-\n ")
    return f"{type(error).__name__}: {' '.join(text.split())[:600]}".rstrip(": ")


def message_for(error: BaseException) -> str:
    """The last thing that a command prints."""
    if isinstance(error, (Explained, Stopped)):
        return str(error)
    if isinstance(error, MemoryError):
        return (
            f"Out of memory outside a training step ({describe(error)}). Close other programs, or use a smaller model."
        )
    trace = "".join(traceback.format_exception(type(error), error, error.__traceback__))
    return (
        f"{trace}The run ended on an unexpected error. {describe(error)}\n"
        "If Paddle or the GPU may be at fault, run ppocr-doctor."
    )
