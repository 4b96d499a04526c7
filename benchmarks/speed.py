"""Times this trainer against stock PaddleOCR on the same recipes and data, on a GPU if there is one.

Without --upstream, it compares with this trainer's own plain paths. See docs/benchmarks.md.
"""

from __future__ import annotations

import argparse
import collections
import compileall
import functools
import json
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
from typing import Any, Callable, Dict, NamedTuple, Sequence

from workloads import ONE_THREAD, RECIPES, ROOT, SAMPLES, first_lines, save, workload

BATCHES = {"lite": 32, "v5": 4, "db": 1, "v4-det": 2, "v5-det": 2}
TRAINED = ("lite", "v5", "db")
FINE_TUNED = ("v4-det", "v5-det")
READ = {"lite": 1024, "v5": 1024, "db": 128}
STARTUP_LABELS = 100_000
Measures = Dict[str, float]


class Side(NamedTuple):
    title: str
    root: Path
    overrides: Sequence[str] = ()
    environment: Sequence[tuple[str, str]] = ()
    is_fine_tuning: bool = False


def launch(side: Side, *arguments: object, **variables: str) -> subprocess.Popen[str]:
    # What this trainer sets for itself is part of what is measured, so no side inherits it.
    inherited = {key: value for key, value in os.environ.items() if not key.startswith(("MALLOC_", "MKL_DEBUG"))}
    environment = {**inherited, **ONE_THREAD, "PYTHONUNBUFFERED": "1", "NO_ALBUMENTATIONS_UPDATE": "1"}
    environment.update(side.environment, **variables)
    pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "errors": "replace"}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.Popen(command, cwd=side.root, env=environment, start_new_session=True, **pipes)


def time_training(side: Side, recipe: Path, steps: int, on_gpu: bool) -> Measures:
    """A CPU's times are the process's own, which other programs disturb less than they do the wall clock."""
    out = recipe.with_name(side.title)
    shutil.rmtree(out, ignore_errors=True)
    arguments = ["-c", recipe, "-o", f"Global.save_model_dir={out}", *side.overrides]
    process = launch(side, Path(__file__).with_name("speed_child.py"), *arguments, PPOCR_NO_WATCHDOG="1")
    output, events = process.communicate()[0], collections.defaultdict(list)
    for event in map(json.loads, re.findall(r"^reported (.*)", output, re.MULTILINE)):
        events[event["event"]].append(event)
    has_skipped = (side.root / "ppocr" / "training").is_dir() and "Nothing was skipped" not in output
    if process.returncode or len(events["step"]) != steps or not events["evaluated"] or has_skipped:
        sys.exit(f"{output}\n{side.title} did not make all its updates and an evaluation.")
    clock, ended = "wall" if on_gpu else "processor", events["ended"][0]
    pairs = list(zip(events["step"], events["step"][1:]))  # the first step is warm-up
    step = statistics.median(
        (now[clock] - then[clock]) * (1 - now["reader"] / (now["wall"] - then["wall"])) for then, now in pairs
    )
    measures = {"Step, s": step, "Peak memory, MB": ended["megabytes"]}
    measures["Logged ips over the wall clock's"] = statistics.median(
        (now["wall"] - then["wall"]) / now["logged"] for then, now in pairs
    )
    if not side.is_fine_tuning:  # which evaluates other sizes
        measures["Evaluation, s"] = events["evaluated"][-1][clock] - events["step"][-1][clock]
    return measures


def time_reader(side: Side, recipe: Path) -> Measures:
    output = launch(side, Path(__file__).with_name("speed_reader.py"), recipe).communicate()[0]
    found = re.search(r"^milliseconds (\S+)", output, re.MULTILINE)
    return {"Reader, ms a sample": float(found[1])} if found else sys.exit(output)


def time_start(side: Side, recipe: Path) -> Measures:
    shutil.rmtree(recipe.with_name("out"), ignore_errors=True)
    started, process = time.perf_counter(), launch(side, "tools/train.py", "-c", recipe)
    assert process.stdout is not None
    logged = next(filter(None, map(re.compile(r"avg_batch_cost: ([\d.]+) s").search, process.stdout)))
    seconds = time.perf_counter() - started - float(logged[1])
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    return {f"Start to first step, {STARTUP_LABELS:,} labels, s": seconds}


def write_recipe(name: str, args: argparse.Namespace, scratch: Path, batch: int, lines: int) -> Path:
    config = workload(name, args.data, scratch, batch, recipes=args.upstream or ROOT)
    config["Global"].update(epoch_num=1, print_batch_step=1, eval_batch_step=[0, args.steps], save_epoch_step=9)
    config["Global"].update(use_gpu=args.gpu is not None)
    config["Global"].pop("eval_batch_epoch", None)
    evaluation = config["Eval"]["loader"]
    evaluation["batch_size_per_card"] = min(evaluation["batch_size_per_card"], 32)
    first_lines(config, "Train", lines, scratch)
    first_lines(config, "Eval", args.evaluated * evaluation["batch_size_per_card"] if name in TRAINED else 1, scratch)
    return save(config, scratch / f"{lines}.yml")


def fine_tuning(name: str, side: Side, baseline: Side, args: argparse.Namespace, scratch: Path) -> Side:
    """From the weights that the baseline has just saved, with its batch and its image size."""
    given = {
        "Global.fine_tune": "true",
        "Global.pretrained_model": scratch / baseline.title / "latest",
        "Global.epoch_num": 1,
        "Global.eval_batch_step": args.steps,
        "Train.loader.batch_size_per_card": BATCHES[name] * args.batch_scale,
        "Train.dataset.transforms.EastRandomCropData.size": "[640,640]",
    }
    overrides = [f"{key}={value}" for key, value in given.items()]
    return Side(f"{side.title}, fine-tuning", side.root, overrides, is_fine_tuning=True)


