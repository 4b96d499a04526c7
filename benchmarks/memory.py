"""Peak tensor memory and time per update: whole, recomputed and split. See docs/memory.md.

Each row runs in a process of its own on one thread, and needs Paddle 3, which counts tensor memory on the CPU.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from workloads import ONE_THREAD, SAMPLES, workload

from ppocr.training.compat import patches
from ppocr.training.options import DEEPEST_RECOMPUTE
from ppocr.training.runtime import tuning

BATCHES = {"v5": 32, "db": 8}


def rows_for(batch: int) -> dict[str, tuple[int, dict[str, object]]]:
    rows: dict[str, tuple[int, dict[str, object]]] = {"whole": (batch, {})}
    for level in range(1, DEEPEST_RECOMPUTE + 1):
        rows[f"recomputed, level {level}"] = (batch, {"use_recompute": level})
    size = batch // 4
    rows[f"micro-batches of {size}"] = (batch, {"micro_batch_size": size})
    rows[f"micro-batches of {size}, twice the batch"] = (2 * batch, {"micro_batch_size": size})
    rows[f"batch {batch // 8}"] = (batch // 8, {})
    rows[f"batch {batch // 8}, accumulated 8 times"] = (batch // 8, {"grad_accum_steps": 8})
    return rows


def measure(name: str, row: str, updates: int) -> dict[str, float]:
    patches.before_importing_paddle()
    import paddle

    from ppocr.training.build import build_components
    from ppocr.training.config import validation
    from ppocr.training.resolve import resolve
    from ppocr.training.runtime.ranks import Ranks
    from ppocr.training.runtime.signals import StopRequest
    from ppocr.training.runtime.status import Status
    from ppocr.training.trainer import Trainer

    tuning.keep_freed_memory()
    batch, settings = rows_for(BATCHES[name])[row]
    with contextlib.ExitStack() as closing:
        config = workload(name, SAMPLES, Path(closing.enter_context(tempfile.TemporaryDirectory())), batch)
        config["Global"].update(settings)
        validation.check(config)
        config, options = resolve(config, (), None)
        components = build_components(config, options, Ranks(), closing)
        trainer = Trainer(config, options, Ranks(), Status(), StopRequest(False), components)
        group = list(trainer.train_data.batches(1, range(options.grad_accum_steps)))
        gradients = sum(
            4 * int(parameter.size) for parameter in trainer.model.parameters() if not parameter.stop_gradient
        )
        resting = paddle.base.core.host_memory_stat_current_value("Allocated", 0) + gradients
        seconds = []
        for _ in range(updates):
            started = time.process_time()
            assert trainer.updater.run(1, group).is_applied
            seconds.append(time.process_time() - started)
        peak = paddle.base.core.host_memory_stat_peak_value("Allocated", 0)
    samples = sum(map(len, group))
    return {"peak": peak / 2**20, "activations": (peak - resting) / 2**20, "seconds": min(seconds), "samples": samples}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recipe", choices=BATCHES, action="append")
    parser.add_argument("--only", default="", help="rows whose name holds this, beside the whole batch")
    parser.add_argument("--updates", type=int, default=3, help="the fastest is reported")
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.measure:
        print(json.dumps(measure(args.recipe[0], args.measure, args.updates)))
        return
    for name in args.recipe or BATCHES:
        print(
            f"\n| {name}, batch {BATCHES[name]} | Peak MB | Activations MB | Of whole | CPU s | Per sample, of whole |"
        )
        print("|---|---|---|---|---|---|")
        whole = None
        for row in (row for row in rows_for(BATCHES[name]) if row == "whole" or args.only in row):
            command = [sys.executable, __file__, "--recipe", name, "--measure", row, "--updates", str(args.updates)]
            output = subprocess.run(
                command, env={**os.environ, **ONE_THREAD}, stdout=subprocess.PIPE, check=True
            ).stdout
            found = json.loads(output.splitlines()[-1])
            whole = whole or found
            pace = found["seconds"] / found["samples"] / (whole["seconds"] / whole["samples"])
            print(
                f"| {row} | {found['peak']:,.0f} | {found['activations']:,.0f} | "
                f"1/{whole['activations'] / found['activations']:.1f} | {found['seconds']:.1f} | {pace:.2f}× |",
                flush=True,
            )


if __name__ == "__main__":
    main()
