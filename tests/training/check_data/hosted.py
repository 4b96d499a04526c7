"""check-data in a checkout that has a dataset class of its own, and components that print."""

import os
import sys
import weakref
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[3]))

from ppocr import data
from ppocr.training.cli import check_data


class OwnDataSet:
    opened = weakref.WeakValueDictionary()

    def __init__(self, config, mode, logger, seed=None):
        assert self.opened.setdefault(mode, self) is self, "like LMDB, this cannot be opened twice"
        print("printed by Python")
        os.write(1, b"printed by C\n")
        dataset = config[mode]["dataset"]
        self.folder = Path(dataset["data_dir"])
        self.lines = Path(dataset["label_file_list"][0]).read_text(encoding="utf-8").splitlines()
        self.ops = data.create_operators(dataset["transforms"], config["Global"])

    def __len__(self):
        return len(self.lines)

    def __getitem__(self, index):
        name, label = self.lines[index].split("\t")
        sample = {"image": (self.folder / name).read_bytes(), "label": label}
        for transform in self.ops:
            sample = transform(sample)
            if sample is None:
                return self.__getitem__(0)
        return sample


data.OwnDataSet = OwnDataSet

if __name__ == "__main__":
    check_data()
