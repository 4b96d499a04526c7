"""Counts the calls of Paddle's operators from Python, and the waits for the device, in one update on tiny inputs.

The models run on the CPU with the operators that a GPU would get. See docs/benchmarks.md.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from workloads import ONE_THREAD, RECIPES, ROOT, SAMPLES, first_lines, save, workload

BATCH, UPDATES = 1, 3
NAMES = ("lite", "v5", "db", "v5-det")
FINE_TUNED = ("v5-det",)


def tiny(name: str, upstream: Path, scratch: Path) -> dict[str, Any]:
    config = workload(name, SAMPLES, scratch, BATCH, recipes=upstream)
    config["Global"].update(epoch_num=1, print_batch_step=100, eval_batch_step=[100, 100], save_epoch_step=9)
    config["Global"].pop("eval_batch_epoch", None)
    if RECIPES[name][1]:
        config["Global"]["character_dict_path"] = str(SAMPLES / "rec" / "dict.txt")
    for transform in config["Train"]["dataset"]["transforms"]:
        (transform.get("EastRandomCropData") or {}).update(size=[96, 96])
    for transform in config["Eval"]["dataset"]["transforms"]:
        if "DetResizeForTest" in transform:
            transform["DetResizeForTest"] = {"image_shape": [96, 96]}
    first_lines(config, "Train", BATCH * UPDATES, scratch)
    first_lines(config, "Eval", 1, scratch)
    return config


def count(root: Path, recipe: Path, out: Path, *overrides: str) -> str:
    command = [sys.executable, str(Path(__file__).with_name("calls_child.py")), "-c", str(recipe)]
    command += ["-o", f"Global.save_model_dir={out}", *overrides]
    environment = {**os.environ, **ONE_THREAD, "PPOCR_NO_WATCHDOG": "1", "NO_ALBUMENTATIONS_UPDATE": "1"}
    run = subprocess.run(
        command, cwd=root, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if run.returncode:
        sys.exit(run.stdout)
    last = json.loads([line for line in run.stdout.splitlines() if line.startswith("counted")][-1].partition(" ")[2])
    return f"{last['calls']:,} / {last['waits']}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--upstream", type=Path, required=True, help="a stock PaddleOCR 3.7 checkout")
    parser.add_argument("--recipe", choices=RECIPES, action="append")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        vendored = Path(folder, "vendored")
        for part in ("ppocr", "tools"):
            shutil.copytree(args.upstream / part, vendored / part)
        subprocess.run([sys.executable, ROOT / "tools" / "vendor.py", vendored], check=True, stdout=subprocess.DEVNULL)
        roots = {"standalone": ROOT, "vendored": vendored}
        print("| Calls / waits | PaddleOCR | Standalone | Vendored |\n|---|--:|--:|--:|")
        for name in args.recipe or NAMES:
            scratch, title = Path(folder, name), f"`{Path(RECIPES[name][0]).stem}`"
            scratch.mkdir()
            config = tiny(name, args.upstream, scratch)
            recipe = save(config, scratch / "config.yml")
            stock = count(args.upstream, recipe, scratch / "stock")
            ours = [count(root, recipe, scratch / side) for side, root in roots.items()]
            print(f"| {title} | {stock} | {' | '.join(ours)} |", flush=True)
            if name in FINE_TUNED:
                given = ["Global.fine_tune=true", f"Global.pretrained_model={scratch / 'stock' / 'latest'}"]
                given += ["Global.epoch_num=1", f"Train.loader.batch_size_per_card={BATCH}"]
                given += ["Global.eval_batch_step=100"]
                ours = [count(root, recipe, scratch / f"tuned-{side}", *given) for side, root in roots.items()]
                print(f"| The same with `fine_tune` | | {' | '.join(ours)} |", flush=True)


if __name__ == "__main__":
    main()
