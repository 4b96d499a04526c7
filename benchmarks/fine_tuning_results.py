"""Runs tools/train.py with Global.fine_tune=true and no other setting, and prints the scores before and after.

    python benchmarks/fine_tuning_results.py DATA RECIPE MODEL OUT [--samples 300] [--long-lines FONT]

DATA holds wire-markers/ and street-text/. With --long-lines, it trains on generated lines of 40 to 60 characters, five
of which the published dictionaries lack; the font must have Georgian letters, as DejaVu Sans does.
"""

import argparse
import json
import os
import pickle
import random
import re
import string
import subprocess
import sys
import time
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

TOOLS = Path(__file__).resolve().parents[1] / "tools"
NEW_CHARACTERS = "ლჯტჭფ"


def write_long_lines(folder, font_path, counts):
    generator, font = random.Random(0), ImageFont.truetype(font_path, 28)
    alphabet = string.ascii_lowercase * 2 + string.digits + NEW_CHARACTERS + " " * 8
    for name, count in counts.items():
        rows = []
        for index in range(count):
            text = " ".join("".join(generator.choices(alphabet, k=80)).split())[: generator.randint(41, 60)].strip()
            image = Image.new("RGB", (int(font.getlength(text)) + 12, 42), (generator.randint(190, 255),) * 3)
            ImageDraw.Draw(image).text((6, generator.randint(2, 6)), text, (generator.randint(0, 70),) * 3, font)
            image.save(folder / f"{name}_{index}.png")
            rows.append(f"{name}_{index}.png\t{text}\n")
        (folder / f"{name}.txt").write_text("".join(rows), encoding="utf-8")


def tool(name, config, *overrides):
    command = [sys.executable, TOOLS / f"{name}.py", "-c", config, "-o", *overrides]
    ended = subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8")
    if ended.returncode:
        sys.exit(ended.stdout + ended.stderr)
    return ended.stdout + ended.stderr


def data_keys(mode, folder, labels):
    return f"{mode}.dataset.data_dir={folder}", f"{mode}.dataset.label_file_list={labels}"


def street_accuracy(data, run, weights):
    """On all the words, and on the half that benchmarks/fine_tuning.py never reads."""
    words, scores = data / "street-text" / "words", []
    lines = (words / "labels.txt").read_text(encoding="utf-8").splitlines()
    for half in (lines[::2], lines[1::2]):
        (run / "street.txt").write_text("\n".join(half), encoding="utf-8")
        output = tool("eval", run / "config.yml", weights, *data_keys("Eval", words, run / "street.txt"))
        scores.append(float(re.findall(r"acc:([\d.]+)", output)[-1]))
    return f"{sum(scores) / 2:.3f} (unseen half {scores[1]:.3f})"


def score_shares(data, run, shares):
    """The run's last weights, mixed with other shares of the starting ones."""
    weights, average = (pickle.loads((run / f"latest.{suffix}").read_bytes()) for suffix in ("pdparams", "pdema"))
    # Paddle stores a nested tensor as its name and its array.
    trained = {key: each[1] if isinstance(each, tuple) else each for key, each in average["train_state"].items()}
    start = {key: array for key, array in average["start_state"].items() if array.size}
    for share in shares:
        mixed = {key: trained[key] + share * (array - trained[key]) for key, array in start.items()}
        (run / "mixed.pdparams").write_bytes(pickle.dumps({**weights, **mixed}))
        named = f"Global.checkpoints={run}/mixed"
        score = float(re.findall(r"acc:([\d.]+)", tool("eval", run / "config.yml", named))[-1])
        print(f"    share {share}: {score:.3f}, street words {street_accuracy(data, run, named)}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("data", "recipe", "model", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--samples", type=int, help="train on a random draw of this many (default: all)")
    parser.add_argument("--long-lines", metavar="FONT")
    parser.add_argument("--street-before", action="store_true", help="also score the starting model on the words")
    parser.add_argument("--shares", type=float, nargs="+", default=[], help="also score these shares of its weights")
    args = parser.parse_args()
    task, run = "det" if "det" in args.recipe.name else "rec", args.out / "run"
    source = args.out if args.long_lines else args.data / "wire-markers" / task
    args.out.mkdir(parents=True, exist_ok=True)
    if args.long_lines:
        write_long_lines(args.out, args.long_lines, {"train": args.samples or 300, "val": 30})
    lines = (source / "train.txt").read_text(encoding="utf-8").splitlines()
    chosen = random.Random(1).sample(lines, args.samples or len(lines))
    (args.out / "chosen.txt").write_text("\n".join(chosen), encoding="utf-8")

    start, began = f"Global.pretrained_model={args.model}", time.monotonic()
    data = *data_keys("Train", source, args.out / "chosen.txt"), *data_keys("Eval", source, source / "val.txt")
    tool(
        "train",
        args.recipe,
        "Global.fine_tune=true",
        start,
        "Global.use_gpu=false",
        f"Global.save_model_dir={run}",
        *data,
    )
    cpu_minutes = sum(os.times()[2:4]) / 60
    print(f"{' '.join(sys.argv[2:])}: {(time.monotonic() - began) / 60:.1f} minutes, {cpu_minutes:.1f} of CPU time")
    for record in map(json.loads, (run / "metrics.jsonl").read_text(encoding="utf-8").splitlines()):
        if record["phase"] == "eval":
            print(f"    step {record['step']}: {record['hmean' if task == 'det' else 'acc']:.3f}", flush=True)
    if task == "rec" and not args.long_lines:
        print("    street words after:", street_accuracy(args.data, run, f"Global.checkpoints={run}/best_accuracy"))
        if args.street_before:
            print("    street words before:", street_accuracy(args.data, run, start))
        score_shares(args.data, run, args.shares)


if __name__ == "__main__":
    main()
