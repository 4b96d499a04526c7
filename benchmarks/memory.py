"""Peak tensor memory and time per update: whole, recomputed and split. See docs/benchmarks.md.

The rows take turns in one process, on one thread. It needs Paddle 3, which can reset its count of the peak.
"""

from __future__ import annotations

import argparse
import contextlib
import gc
import logging
import os
import tempfile
import time
from pathlib import Path
from typing import Any

from workloads import ONE_THREAD, SAMPLES, first_lines, workload

from ppocr.training.compat import patches
from ppocr.training.runtime import process_settings
from ppocr.training.step.options import DEEPEST_RECOMPUTE

os.environ.update(ONE_THREAD)
patches.before_importing_paddle()
patches.hide_paddles_notices()

import paddle

from ppocr.training.build import build_components
from ppocr.training.config import validation
from ppocr.training.resolve import resolve
from ppocr.training.runtime.ranks import Ranks
from ppocr.training.runtime.status import Status
from ppocr.training.step.update import Updater

BATCHES = {"v5": 32, "db": 8}


def rows_of(recipe: str) -> dict[str, tuple[int, dict[str, Any]]]:
    batch = BATCHES[recipe]
    rows: dict[str, tuple[int, dict[str, Any]]] = {"whole": (batch, {})}
    for level in range(1, DEEPEST_RECOMPUTE + 1):
        rows[f"recomputed, level {level}"] = (batch, {"use_recompute": level})
    size = batch // 4
    rows[f"micro-batches of {size}"] = (batch, {"micro_batch_size": size})
    rows[f"two batches of {size}, accumulated"] = (size, {"grad_accum_steps": 2})
    return rows


def allocated(statistic: str = "current") -> int:
    return getattr(paddle.base.core, f"host_memory_stat_{statistic}_value")("Allocated", 0)


class Row:
    def __init__(self, recipe: str, batch: int, settings: dict[str, Any], closing: contextlib.ExitStack) -> None:
        scratch = Path(closing.enter_context(tempfile.TemporaryDirectory()))
        config = workload(recipe, SAMPLES, scratch, batch)
        first_lines(config, "Train", 2 * batch, scratch)
        config["Global"].update(settings)
        validation.check(config)
        given = ["Train.loader.batch_size_per_card", *(f"Global.{key}" for key in settings)]
        self._config, options = resolve(config, given, None)
        gc.collect()
        before = allocated()
        parts = build_components(self._config, options, Ranks(), closing)
        self._updater = Updater(
            self._config, options, Ranks(), Status(), parts.model, parts.loss, parts.optimizer, parts.schedulers
        )
        self._batches = list(parts.train_data.batches(1, range(options.schedule.grad_accum_steps)))
        self.samples = sum(map(len, self._batches))
        assert self.samples == batch * options.schedule.grad_accum_steps
        self.gradients = sum(4 * int(each.size) for each in parts.model.parameters() if not each.stop_gradient)
        self.resting = allocated() - before
        self.peak, self.seconds = 0, float("inf")

    def update(self) -> None:
        paddle.base.core.host_memory_stat_reset_peak_value("Allocated", 0)
        others, started = allocated() - self.resting, time.process_time()
        assert self._updater.run(1, self._batches).is_applied
        self.seconds = min(self.seconds, time.process_time() - started)
        self.peak = max(self.peak, allocated("peak") - others)
        self.resting = allocated() - others

    @property
    def activations(self) -> int:
        return self.peak - self.resting - self.gradients


def measure(recipe: str, only: str, updates: int) -> None:
    with contextlib.ExitStack() as closing, patches.while_training():
        wanted = {name: row for name, row in rows_of(recipe).items() if name == "whole" or only in name}
        rows = {name: Row(recipe, *row, closing) for name, row in wanted.items()}
        for row in [*rows.values()] * updates:
            row.update()
    print(
        f"\n| {recipe}, batch {BATCHES[recipe]} | Peak MB | Activations MB | Of whole | CPU s | Per sample, of whole |"
    )
    print("|---|---|---|---|---|---|")
    whole = rows["whole"]
    for name, row in rows.items():
        pace = row.seconds / row.samples / (whole.seconds / whole.samples)
        print(
            f"| {name} | {row.peak / 2**20:,.0f} | {row.activations / 2**20:,.0f} | "
            f"1/{whole.activations / row.activations:.1f} | {row.seconds:.1f} | {pace:.2f}× |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recipe", choices=BATCHES, action="append")
    parser.add_argument("--only", default="", help="rows whose name holds this, beside the whole batch")
    parser.add_argument("--updates", type=int, default=3, help="the fastest is reported")
    args = parser.parse_args()
    logging.getLogger("ppocr").setLevel(logging.ERROR)
    process_settings.keep_freed_memory()
    for recipe in args.recipe or BATCHES:
        measure(recipe, args.only, args.updates)


if __name__ == "__main__":
    main()
