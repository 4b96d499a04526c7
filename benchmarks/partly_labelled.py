"""Makes photos in which only some text is labelled: a number plate, pasted in front of a street's signs.

    python benchmarks/partly_labelled.py DATA OUT

OUT/train and OUT/test have different plates and different streets.
"""

import json
import random
import sys
from pathlib import Path

import cv2
import numpy as np

SIZE = np.array([480, 320])
PHOTOS = {"train": 50, "test": 40}
SCENES = {"train": slice(18), "test": slice(18, None)}
CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])


def rows_in(path):
    return [line.split("\t") for line in path.read_text(encoding="utf-8").splitlines()]


def around_a_sign(scene, label, generator):
    sign = generator.choice([box for box in json.loads(label) if box["transcription"] != "###"])
    corner = np.mean(sign["points"], axis=0) - [generator.uniform(80, 400), generator.uniform(50, 200)]
    left, top = corner.clip(0, scene.shape[1::-1] - SIZE).astype(int)
    return scene[top : top + SIZE[1], left : left + SIZE[0]].copy()


def paste(plate, photo, generator):
    """Returns its corners."""
    size = generator.uniform(100, 170) / np.array([1, 3.2])
    place = [generator.uniform(10, 470 - size[0]), generator.uniform(150, 310 - size[1])]
    corners = CORNERS * size + place + [[generator.uniform(-4, 4) for _ in "xy"] for _ in CORNERS]
    matrix = cv2.getPerspectiveTransform(np.float32(CORNERS * plate.shape[1::-1]), np.float32(corners))
    cv2.warpPerspective(plate, matrix, SIZE.tolist(), photo, borderMode=cv2.BORDER_TRANSPARENT)
    return corners.round().astype(int).tolist()


def main():
    data, out = map(Path, sys.argv[1:])
    generator = random.Random(0)
    for part, count in PHOTOS.items():
        (out / part).mkdir(parents=True, exist_ok=True)
        scenes = rows_in(data / "street-text/scenes/labels.txt")[SCENES[part]]
        lines = []
        for number, (plate, text) in enumerate(rows_in(data / f"plates-cn/{part}.txt")[:count]):
            scene, label = generator.choice(scenes)
            photo = around_a_sign(cv2.imread(str(data / "street-text/scenes" / scene)), label, generator)
            corners = paste(cv2.imread(str(data / "plates-cn" / plate)), photo, generator)
            cv2.imwrite(str(out / part / f"{number}.jpg"), photo)
            lines.append(f"{part}/{number}.jpg\t{json.dumps([{'transcription': text, 'points': corners}])}\n")
        (out / part / "Label.txt").write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
