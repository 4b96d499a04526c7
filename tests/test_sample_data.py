import json
import subprocess
import sys

from tests.data.cases import ROOT

DATA = ROOT / "train_data_sample"


def labels(path):
    return [line.split("\t")[1] for line in path.read_text(encoding="utf-8").splitlines()]


def test_validation_strings_are_new_and_some_pages_are_blank():
    assert not set(labels(DATA / "rec/train.txt")) & set(labels(DATA / "rec/val.txt"))
    for split in ("train", "val"):
        assert [] in map(json.loads, labels(DATA / f"det/{split}.txt"))
    assert sum(path.stat().st_size for path in DATA.rglob("*.*")) < 3_000_000


def test_the_generator_makes_the_committed_set(tmp_path):
    subprocess.run([sys.executable, str(DATA / "generate.py"), str(tmp_path)], check=True)
    made, committed = ({path.relative_to(root) for path in root.rglob("*.jpg")} for root in (tmp_path, DATA))
    assert made == committed
    for name in ("rec/train.txt", "rec/val.txt", "det/train.txt", "det/val.txt", "cls/train.txt", "cls/val.txt"):
        assert labels(tmp_path / name) == labels(DATA / name)