def compare(name: str, args: argparse.Namespace, baselines: list[Side], ours: list[Side], scratch: Path) -> None:
    batch = BATCHES[name] * args.batch_scale
    runs: list[Callable[[Side], Measures]]
    if args.readers:
        sides, runs = (
            [baselines[0], *ours],
            [functools.partial(time_reader, recipe=write_recipe(name, args, scratch, 16, READ[name]))],
        )
        if name == "lite":
            runs.append(functools.partial(time_start, recipe=write_recipe(name, args, scratch, 2, STARTUP_LABELS)))
    else:
        recipe = write_recipe(name, args, scratch, batch, batch * args.steps)
        runs = [functools.partial(time_training, recipe=recipe, steps=args.steps, on_gpu=args.gpu is not None)]
        sides = [*baselines, *ours] if name in TRAINED else baselines[:]
        sides += [fine_tuning(name, side, baselines[0], args, scratch) for side in ours if name in FINE_TUNED]
    results: dict[str, dict[str, list[float]]] = collections.defaultdict(lambda: collections.defaultdict(list))
    for run in runs * args.rounds:
        for side in sides:
            for measure, value in run(side).items():
                results[measure][side.title].append(value)
    if name not in TRAINED:
        del results["Evaluation, s"]  # of one sample
    titles = [side.title for side in sides]
    print(f"\n| {Path(RECIPES[name][0]).stem}, batch {batch} | {' | '.join(titles)} |\n|---|{'---|' * len(titles)}")
    for measure, values in results.items():
        is_time = measure.endswith((", s", "a sample"))
        cells = [cell(values[title], values[titles[0]] if is_time and title != titles[0] else []) for title in titles]
        print(f"| {measure} | {' | '.join(cells)} |", flush=True)


def cell(values: list[float], baseline: list[float]) -> str:
    if not values:
        return ""
    text = f"{statistics.median(values):.4g} ({min(values):.4g} to {max(values):.4g})"
    # Of runs made one after the other, since a shared machine's pace drifts.
    ratios = [other / own for other, own in zip(baseline, values)]
    return f"{text}, **{statistics.median(ratios):.2f}×**" if ratios else text


def gpu_name() -> str | None:
    probe = "import paddle; cuda = paddle.device.cuda; cuda.device_count() and print('GPU', cuda.get_device_name())"
    output = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True, check=True).stdout
    found = re.search(r"^GPU (.*)", output, re.MULTILINE)
    return found[1] if found else None


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--upstream", type=Path, help="a stock PaddleOCR 3.7 checkout")
    parser.add_argument("--data", type=Path, default=SAMPLES, help="a folder with rec/ and det/")
    parser.add_argument("--recipe", choices=BATCHES, action="append")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--steps", type=int, help="updates in each run; default 3, or 30 on a GPU")
    parser.add_argument("--evaluated", type=int, help="batches to evaluate; default 2, or 20 on a GPU")
    parser.add_argument("--batch-scale", type=int, default=1, help="multiplies the training batches")
    parser.add_argument("--cpu", action="store_true", help="even if there is a GPU")
    parser.add_argument("--mkl", action="store_true", help="also run PaddleOCR with MKL's fast path for AMD processors")
    parser.add_argument("--readers", action="store_true", help="time the readers and the start instead (POSIX only)")
    args = parser.parse_args()
    if args.upstream and not (args.upstream / "tools" / "train.py").is_file():
        parser.error(f"{args.upstream} is not a PaddleOCR checkout: it has no tools/train.py")
    if (args.mkl or args.readers) and not args.upstream:
        parser.error("--mkl and --readers need --upstream")
    if args.steps is not None and args.steps < 2:
        parser.error("--steps must be 2 or more, since the first is not timed")
    args.gpu = None if args.cpu else gpu_name()
    args.steps, args.evaluated = args.steps or (30 if args.gpu else 3), args.evaluated or (20 if args.gpu else 2)
    return args


def main() -> None:
    args = parse_arguments()
    print(f"On {args.gpu}, by the wall clock." if args.gpu else "On one CPU thread.")
    with tempfile.TemporaryDirectory() as folder:
        scratch, vendored = Path(folder), Path(folder, "checkout")
        baselines, ours = [Side("Plain paths", ROOT, ["Global.fast_paths=false"])], [Side("Standalone", ROOT)]
        if args.upstream:
            for part in ("ppocr", "tools"):
                shutil.copytree(args.upstream / part, vendored / part)
            vendor = [sys.executable, str(ROOT / "tools" / "vendor.py"), str(vendored)]
            subprocess.run(vendor, check=True, stdout=subprocess.DEVNULL)
            tuned = Side("PaddleOCR, fast MKL", args.upstream, environment=[("MKL_DEBUG_CPU_TYPE", "5")])
            baselines = [Side("PaddleOCR", args.upstream), *[tuned] * args.mkl]
            ours.append(Side("Vendored", vendored))
        for side in [baselines[0], *ours] if args.readers else ():  # or a first start would pay for compiling
            compileall.compile_dir(side.root / "ppocr", quiet=2)
        for name in args.recipe or BATCHES:
            if name in READ or not args.readers:
                compare(name, args, baselines, ours, scratch)


if __name__ == "__main__":
    main()
