"""Long text lines, joined from the sample crops."""

import random

import cv2
import numpy as np

from tests.harness import SAMPLES


def long_lines(folder, train, val, most_crops=4, rename=str):
    """Writes train.txt and val.txt, and returns the overrides that name them. `rename` changes each label."""
    generator, overrides = random.Random(0), []
    for mode, name, count in (("Train", "train.txt", train), ("Eval", "val.txt", val)):
        rows = [line.split("\t") for line in (SAMPLES / "rec" / name).read_text(encoding="utf-8").splitlines()]
        lines = []
        for index in range(count):
            chosen = generator.sample(rows, 1 + index % most_crops)
            image = np.hstack([cv2.resize(cv2.imread(str(SAMPLES / "rec" / path)), (80, 32)) for path, _ in chosen])
            (folder / f"{mode}{index}.png").write_bytes(cv2.imencode(".png", image)[1].tobytes())
            lines.append(f"{mode}{index}.png\t{rename(''.join(label for _, label in chosen))}\n")
        (folder / name).write_text("".join(lines), encoding="utf-8")
        overrides += [f"{mode}.dataset.data_dir={folder}", f"{mode}.dataset.label_file_list={folder / name}"]
    return overrides
