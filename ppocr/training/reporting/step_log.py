"""Upstream's log line, and a progress bar in its place on a terminal."""

from __future__ import annotations

import collections
import contextlib
import datetime
import logging
import statistics
import time
from typing import Any, Iterator, Mapping

import paddle
from tqdm import tqdm

from ..options import Options
from ..runtime import device, logs
from ..state import Progress
from ..step.update import Update

logger = logging.getLogger("ppocr")


class StepLog:
    """Losses stay on the device until a line is due, and are then read all at once."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._rates: collections.deque[float] = collections.deque(maxlen=options.reporting.log_smooth_window)
        self._terms: collections.deque[Mapping[str, paddle.Tensor]] = collections.deque(
            maxlen=options.reporting.log_smooth_window
        )
        self._since_line: collections.Counter[str] = collections.Counter()
        self._seconds = 0.0
        self._updates = 0
        self._started = self._loaded = time.perf_counter()
        self._total_steps = 0
        self._bar: Any = None

    @contextlib.contextmanager
    def showing(self, first_step: int, total_steps: int, has_bar: bool) -> Iterator[None]:
        self._total_steps = total_steps
        self._bar = tqdm(
            total=total_steps,
            initial=first_step,
            unit="step",
            dynamic_ncols=True,
            smoothing=0.05,
            leave=False,
            disable=not (has_bar and logs.is_terminal()),
        )
        with self._bar:
            yield

    @contextlib.contextmanager
    def timing_the_loader(self) -> Iterator[None]:
        """An update's time starts here too."""
        self._started = time.perf_counter()
        yield
        self._loaded = time.perf_counter()

    def add(self, update: Update) -> None:
        seconds = time.perf_counter() - self._started
        self._since_line.update({"reader": self._loaded - self._started, "seconds": seconds, "samples": update.samples})  # type: ignore[dict-item]
        self._since_line["updates"] += 1
        self._seconds = self._seconds + seconds
        self._updates = self._updates + 1
        self._rates.append(update.learning_rate)
        if update.terms and not update.totals.bad_losses:
            self._terms.append(update.terms)
        self._bar.update()

    def write_line(self, progress: Progress, extras: Mapping[str, Any]) -> dict[str, float]:
        """Returns the values shown: the medians over `log_smooth_window`, and `extras` as they are."""
        values = {"lr": statistics.median(self._rates), **extras, **self._medians()}
        since = self._since_line
        epoch = f"[{progress.epoch}/{self._options.schedule.epoch_num}]"
        left = max(self._total_steps - progress.global_step, 0) * self._seconds / self._updates
        logger.info(
            "epoch: %s, global_step: %d, %s, avg_reader_cost: %.5f s, avg_batch_cost: %.5f s, avg_samples: %s, "
            "ips: %.5f samples/s, eta: %s%s",
            epoch,
            progress.global_step,
            ", ".join(f"{name}: {value:f}" for name, value in values.items()),
            *(since[name] / since["updates"] for name in ("reader", "seconds", "samples")),
            since["samples"] / since["seconds"],
            datetime.timedelta(seconds=int(left)),
            device.memory_fields() if self._options.reporting.print_mem_info else "",
            extra=logs.BEHIND_THE_BAR,
        )
        since.clear()
        self._bar.set_description_str(f"epoch {epoch}", refresh=False)
        self._bar.set_postfix({name: values[name] for name in ("loss", "acc") if name in values})
        return values

    def _medians(self) -> dict[str, float]:
        named = [(name, value) for terms in self._terms for name, value in terms.items()]
        if not named:
            return {}
        numbers = paddle.concat([value.reshape([1]).astype("float32") for _, value in named]).numpy().tolist()
        columns = collections.defaultdict(list)
        for (name, _), number in zip(named, numbers):
            columns[name].append(number)
        return {name: statistics.median(column) for name, column in columns.items()}
