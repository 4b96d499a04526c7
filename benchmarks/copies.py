"""Plants edited copies among labelled images, and counts those that the duplicate finder finds.

python benchmarks/copies.py wire-markers/det/train.txt wire-markers/rec/train.txt
"""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import cv2

from ppocr.training.data.labels.reading import read_labels
from ppocr.training.data.labels.settings import LabelSettings
from ppocr.training.data.loading.images import decode
from ppocr.training.data.profile.duplicates import Image, find_copies
from ppocr.training.data.profile.profile import as_image
from tests.training.data.profile.pictures import EDITS, line, write

COPIES_PER_EDIT = 8


def planted(labels: str, folder: Path) -> str:
    listed = list(map(as_image, read_labels([labels], LabelSettings())))
    originals = random.Random(4).sample(range(len(listed)), min(COPIES_PER_EDIT * len(EDITS), len(listed)))
    edits = list(EDITS) * COPIES_PER_EDIT
    copies = [
        listed[row]._replace(path=write(folder / f"{row}.jpg", EDITS[edit](decode(listed[row].path))))
        for row, edit in zip(originals, edits)
    ]
    started = time.process_time()
    firsts = find_copies(listed + copies)
    seconds = time.process_time() - started
    missed = Counter(edit for row, edit, first in zip(originals, edits, firsts[len(listed) :]) if first != firsts[row])
    found = f"{len(copies) - sum(missed.values())} of {len(copies)}"
    joined = sum(firsts[row] != row for row in range(len(listed)))
    return f"| {labels} | {len(listed):,} | {found} {dict(missed)} | {joined} | {seconds:.1f} |"


def crowd(count: int, folder: Path) -> str:
    texts = ["PASS", "FAIL"] * (count // 2)
    listed = [Image(write(folder / f"{seed}.jpg", line(text, seed)), text) for seed, text in enumerate(texts)]
    started = time.process_time()
    joined = count - len(set(find_copies(listed)))
    return f"| Drawn crops of two texts | {count:,} | | {joined} | {time.process_time() - started:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", nargs="*", help="label files, or folders of labelled photos")
    parser.add_argument("--crowd", nargs="*", type=int, default=[], metavar="COUNT", help="crops to draw and to time")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    print("| Data | Images | Copies found | Joined to another | CPU seconds |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for labels in args.labels:
            print(planted(labels, Path(folder)), flush=True)
        for count in args.crowd:
            print(crowd(count, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
