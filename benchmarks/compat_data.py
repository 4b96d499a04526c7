"""Generates the few samples that a config's dataset needs, in that dataset's format."""

from __future__ import annotations

import json
import pickle
import string
from pathlib import Path
from typing import Any

import cv2
import numpy as np

PAGE_SIDE = 192
WORD_BOXES = [(16, 24, 176, 72), (32, 112, 160, 160)]
STRIP_SIZE = (1024, 64)
STRIP_BOXES = [(40, 8, 300, 56), (500, 8, 800, 56)]
TABLE_CELLS = [(8, 8, 92, 92), (100, 8, 184, 92)]
KIE_CLASSES = [f"class{number}" for number in range(26)]

Box = tuple
Section = dict


def transform_names(dataset: Section) -> list[str]:
    return [name for transform in dataset["transforms"] for name in transform]


def write_lines(path: Path, lines: Any) -> str:
    path.write_bytes("".join(f"{line}\n" for line in lines).encode("utf-8"))
    return str(path)


def usable_characters(dictionary: Path | None) -> list[str]:
    """Entries that no encoder treats specially: lower-casing and stripping leave them alone."""
    if dictionary is None or not dictionary.is_file():
        return list(string.ascii_lowercase)
    entries = dictionary.read_text(encoding="utf-8").splitlines()
    plain = [entry for entry in entries if len(entry) == 1 and entry.isalnum() and entry == entry.lower()]
    return plain or list(string.ascii_lowercase)


