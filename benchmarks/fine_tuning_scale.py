"""Shows how a recogniser's fine-tuning grows with its data, in CPU time and in peak memory. Linux only.

    python benchmarks/fine_tuning_scale.py RECIPE MODEL OUT [--lines 20000 100000] [-o KEY=VALUE ...]

The lines are drawn numbers, no two alike, so that the feature cache must hold each of them.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np

ROOT = Path(__file__).resolve().parents[1]
EVALUATED_LINES = 200


def write_lines(labels, numbers):
    rows = []
    for number in numbers:
        text = f"{number:06}"[::-1]
        image = cv2.putText(np.full((32, 104), 230, np.uint8), text, (4, 24), cv2.FONT_HERSHEY_SIMPLEX, 0.8, 20, 2)
        cv2.imwrite(str(labels.parent / f"{text}.png"), image)
        rows.append(f"{text}.png\t{text}\n")
    labels.write_text("".join(rows), encoding="utf-8")


def fine_tune(args, count):
    """The run's use of resources."""
    folder = args.out.resolve() / str(count)
    folder.mkdir(parents=True)
    overrides = [f"Global.pretrained_model={args.model}", "Global.fine_tune=true", "Global.use_gpu=false"]
    overrides += [f"Global.save_model_dir={folder}/run"]
    for mode, numbers in (("Train", range(count)), ("Eval", range(count, count + EVALUATED_LINES))):
        write_lines(folder / f"{mode}.txt", numbers)
        overrides += [f"{mode}.dataset.data_dir={folder}", f"{mode}.dataset.label_file_list={folder}/{mode}.txt"]
        overrides += [f"{mode}.loader.num_workers=0"]
    command = [sys.executable, ROOT / "tools/train.py", "-c", args.recipe, "-o", *overrides, *args.o]
    environment = {**os.environ, "PPOCR_NO_WATCHDOG": "1", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with open(folder / "console.txt", "wb") as console:
        process = subprocess.Popen(command, stdout=console, stderr=console, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"The run failed: see {folder}/console.txt")
    return usage


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recipe")
    parser.add_argument("model")
    parser.add_argument("out", type=Path)
    parser.add_argument("--lines", type=int, nargs="+", default=[20_000, 100_000])
    parser.add_argument("-o", nargs="+", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    print("| Lines | CPU s | For 1,000 lines | Peak memory, MB |")
    print("|--:|--:|--:|--:|")
    for count in args.lines:
        usage = fine_tune(args, count)
        seconds = usage.ru_utime + usage.ru_stime
        print(f"| {count:,} | {seconds:.0f} | {1000 * seconds / count:.1f} | {usage.ru_maxrss >> 10:,} |", flush=True)


if __name__ == "__main__":
    main()
