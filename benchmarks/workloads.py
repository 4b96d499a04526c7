"""Shipped recipes pointed at data that is here, for the benchmarks to share."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).resolve().parents[1]
SAMPLES = ROOT / "train_data_sample"
sys.path.insert(0, str(ROOT))

from ppocr.training.config.reader import load_config

# Name -> the recipe's path, and the size of its dictionary.
RECIPES = {
    "lite": ("configs/rec/ch_ppocr_v2.0/rec_chinese_lite_train_v2.0.yml", 6623),
    "v5": ("configs/rec/PP-OCRv5/PP-OCRv5_mobile_rec.yml", 18383),
    "db": ("configs/det/det_mv3_db.yml", 0),
    "v4-det": ("configs/det/PP-OCRv4/PP-OCRv4_mobile_det.yml", 0),
    "v5-det": ("configs/det/PP-OCRv5/PP-OCRv5_mobile_det.yml", 0),
}
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)


def workload(
    name: str, data: Path, scratch: Path, batch: int, recipes: Path = ROOT, one_scale: bool = True
) -> dict[str, Any]:
    """The recipe on `data`, a folder with rec/ and det/, without downloads, workers or a GPU."""
    path, characters = RECIPES[name]
    config = yaml.safe_load(yaml.safe_dump(load_config(recipes / path)))
    folder = data.resolve() / ("rec" if characters else "det")
    config["Global"].update(use_gpu=False, pretrained_model=None, save_model_dir=str(scratch / "out"))
    if characters:
        # As large as the recipe's own, since the head's size decides much of the time and memory.
        own = (folder / "dict.txt").read_text(encoding="utf-8").splitlines()
        filler = [chr(0x4E00 + index) for index in range(characters - len(own))]
        (scratch / "dict.txt").write_text("\n".join(own + filler) + "\n", encoding="utf-8")
        config["Global"]["character_dict_path"] = str(scratch / "dict.txt")
    for mode, labels in (("Train", "train.txt"), ("Eval", "val.txt")):
        config[mode]["dataset"].update(data_dir=str(folder), label_file_list=[str(folder / labels)])
        config[mode]["loader"]["num_workers"] = 0
    config["Train"]["loader"]["batch_size_per_card"] = batch
    if "sampler" in config["Train"]:
        config["Train"]["sampler"].update(first_bs=batch, **({"scales": [[320, 48]]} if one_scale else {}))
    return config


def save(config: dict[str, Any], path: Path) -> Path:
    path.write_text(yaml.safe_dump(config, sort_keys=False), encoding="utf-8")
    return path


def first_lines(config: dict[str, Any], mode: str, count: int, scratch: Path) -> None:
    """Gives the section a label file of `count` lines, repeating its own if it has fewer."""
    dataset = config[mode]["dataset"]
    lines = Path(dataset["label_file_list"][0]).read_text(encoding="utf-8").splitlines(keepends=True)
    path = scratch / f"{mode}-{count}.txt"
    path.write_text("".join(lines[index % len(lines)] for index in range(count)), encoding="utf-8")
    dataset["label_file_list"] = [str(path)]
