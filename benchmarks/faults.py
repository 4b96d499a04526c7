"""Kills a run at random moments, and watches a long run's memory. Linux only. See docs/reliability.md."""

from __future__ import annotations

import argparse
import json
import os
import pickle
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from workloads import ONE_THREAD, ROOT

RECIPE = ["-c", "configs/sample/rec.yml", "-o", "Train.loader.num_workers=1", "Train.loader.batch_size_per_card=4"]
RECIPE += ["Architecture.Backbone={name: MobileNetV1Enhance, scale: 0.125}"]  # narrow, so that steps are quick
AUGMENTED = (
    "Train.dataset.transforms=[DecodeImage: {}, RecAug: {}, CTCLabelEncode: {}, "
    "RecResizeImg: {image_shape: [3, 32, 80]}, KeepKeys: {keep_keys: [image, label, length]}]"
)
SUFFIXES = (".pdparams", ".pdopt", ".pdema", ".states")


def start(folder: Path, *overrides: str) -> subprocess.Popen[str]:
    command = [sys.executable, "tools/train.py", *RECIPE, AUGMENTED, f"Global.save_model_dir={folder}", *overrides]
    environment = {**os.environ, **ONE_THREAD}
    return subprocess.Popen(
        command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True, start_new_session=True
    )


def finish(process: subprocess.Popen[str]) -> None:
    output = process.communicate()[0]
    if process.returncode:
        sys.exit(output)


def session_of(leader: int) -> list[Path]:
    """The live processes of a run, as their folders in /proc."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            state, _, _, session = (folder / "stat").read_bytes().rpartition(b")")[2].split()[:4]
        except OSError:
            continue
        found += [folder] * (int(session) == leader and state != b"Z")
    return sorted(found, key=lambda folder: int(folder.name))


def count_unloadable(folder: Path) -> int:
    failures = 0
    for path in folder.rglob("*"):
        if path.suffix in SUFFIXES and ".staging" not in path.parts:
            try:
                pickle.loads(path.read_bytes())
            except (pickle.UnpicklingError, EOFError):
                failures += 1
    return failures


def kill_at_random(scratch: Path, kills: int) -> bool:
    settings = [f"Global.epoch_num={kills // 4 + 1}", "Global.use_ema=true", "Global.eval_batch_step=25"]
    settings += ["Global.save_epoch_step=1", "Global.keep_checkpoints=2", "Global.print_batch_step=1"]
    finish(start(scratch / "whole", *settings))
    settings += ["Global.auto_resume=true", "Global.save_interval_minutes=1e-9"]  # a save after every update
    folder, chance = scratch / "killed", random.Random(0)
    in_save = unloadable = 0
    for kill in range(kills):
        process = start(folder, *settings)
        assert process.stdout is not None
        if kill % 10:  # one in ten dies while starting
            for _ in zip(range(chance.randint(1, 3)), (line for line in process.stdout if "global_step" in line)):
                pass
        time.sleep(chance.uniform(0, 0.2 if kill % 10 else 3))
        if process.poll() is not None:
            sys.exit(f"The run ended by itself after {kill} kills, with exit code {process.returncode}.")
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
        while session_of(process.pid):
            time.sleep(0.01)
        in_save += (folder / ".staging").exists() or (folder / ".committed").exists()
        unloadable += count_unloadable(folder)
    finish(start(folder, *settings))
    names = [f"{name}{suffix}" for name in ("latest", "best_accuracy") for suffix in SUFFIXES[:2]]
    is_identical = all((folder / name).read_bytes() == (scratch / "whole" / name).read_bytes() for name in names)
    print(f"{kills} kills, {in_save} inside a save: {unloadable} unloadable files, same final weights: {is_identical}")
    return is_identical and not unloadable


def run_long(scratch: Path, steps: int) -> bool:
    settings = [f"Global.max_steps={steps}", "Global.epoch_num=10000", f"Global.print_batch_step={steps // 100}"]
    process = start(scratch / "long", *settings, f"Global.eval_batch_step={steps // 20}", "Global.keep_checkpoints=2")
    assert process.stdout is not None
    megabytes, files = [], []
    for line in process.stdout:
        step = int(line.partition("global_step: ")[2].partition(",")[0] or 0)
        if steps // 10 < step < steps:  # after warm-up
            members = session_of(process.pid)
            # Less the pages of mapped files, which the kernel drops and reads again as it likes.
            counts = [list(map(int, (member / "statm").read_bytes().split())) for member in members]
            pages = sum(resident - file_backed for _, resident, file_backed, *_ in counts)
            megabytes.append(pages * os.sysconf("SC_PAGE_SIZE") / 2**20)
            files.append(sum(len(os.listdir(member / "fd")) for member in members))
    finish(process)
    tenth = len(files) // 10
    growth = max(megabytes) / min(megabytes) - 1
    result = {
        "MB": [round(value, 1) for value in megabytes[::tenth] + megabytes[-1:]],
        "open files": [min(files[:tenth]), min(files[-tenth:])],
    }
    print(f"{steps} steps, after the first tenth: memory within {growth:.1%}, {json.dumps(result)}")
    return growth <= 0.05 and min(files[-tenth:]) <= min(files[:tenth])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--steps", type=int, default=20_000, help="of the long run")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        results = [
            run(Path(scratch), size) for run, size in ((kill_at_random, args.kills), (run_long, args.steps)) if size
        ]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
