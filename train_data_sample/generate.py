"""Draws the sample data: python train_data_sample/generate.py [FOLDER]

The seed fixes the strings. The letters are OpenCV's built-in ones, whose shapes differ between OpenCV 4 and 5; the
committed images come from OpenCV 5.
"""

from __future__ import annotations

import argparse
import json
import random
from pathlib import Path
from typing import Any, Iterable

import cv2
import numpy as np

SEED = 7
ALPHABET = "0123456789AHKX"
LINES = {"train": 448, "val": 100}
PAGES = {"train": 24, "val": 8}
TURNED_LINES = {"train": 96, "val": 16}
LINE_HEIGHT = 32
PAGE_SIZE = 160
BLANK_PAGE_EVERY = 8


def distinct_strings(rng: random.Random, count: int) -> list[str]:
    strings: dict[str, None] = {}
    while len(strings) < count:
        strings["".join(rng.choices(ALPHABET, k=rng.randint(3, 5)))] = None
    return list(strings)


def draw_ink(rng: random.Random, text: str) -> np.ndarray:
    """One line of text as coverage from 0 to 255, drawn large and scaled down for smooth edges."""
    canvas = np.zeros((120, 70 * len(text) + 40), np.uint8)
    left = 20
    for character in text:
        cv2.putText(canvas, character, (left, 85), cv2.FONT_HERSHEY_SIMPLEX, 2, 255, 4, cv2.LINE_AA)
        left += rng.randint(46, 52)
    x, y, width, height = cv2.boundingRect(canvas)
    margins = [(rng.randint(5, 12), rng.randint(5, 12)) for _ in range(2)]
    ink = np.pad(canvas[y : y + height, x : x + width], margins)
    return cv2.resize(ink, (len(text) * rng.randint(14, 16), LINE_HEIGHT), interpolation=cv2.INTER_AREA)


def paint(rng: random.Random, ink: np.ndarray) -> np.ndarray:
    paper = np.array([rng.randint(190, 255) for _ in range(3)])
    pen = np.array([rng.randint(0, 70) for _ in range(3)])
    return (paper + (pen - paper) * (ink[:, :, None] / 255)).astype(np.uint8)


def draw_page(rng: random.Random, texts: list[str]) -> tuple[np.ndarray, list[dict[str, Any]]]:
    """Each text goes, slightly turned, into a horizontal band of its own."""
    ink = np.zeros((PAGE_SIZE, PAGE_SIZE), np.uint8)
    boxes = []
    for band, text in enumerate(texts):
        line = draw_ink(rng, text)
        height, width = line.shape
        placement = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(-6, 6), 1)
        placement[:, 2] += rng.randint(6, PAGE_SIZE - width - 6), (band + 0.5) * PAGE_SIZE / len(texts) - height / 2
        ink = np.maximum(ink, cv2.warpAffine(line, placement, ink.shape))
        corners = np.array([[0, 0, 1], [width, 0, 1], [width, height, 1], [0, height, 1]]) @ placement.T
        boxes.append({"transcription": text, "points": corners.round().astype(int).tolist()})
    return paint(rng, ink), boxes


def write_image(path: Path, image: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes())


def write_lines(path: Path, lines: Iterable[str]) -> None:
    path.write_bytes("".join(f"{line}\n" for line in lines).encode("utf-8"))


def write_text_lines(root: Path, split: str, rng: random.Random, texts: list[str]) -> None:
    """The recognition set, and the direction set made of its first images and their upside-down copies."""
    readings, directions = [], []
    for index, text in enumerate(texts):
        name = f"images/{split}_{index:03}.jpg"
        image = paint(rng, draw_ink(rng, text))
        write_image(root / "rec" / name, image)
        readings.append(f"{name}\t{text}")
        if index < TURNED_LINES[split]:
            write_image(root / "cls" / name, cv2.rotate(image, cv2.ROTATE_180))
            directions += [f"rec/{name}\t0", f"cls/{name}\t180"]
    write_lines(root / "rec" / f"{split}.txt", readings)
    write_lines(root / "cls" / f"{split}.txt", directions)


def write_pages(root: Path, split: str, rng: random.Random, texts: list[str]) -> None:
    labels = []
    for index in range(PAGES[split]):
        name = f"images/{split}_{index:03}.jpg"
        count = rng.randint(1, 3) if (index + 1) % BLANK_PAGE_EVERY else 0
        image, boxes = draw_page(rng, rng.sample(texts, count))
        write_image(root / "det" / name, image)
        labels.append(f"{name}\t{json.dumps(boxes)}")
    write_lines(root / "det" / f"{split}.txt", labels)


def generate(root: Path) -> None:
    rng = random.Random(SEED)
    strings = iter(distinct_strings(rng, sum(LINES.values())))
    for split, count in LINES.items():
        texts = [next(strings) for _ in range(count)]
        write_text_lines(root, split, rng, texts)
        write_pages(root, split, rng, texts)
    write_lines(root / "rec" / "dict.txt", ALPHABET)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Draws the sample data.")
    parser.add_argument("folder", nargs="?", type=Path, default=Path(__file__).parent)
    generate(parser.parse_args().folder)
