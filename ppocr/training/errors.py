"""The ways a run ends early. Each carries the one message that the user reads, and the exit code."""

from __future__ import annotations


class Explained(Exception):
    """Its message gives the cause, the place and the remedy, so no traceback is shown."""

    exit_code = 1


class Refusal(Explained):
    """The config, the data or the weights cannot be trained on."""

    exit_code = 2


class TrainingFailed(Explained):
    """Training began and cannot go on."""


def describe(error: BaseException) -> str:
    """One line about an exception. Paddle puts a C++ stack before the part that matters."""
    text = str(error).rpartition("Error Message Summary:")[2].strip("-\n ")
    return f"{type(error).__name__}: {' '.join(text.split())[:600]}".rstrip(": ")
