"""Compares settings for fine-tuning a published detector, and what each forgets on street scenes.

    python benchmarks/fine_tuning_detection.py DATA RECIPE MODEL OUT [--sets NAME ...] [--settings NAME ...]

Each run trains on a set's first photos, and is scored after its last update on the next ones. No test file is read.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path

from fine_tuning import ROOT, children_seconds, remembered

# The label file, the folder that its paths start in, and how many photos train and are scored.
SETS = {
    "wire-markers": ("wire-markers/det/train.txt", "wire-markers/det", 60, 100),
    "receipts-pages": ("receipts-pages/train/Label.txt", "receipts-pages", 12, 10),
    "street-scenes": ("street-text/scenes/labels.txt", "street-text/scenes", 12, 12),
}
SETTINGS = {
    "defaults": [],
    "frozen-backbone": ["Global.freeze_layers=[backbone]"],
    "1e-4": ["Optimizer.lr.learning_rate=0.0001"],
    "shrink-0.6": [f"Train.dataset.transforms.Make{name}Map.shrink_ratio=0.6" for name in ("Border", "Shrink")],
    "share-0.4": ["Global.pretrained_weight_share=0.4"],
}


def section(args, name, mode):
    labels, folder, trained, scored = SETS[name]
    lines = (args.data / labels).read_text(encoding="utf-8").splitlines()
    path = args.out / f"{name}_{mode}.txt"
    path.write_text("\n".join(lines[:trained] if mode == "Train" else lines[trained:][:scored]), encoding="utf-8")
    given = {"dataset.data_dir": args.data / folder, "dataset.label_file_list": path, "loader.num_workers": 0}
    return [f"{mode}.{key}={value}" for key, value in given.items()]


def call(script, config, *overrides):
    command = [sys.executable, ROOT / "tools" / script, "-c", config, "-o", "Global.use_gpu=false", *overrides]
    return subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout


def measure(args, name, setting):
    folder = args.out / name / setting
    start = f"Global.pretrained_model={args.model}", "Global.fine_tune=true", f"Global.save_model_dir={folder}"
    data = *section(args, name, "Train"), *section(args, name, "Eval")
    before = children_seconds()
    call("train.py", args.recipe, *start, *data, "Global.eval_batch_step=[0,1000000]", *SETTINGS[setting], *args.o)
    seconds = children_seconds() - before
    records = map(json.loads, (folder / "metrics.jsonl").read_text(encoding="utf-8").splitlines())
    first, last = (record["hmean"] for record in records if record["phase"] == "eval")
    scenes = last
    if name != "street-scenes":
        weights = f"Global.checkpoints={folder}/latest"
        output = call("eval.py", folder / "config.yml", weights, *section(args, "street-scenes", "Eval"))
        scenes = float(re.findall(r"hmean:([\d.]+)", output)[-1])  # the checkpoint's own score comes first
    return {"before": first, "after": last, "scenes": scenes, "seconds": seconds}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("recipe")
    parser.add_argument("model")
    parser.add_argument("out", type=Path)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=list(SETTINGS))
    parser.add_argument("-o", nargs="+", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    os.makedirs(args.out, exist_ok=True)
    print("| Setting | Set | Hmean before | After | Street scenes after | CPU s |\n|---|---|--:|--:|--:|--:|")
    for setting in args.settings:
        for name in args.sets:
            result = remembered(args.out / name / f"{setting}.json", lambda: measure(args, name, setting))  # noqa: B023
            cells = "{before:.3f} | {after:.3f} | {scenes:.3f} | {seconds:.0f}".format(**result)
            print(f"| {setting} | {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
