"""What the training process and the one that watches it tell each other."""

from __future__ import annotations

import contextlib
import enum
import json
import mmap
import os
import uuid
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, Iterator

from . import liveness

ENVIRONMENT_KEY = "PPOCR_WATCHED"
BOARD_BYTES = 1 << 14


class Phase(enum.Enum):
    """What the training process is doing. The board holds the name, and the watchdog's messages the value."""

    START = "start-up"
    DEVICE_CHECK = "a test convolution, before any data was read"
    LOADING = "the loading of data"
    PASSES = "the forward and backward pass"
    OPTIMIZER = "the optimizer's update"
    EVALUATION = "evaluation"
    SAVE = "a save"


@dataclass
class Launch:
    """From the watchdog to each process that it starts."""

    id: str = field(default_factory=lambda: uuid.uuid4().hex[:12])  # the same across restarts
    watchdog: int = 0
    board: str = ""
    restarts: int = 0
    crashes_in_step: int = 0

    def encode(self) -> str:
        return json.dumps(asdict(self))


class Status:
    """The training process's side. Its notes go to a mapped file, so they outlive a crash and cost no system call."""

    watched: ClassVar[Status | None] = None  # this process's, if a watchdog started it

    def __init__(self) -> None:
        # Taken out, so that a trainer started by this one is watched afresh.
        encoded = os.environ.pop(ENVIRONMENT_KEY, None)
        self.launch = Launch(**json.loads(encoded)) if encoded else Launch()
        self._notes: dict[str, Any] = {}
        self._board: mmap.mmap | None = None
        if encoded:
            Status.watched = self
            liveness.end_with(self.launch.watchdog)
            with open(self.launch.board, "r+b") as file:
                self._board = mmap.mmap(file.fileno(), BOARD_BYTES)
            # Where an open file can be unlinked, even kill -9 leaves nothing behind.
            with contextlib.suppress(OSError):
                os.unlink(self.launch.board)

    @property
    def is_watched(self) -> bool:
        return self._board is not None

    def note(self, **notes: Any) -> None:
        if self._board is not None:
            self._notes.update(notes)
            line = json.dumps(self._notes, default=lambda phase: phase.name).encode() + b"\n"
            self._board[: len(line)] = line


@contextlib.contextmanager
def during(phase: Phase, **notes: Any) -> Iterator[None]:
    """Tells the watchdog, if there is one, what this block does."""
    status = Status.watched or Status()
    before = status._notes.get("phase", Phase.START)
    status.note(phase=phase, **notes)
    try:
        yield
    finally:
        status.note(phase=before)


def read_notes(board: bytes) -> dict[str, Any]:
    try:
        return json.loads(board.partition(b"\n")[0])
    except ValueError:
        return {}
