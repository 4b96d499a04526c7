"""One display for a whole command: the stage that it is in, and the time left.

Stages run in other processes, whose output passes through `Display.take`. Their own progress lines stop there.
"""

from __future__ import annotations

import contextlib
import logging
import re
import sys
import threading
import time
from typing import Iterator, Sequence, TypeVar

from tqdm import tqdm

from ppocr.training.runtime import logs

logger = logging.getLogger("ppocr")

Item = TypeVar("Item")

LINE_SECONDS = 8  # between lines, where there is no terminal to redraw
TRUSTED_SECONDS = 120.0  # count as gone by at the expected pace, so that a slow start does not decide the estimate
_COUNTED = "ppocr: one more photo"
_TRAINING_ETA = re.compile(r"global_step: .*eta: (?:(\d+) days?, )?(\d+):(\d+):(\d+)")
_LEVEL = re.compile(r"\[[^]]*\] ppocr (\w+): ")

is_relayed = False  # whether this process's output goes to a display


def counting(photos: Sequence[Item]) -> Iterator[Item]:
    """The photos of one pass. The display counts those that are done."""
    for photo in photos:
        yield photo
        if is_relayed:
            print(_COUNTED, flush=True)
        elif Display.current:
            Display.current.take(_COUNTED)


class Display:
    current: Display | None = None

    def __init__(self, title: str) -> None:
        self._estimated = TRUSTED_SECONDS  # the seconds that were expected of the finished stages
        self._spent = TRUSTED_SECONDS  # and those that they took
        self._began = time.monotonic()
        self._seconds = 0.0
        self.begin(title)

    def begin(
        self, title: str, seconds: float = 0, photos: int = 0, later_seconds: float = 0, hidden: Sequence[str] = ()
    ) -> None:
        """A stage that should take `seconds` on one core, over which it counts `photos`.

        Its log lines of the levels in `hidden` are not shown.
        """
        if self._seconds:
            self._estimated += self._seconds
            self._spent += time.monotonic() - self._began
        self._title = title
        self._seconds = seconds
        self._photos = photos
        self._later_seconds = later_seconds
        self._hidden = hidden
        self._began = time.monotonic()
        self._counted = 0
        self._end: float | None = None  # as the stage itself predicts it

    def take(self, line: str) -> None:
        """A line of a stage's output."""
        now = time.monotonic()
        eta = _TRAINING_ETA.search(line)
        level = _LEVEL.match(line)
        if line.strip() == _COUNTED:
            self._counted += 1
            if self._photos / 10 <= self._counted <= self._photos:
                self._end = self._began + (now - self._began) * self._photos / self._counted
        elif eta:
            self._end = now + sum(int(part or 0) * unit for part, unit in zip(eta.groups(), (86400, 3600, 60, 1)))
        elif not (level and level[1] in self._hidden):
            tqdm.write(line.rstrip("\r\n"), sys.stdout)
            sys.stdout.flush()

    def seconds_left(self) -> float:
        now = time.monotonic()
        pace = self._spent / self._estimated
        end = max(self._end or self._began + pace * self._seconds, now)
        pace = (self._spent + end - self._began) / (self._estimated + self._seconds)
        return end - now + pace * self._later_seconds

    def status(self) -> str:
        running = f"{self._title}: {tqdm.format_interval(time.monotonic() - self._began)} so far"
        if not self._seconds:
            return running
        minutes = round(self.seconds_left() / 60)
        return f"{running}, {f'about {minutes} min' if minutes else 'under a minute'} left in all"


@contextlib.contextmanager
def showing(title: str) -> Iterator[Display]:
    display = Display(title)
    ended = threading.Event()
    bar = tqdm(bar_format="{desc}", leave=False, dynamic_ncols=True, disable=not logs.is_terminal())

    def redraw() -> None:
        while not ended.wait(LINE_SECONDS if bar.disable else 0.5):
            if bar.disable:
                logger.info("%s", display.status())
            else:
                bar.set_description_str(display.status())

    thread = threading.Thread(target=redraw, daemon=True)
    Display.current = display
    thread.start()
    try:
        yield display
    finally:
        Display.current = None
        ended.set()
        thread.join()
        bar.close()
