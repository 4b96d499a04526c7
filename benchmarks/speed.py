"""Runs stock PaddleOCR and this trainer in turn on the same recipes and data. POSIX only. See docs/speed.md."""

from __future__ import annotations

import argparse
import collections
import compileall
import functools
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from workloads import ONE_THREAD, RECIPES, ROOT, first_lines, save, workload

BATCHES = {"lite": 32, "v5": 4, "db": 1}
READ = {"lite": 1024, "v5": 1024, "db": 128}
SHORT_RUNS_PER_ROUND = 2
STARTUP_LABELS = 100_000
_STEP = re.compile(r"global_step: \d+, .*avg_reader_cost: ([\d.]+) s, avg_batch_cost: ([\d.]+) s, .* ips: ([\d.]+)")


def launch(root: Path, *arguments: object) -> subprocess.Popen[str]:
    # What this trainer sets for itself is part of what is measured, so neither side inherits it.
    inherited = {key: value for key, value in os.environ.items() if not key.startswith(("MALLOC_", "MKL_DEBUG"))}
    environment = {**inherited, **ONE_THREAD, "PYTHONUNBUFFERED": "1", "NO_ALBUMENTATIONS_UPDATE": "1"}
    command = [sys.executable, *map(str, arguments)]
    pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(command, cwd=root, env=environment, start_new_session=True, **pipes)


def time_training(root: Path, recipe: Path, batch: int) -> dict[str, float]:
    """Times are taken here, as the lines arrive, and not from the log."""
    process, steps, evaluated, output = launch(root, "tools/train.py", "-c", recipe), [], 0.0, ""
    assert process.stdout is not None
    for line in process.stdout:
        output += line
        logged = _STEP.search(line)
        if logged:
            steps.append((time.perf_counter(), *map(float, logged.groups())))
        elif "cur metric" in line:
            evaluated = time.perf_counter()
    _, status, usage = os.wait4(process.pid, 0)
    if status or not evaluated:
        sys.exit(output)
    gaps = [later[0] - earlier[0] for earlier, later in zip(steps, steps[1:])]  # the first step is warm-up
    return {
        "Training step, s": statistics.median(gap - step[1] for gap, step in zip(gaps, steps[1:])),
        "Evaluation, s": evaluated - steps[-1][0],
        "Peak resident memory, MB": usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10),
        "Logged ips over wall-clock ips": statistics.median(
            step[3] * gap / batch for gap, step in zip(gaps, steps[1:])
        ),
    }


def time_reader(root: Path, recipe: Path) -> dict[str, float]:
    output = launch(root, Path(__file__).with_name("speed_reader.py"), recipe).communicate()[0]
    found = re.search(r"^milliseconds (\S+)", output, re.MULTILINE)
    return {"Reader, ms a sample": float(found[1])} if found else sys.exit(output)


def time_start(root: Path, recipe: Path) -> dict[str, float]:
    started, process = time.perf_counter(), launch(root, "tools/train.py", "-c", recipe)
    assert process.stdout is not None
    logged = next(filter(None, map(_STEP.search, process.stdout)))
    seconds = time.perf_counter() - started - float(logged[2])
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    return {f"Start to first step, {STARTUP_LABELS:,} labels, s": seconds}


def recipes_for(name: str, args: argparse.Namespace, scratch: Path) -> dict[str, Path]:
    sizes = {
        "train": (BATCHES[name], BATCHES[name] * args.steps),
        "read": (16, READ[name]),
        "start": (2, STARTUP_LABELS),
    }
    paths = {}
    for purpose, (batch, lines) in sizes.items():
        config = workload(name, args.data, scratch, batch, recipes=args.upstream)
        config["Global"].update(epoch_num=1, print_batch_step=1, eval_batch_step=[0, args.steps], save_epoch_step=9)
        config["Eval"]["loader"]["batch_size_per_card"] = min(config["Eval"]["loader"]["batch_size_per_card"], 32)
        first_lines(config, "Train", lines, scratch)
        if args.evaluated:
            first_lines(config, "Eval", args.evaluated, scratch)
        paths[purpose] = save(config, scratch / f"{purpose}.yml")
    return paths


def compare(name: str, args: argparse.Namespace, roots: dict[str, Path], scratch: Path) -> None:
    recipes = recipes_for(name, args, scratch)
    results: dict[str, dict[str, list[float]]] = collections.defaultdict(lambda: collections.defaultdict(list))
    short_runs = [functools.partial(time_reader, recipe=recipes["read"])]
    if name == "lite":
        short_runs.append(functools.partial(time_start, recipe=recipes["start"]))
    training = functools.partial(time_training, recipe=recipes["train"], batch=BATCHES[name])
    for run in [training, *short_runs * SHORT_RUNS_PER_ROUND] * args.rounds:
        for side, root in roots.items():
            shutil.rmtree(scratch / "out", ignore_errors=True)
            for measure, value in run(root).items():
                results[measure][side].append(value)
    print(
        f"\n| {Path(RECIPES[name][0]).stem}, batch {BATCHES[name]} | {' | '.join(roots)} |\n|---|{'---|' * len(roots)}"
    )
    for measure, sides in results.items():
        cells = []
        for side, values in sides.items():
            median = statistics.median(values)
            # Of runs made one after the other, since a shared machine's pace drifts.
            ratio = statistics.median(stock / own for stock, own in zip(sides["Upstream"], values))
            gain = f", **{ratio:.2f}×**" if side != "Upstream" and measure.endswith(("s", "sample")) else ""
            cells.append(f"{median:.4g} ({min(values):.4g} to {max(values):.4g}){gain * ('ips' not in measure)}")
        print(f"| {measure} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--upstream", type=Path, required=True, help="a stock PaddleOCR 3.7 checkout")
    parser.add_argument("--data", type=Path, default=Path("wire-markers"), help="a folder with rec/ and det/")
    parser.add_argument("--recipe", choices=RECIPES, action="append")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=4, help="updates in each run")
    parser.add_argument("--evaluated", type=int, help="evaluate this many samples, not the whole set")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch, vendored = Path(folder), Path(folder, "vendored")
        for part in ("ppocr", "tools"):
            shutil.copytree(args.upstream / part, vendored / part)
        subprocess.run([sys.executable, ROOT / "tools" / "vendor.py", vendored], check=True, stdout=subprocess.DEVNULL)
        roots = {"Upstream": args.upstream, "Standalone": ROOT, "Vendored": vendored}
        for root in roots.values():  # or a side's first run would pay for compiling it
            compileall.compile_dir(root / "ppocr", quiet=2)
        for name in args.recipe or RECIPES:
            compare(name, args, roots, scratch)


if __name__ == "__main__":
    main()
