"""The console and train.log, in upstream's format."""

from __future__ import annotations

import collections
import io
import logging
import sys
from pathlib import Path
from typing import Collection

from tqdm import tqdm

logger = logging.getLogger("ppocr")

_FORMAT = logging.Formatter("[%(asctime)s] %(name)s %(levelname)s: %(message)s", "%Y/%m/%d %H:%M:%S")
# For a line that the progress bar stands in for on a terminal.
BEHIND_THE_BAR = {"behind_the_bar": True}
# For a warning that is repeated at the end, as the likely cause, if the run learns nothing.
HINDERS_LEARNING = {"hinders_learning": True}


class _Console(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if getattr(record, "behind_the_bar", False) and is_terminal():
            return
        stream = sys.stderr if record.levelno >= logging.ERROR else sys.stdout
        try:
            tqdm.write(self.format(record), stream) if is_terminal() else stream.write(self.format(record) + "\n")
            stream.flush()
        except (OSError, ValueError):
            pass  # a closed terminal must not end the run


class _File(logging.Handler):
    """Holds its lines until the run knows that the folder is its own."""

    def __init__(self) -> None:
        super().__init__()
        self.path: Path | None = None
        self._waiting: collections.deque[str] = collections.deque(maxlen=10_000)

    def emit(self, record: logging.LogRecord) -> None:
        self._waiting.append(self.format(record) + "\n")
        self.flush()

    def flush(self) -> None:
        if self.path is None or not self._waiting:
            return
        try:
            with open(self.path, "a", encoding="utf-8", errors="backslashreplace") as file:
                file.writelines(self._waiting)
        except OSError:
            return  # a full disk: the lines wait
        self._waiting.clear()


class _Hindrances(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if getattr(record, "hinders_learning", False):
            self.messages.append(record.getMessage())


def hindrances() -> list[str]:
    return [message for each in logger.handlers if isinstance(each, _Hindrances) for message in each.messages]


def is_terminal() -> bool:
    return sys.stdout.isatty() and sys.stderr.isatty()


def start() -> logging.Logger:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A console's code page may lack a label's characters.
            stream.reconfigure(errors="backslashreplace")
    if not any(isinstance(handler, _Console) for handler in logger.handlers):
        logger.handlers = [_Console(logging.INFO), _File(), _Hindrances()]
        for handler in logger.handlers:
            handler.setFormatter(_FORMAT)
    logger.setLevel(logging.DEBUG)
    logger.propagate = False
    return logger


def limit_to_ranks(rank: int, speaking: Collection[int]) -> None:
    if rank not in speaking:
        logger.setLevel(logging.ERROR)


def write_to(path: Path) -> None:
    for handler in logger.handlers:
        if isinstance(handler, _File):
            handler.path = path
            handler.flush()
