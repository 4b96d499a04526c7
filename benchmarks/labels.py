"""Measures how long the checks take on large recognition label files, and how much memory workers add.

Each size runs in a process of its own. Memory is read from /proc, so this needs Linux. See docs/benchmarks.md.
"""

from __future__ import annotations

import argparse
import json
import multiprocessing
import os
import random
import string
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from ppocr.training.data.loading.loader import open_loader

CHARACTERS = string.ascii_letters + string.digits + "".join(map(chr, range(0x4E00, 0x4E00 + 6000)))
IMAGES_PER_FOLDER = 10_000
WORKERS = 2
BATCHES = 100
SECONDS_PER_MILLION = 20
MEGABYTES_PER_MILLION = 300


def write_data(folder: Path, lines: int) -> None:
    """Every line names a different path. The folders are links to one, which spares the disk a million files."""
    generator = random.Random(0)
    content = cv2.imencode(".jpg", np.full((32, 100, 3), 200, np.uint8))[1].tobytes()
    (folder / "images").mkdir()
    for number in range(IMAGES_PER_FOLDER):
        (folder / "images" / f"line_{number:05}.jpg").write_bytes(content)
    for part in range(lines // IMAGES_PER_FOLDER + 1):
        (folder / f"part_{part:03}").symlink_to("images")
    (folder / "dict.txt").write_text("\n".join(CHARACTERS), encoding="utf-8")
    for count in (1, lines // 10, lines):
        with open(folder / f"{count}.txt", "w", encoding="utf-8") as file:
            for line in range(count):
                part, number = divmod(line, IMAGES_PER_FOLDER)
                label = generator.choices(CHARACTERS[: 62 if line % 2 else None], k=generator.randint(3, 20))
                file.write(f"part_{part:03}/line_{number:05}.jpg\t{''.join(label)}\n")


def config_for(labels: Path) -> dict:
    transforms = [
        {"DecodeImage": {"img_mode": "BGR"}},
        {"CTCLabelEncode": None},
        {"RecResizeImg": {"image_shape": [3, 32, 320]}},
        {"KeepKeys": {"keep_keys": ["image", "label", "length"]}},
    ]
    dataset = {"name": "SimpleDataSet", "data_dir": str(labels.parent), "label_file_list": [str(labels)]}
    return {
        "Global": {"character_dict_path": str(labels.parent / "dict.txt"), "max_text_length": 25},
        "Train": {
            "dataset": {**dataset, "transforms": transforms},
            "loader": {"batch_size_per_card": 64, "shuffle": True, "num_workers": WORKERS},
        },
    }


def megabytes(process_id: int, file: str, field: str) -> float:
    lines = Path(f"/proc/{process_id}/{file}").read_text(encoding="utf-8").splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith(f"{field}:")) / 1000


def measure(labels: Path) -> dict:
    wall, cpu = time.perf_counter(), time.process_time()
    source = open_loader(config_for(labels), "Train", time_steps=lambda shape: shape[2] // 8)
    result = {"lines": source.audit.usable, "wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}
    result["peak"] = megabytes(os.getpid(), "status", "VmHWM")
    for _ in source.batches(1, [index % len(source.batch_sizes(1)) for index in range(BATCHES)]):
        pass
    workers = [worker.pid for worker in multiprocessing.active_children()]
    result["worker"] = max(megabytes(worker, "smaps", "Private_Dirty") for worker in workers if worker)
    source.close()
    return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=1_000_000)
    parser.add_argument("--measure", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        print(json.dumps(measure(arguments.measure)))
        return 0
    with tempfile.TemporaryDirectory() as folder:
        write_data(Path(folder), arguments.lines)
        empty, small, large = (
            json.loads(subprocess.check_output([sys.executable, __file__, "--measure", f"{folder}/{count}.txt"]))
            for count in (1, arguments.lines // 10, arguments.lines)
        )
    print("| Lines | CPU s | Wall s | Peak MB above one line | Private MB of a worker |\n|---|---|---|---|---|")
    for run in (small, large):
        figures = f"{run['cpu']:.2f} | {run['wall']:.2f} | {run['peak'] - empty['peak']:.0f} | {run['worker']:.0f}"
        print(f"| {run['lines']:,} | {figures} |")
    millions, growth = arguments.lines / 1e6, large["cpu"] / small["cpu"]
    print(f"Ten times the lines took {growth:.1f} times the CPU time.")
    is_quick = large["cpu"] < SECONDS_PER_MILLION * millions and growth <= 12
    return 0 if is_quick and large["peak"] - empty["peak"] < MEGABYTES_PER_MILLION * millions else 1


if __name__ == "__main__":
    sys.exit(main())