class Samples:
    """`count` samples in `folder`; the same arguments give the same bytes."""

    def __init__(self, folder: Path, count: int, characters: list[str]) -> None:
        folder.mkdir(parents=True)
        self.folder = folder
        self.indices = range(count)
        self.characters = characters

    def word(self, index: int) -> str:
        return "".join(self.characters[(3 * index + offset) % len(self.characters)] for offset in range(3))

    def formula(self, index: int) -> str:
        return f"x + {index} = y"

    def picture(self, index: int, size: tuple[int, int], boxes: list[Box]) -> bytes:
        image = np.random.default_rng(index).integers(215, 256, (size[1], size[0], 3), dtype=np.uint8)
        for left, top, _, bottom in boxes:
            scale = (bottom - top) / 32
            cv2.putText(image, f"a{index}b", (left, bottom - 4), cv2.FONT_HERSHEY_SIMPLEX, scale, (20, 20, 20), 2)
        return cv2.imencode(".png", image)[1].tobytes()

    def line_picture(self, index: int, size: tuple[int, int] = (96, 32)) -> bytes:
        return self.picture(index, size, [(2, 0, *size)])

    def save(self, index: int, picture: bytes) -> str:
        name = f"{index}.png"
        (self.folder / name).write_bytes(picture)
        return name

    def listed(self, lines: list[str]) -> Section:
        labels = write_lines(self.folder / "labels.txt", lines)
        return {"data_dir": str(self.folder), "label_file_list": [labels], "ratio_list": [1.0]}

    def text_lines(self, labels: list[str]) -> Section:
        return self.listed([f"{self.save(i, self.line_picture(i))}\t{labels[i]}" for i in self.indices])

    def pages(self, size: tuple[int, int], boxes: list[Box], flat_points: bool = False) -> Section:
        lines = []
        for index in self.indices:
            regions = [
                {
                    "transcription": self.word(index + number),
                    "points": corners(box).reshape(-1 if flat_points else (4, 2)).tolist(),
                    "label": KIE_CLASSES[1 + 2 * number],
                }
                for number, box in enumerate(boxes)
            ]
            lines.append(f"{self.save(index, self.picture(index, size, boxes))}\t{json.dumps(regions)}")
        return self.listed(lines)

    def tables(self, box_format: str) -> Section:
        cells = [{"tokens": ["a"], "bbox": table_box(box, box_format)} for box in TABLE_CELLS]
        structure = ["<tbody>", "<tr>", *["<td>", "</td>"] * len(cells), "</tr>", "</tbody>"]
        html = {"cells": cells, "structure": {"tokens": structure}}
        names = [self.save(i, self.picture(i, (PAGE_SIDE, PAGE_SIDE), TABLE_CELLS)) for i in self.indices]
        return self.listed([json.dumps({"filename": name, "html": html}) for name in names])

    def database(self, image_sizes: dict[str, tuple[int, int]]) -> Section:
        import lmdb

        with lmdb.open(str(self.folder), map_size=2**22) as database, database.begin(write=True) as records:
            records.put(b"num-samples", str(len(self.indices)).encode())
            for index in self.indices:
                records.put(f"label-{index + 1:09d}".encode(), self.word(index).encode())
                for key, size in image_sizes.items():
                    records.put(f"{key}-{index + 1:09d}".encode(), self.line_picture(index, size))
        return {"data_dir": str(self.folder)}

    def formulas_by_size(self) -> Section:
        pairs = [(self.formula(i), self.save(i, self.line_picture(i))) for i in self.indices]
        (self.folder / "groups.pkl").write_bytes(pickle.dumps({(96, 32): pairs}))
        return {"data_dir": str(self.folder), "data": str(self.folder / "groups.pkl")}

    def write_for(self, dataset: Section, config: Section) -> Section:
        """Writes the samples and returns the dataset options that point at them."""
        name, task = dataset["name"], config["Architecture"].get("model_type")
        if name == "LMDBDataSet":
            return self.database({"image": (96, 32)})
        if name == "LMDBDataSetSR":
            return self.database({"image_hr": (128, 32), "image_lr": (64, 16)})
        if name == "LaTeXOCRDataSet":
            return self.formulas_by_size()
        if task == "table":
            return self.tables(config["Global"].get("box_format", "xyxy"))
        if task == "kie":
            # The image is scaled to a fixed long side, so a strip has the fewest pixels.
            return self.pages(STRIP_SIZE, STRIP_BOXES)
        if task in ("det", "e2e"):
            return self.pages((PAGE_SIDE, PAGE_SIDE), WORD_BOXES, "CTLabelEncode" in transform_names(dataset))
        if task == "cls":
            angles = config["Global"].get("label_list", ["0", "180"])
            return self.text_lines([angles[i % len(angles)] for i in self.indices])
        is_formula = {"CANLabelEncode", "UniMERNetLabelEncode"} & set(transform_names(dataset))
        return self.text_lines([self.formula(i) if is_formula else self.word(i) for i in self.indices])


def corners(box: Box) -> np.ndarray:
    left, top, right, bottom = box
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]])


def table_box(box: Box, box_format: str) -> list[int]:
    left, top, right, bottom = box
    if box_format == "xyxyxyxy":
        return corners(box).ravel().tolist()
    return [left, top, right - left, bottom - top] if box_format == "xywh" else list(box)


def write_side_file(named: str, folder: Path) -> str | None:
    """A stand-in for a file that comes with a config's real dataset, or None for any other name."""
    path = folder / Path(named).name
    if path.name.startswith("class_list"):
        return write_lines(path, KIE_CLASSES)
    if named.endswith("wildreceipt/dict.txt"):
        return write_lines(path, string.ascii_lowercase)
    if path.name == "english_decomposition.txt":
        return write_lines(
            path, (f"{letter} {1 + n % 9}{1 + n // 9}" for n, letter in enumerate(string.ascii_lowercase))
        )
    if path.name == "cc.en.300.bin":
        return write_word_vectors(path)
    return None


def write_word_vectors(path: Path) -> str:
    import fasttext

    corpus = write_lines(path.with_suffix(".txt"), ["abc def ghi jkl"] * 50)
    model = fasttext.train_unsupervised(corpus, dim=300, bucket=100, minCount=1, epoch=1, thread=1, verbose=0)
    model.save_model(str(path))
    return str(path)
