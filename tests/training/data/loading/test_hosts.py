"""A host's own datasets and transforms, through stand-ins that have upstream's habits."""

import contextlib
import json
import random
import sys

import numpy as np
import pytest

import ppocr.data
from ppocr.training.compat import host
from ppocr.training.data.loading.label_reader import build_transforms
from ppocr.training.data.loading.loader import open_loader
from ppocr.training.data.section import Section
from ppocr.training.errors import Refusal
from tests.training.data.sets import BOX, content_of, det_config, epoch_of, load, numbers, rec_config, sources_of


class SwappingDataSet:
    """Replaces a sample that fails with another."""

    def __init__(self, config, mode, logger, seed=None):
        options = config[mode]["dataset"]
        with open(options["label_file_list"][0], encoding="utf-8") as file:
            lines = [line.rstrip("\n").split("\t") for line in file]
        ratio = options.get("ratio_list", [1])[0]
        self.need_reset = ratio < 1
        self.lines = random.sample(lines, int(ratio * len(lines))) if self.need_reset else lines
        self.folder, self.logger = options["data_dir"], logger
        self.ops = ppocr.data.create_operators(options["transforms"], config["Global"])

    def __len__(self):
        return len(self.lines)

    def __getitem__(self, index):
        name, label = self.lines[index]
        try:
            with open(f"{self.folder}/{name}", "rb") as file:
                sample = ppocr.data.transform({"image": file.read(), "label": label}, self.ops)
        except OSError as error:
            self.logger.error("Line %s failed\n%s", name, error.strerror)
            sample = None
        return sample or self.__getitem__(random.randrange(len(self)))


@pytest.fixture
def hosted(tmp_path, monkeypatch):
    def configure(labels, name="SwappingDataSet"):
        monkeypatch.setattr(ppocr.data, name, SwappingDataSet, raising=False)
        config = rec_config(tmp_path, labels, augment=[{"RecAug": None}])
        config["Train"]["dataset"]["name"] = name
        return config

    return configure


def test_a_hosts_dataset_cannot_swap_and_its_labels_must_fit(hosted, tmp_path, log):
    config = hosted(["x", "11111", "1", *numbers(9)])
    (tmp_path / "train" / "2.png").unlink()
    source = open_loader(config, "Train", time_steps=lambda shape: 8)
    batches = epoch_of(source)
    assert sorted(sources_of(batches)) == sorted(f"Train sample {index}" for index in range(3, 12))
    assert all(len(field) == len(batch) for batch in batches for field in batch.fields)
    assert sum(source.incidents.values()) == 3
    for named in ("CTCLabelEncode rejected 'x'", "needs 9 steps", "train/2.png"):
        assert named in log.text


@pytest.mark.skipif(sys.platform != "linux", reason="a spawned worker would not have the stand-in")
def test_a_hosts_dataset_is_redrawn_each_epoch_and_resumes_exactly(hosted):
    config = hosted(numbers(16))
    config["Train"]["dataset"]["ratio_list"] = [0.5]
    resumed = load(config, epoch=2)
    config["Train"]["loader"]["num_workers"] = 2
    with contextlib.closing(open_loader(config, "Train")) as source:
        epochs = [epoch_of(source, epoch) for epoch in (1, 2)]
    assert content_of(epochs[1]) == content_of(resumed)
    first, second = ({row.tobytes() for batch in batches for row in batch.fields[1]} for batches in epochs)
    assert first != second


def test_an_edited_simple_dataset_is_used_with_a_notice(hosted, tmp_path, monkeypatch, log):
    config = hosted(numbers(4), "SimpleDataSet")
    edited = tmp_path / "checkout" / "ppocr" / "data" / "simple_dataset.py"
    edited.parent.mkdir(parents=True)
    edited.write_text("# mine", encoding="utf-8")
    monkeypatch.setattr(host, "ROOT", tmp_path / "checkout")
    assert isinstance(open_loader(config, "Train").reader.dataset, SwappingDataSet)
    assert "simple_dataset.py has been edited" in log.text


def test_a_hosts_sampler_and_collate_function(hosted, monkeypatch):
    config = hosted(numbers(4))
    config["Train"]["sampler"] = {"name": "Pairs", "first": 3}
    config["Train"]["loader"]["collate_fn"] = "Count"
    monkeypatch.setattr(ppocr.data, "Pairs", lambda dataset, first: [[first, 0], [1]], raising=False)
    monkeypatch.setattr(host, "build_collate", lambda name: lambda samples: (np.array(len(samples)),))
    assert [(batch.sources[0], batch.fields) for batch in load(config)] == [
        ("Train sample 3", [2]),
        ("Train sample 1", [1]),
    ]


def test_a_dataset_that_the_host_lacks_is_refused(tmp_path):
    config = rec_config(tmp_path, ["1"])
    config["Train"]["dataset"]["name"] = "PubTabDataSet"
    with pytest.raises(Refusal, match="no dataset named PubTabDataSet"):
        open_loader(config, "Train")


def install(monkeypatch, *classes):
    for transform in classes:
        monkeypatch.setitem(ppocr.data.TRANSFORMS, transform.__name__, transform)


def test_private_generators_and_shuffled_steps_are_reset_for_each_sample(tmp_path, monkeypatch):
    class Private:
        def __init__(self):
            self.inner = {"generators": (np.random.default_rng(), np.random.RandomState(), random.Random())}
            self.steps = [np.sqrt, np.square, np.negative]

        def __call__(self, sample):
            random.shuffle(self.steps)
            draws = [generator.random() for generator in self.inner["generators"]]
            return [np.array([*draws, self.steps.index(np.sqrt)])]

    install(monkeypatch, Private)
    config = rec_config(tmp_path, numbers(12))
    config["Train"]["dataset"]["transforms"] = [{"Private": None}]
    whole = load(config)
    assert content_of(open_loader(config, "Train").batches(1, [2])) == content_of(whole[2:])
    assert len(np.unique(whole[0].fields[0][:, :3])) == 12


def region_wise_random_select(regions):
    return int(np.random.choice(regions, size=1))


def test_transforms_that_choke_on_no_boxes_or_on_new_numpy(tmp_path, monkeypatch):
    class DetLabelEncode:
        def __call__(self, sample):
            polys = np.array([box["points"] for box in json.loads(sample["label"])], np.float32)
            return {**sample, "polys": polys, "ignore_tags": np.zeros(len(polys), bool)} if len(polys) else None

    class EastRandomCropData:
        def __call__(self, sample):
            sample["polys"] = np.array(sample["polys"].tolist())[:, :, :2] + region_wise_random_select([1])
            return sample

    install(monkeypatch, DetLabelEncode, EastRandomCropData)
    config = det_config(tmp_path, [[], [BOX]])
    config["Eval"]["dataset"]["transforms"].insert(2, {"EastRandomCropData": None})
    assert [batch.fields[2].shape for batch in load(config, "Eval")] == [(1, 0, 4, 2), (1, 1, 4, 2)]


def test_geometric_neighbours_are_built_together_and_a_faulty_one_is_named(tmp_path):
    config = det_config(tmp_path, [[BOX]])
    built = {guard.name: guard.transform for guard in build_transforms(Section(config, "Train"))}
    assert built["IaaAugment"].defers and not built["EastRandomCropData"].defers
    config["Train"]["dataset"]["transforms"][4]["EastRandomCropData"]["size"] = 64
    with pytest.raises(Refusal, match=r"Train\.dataset\.transforms\.EastRandomCropData section"):
        build_transforms(Section(config, "Train"))


def test_a_transform_that_exits_has_failed(tmp_path, monkeypatch):
    class RecResizeImg:
        def __init__(self, image_shape):
            pass

        def __call__(self, sample):
            sys.exit(0)

    install(monkeypatch, RecResizeImg)
    with pytest.raises(Refusal, match="RecResizeImg failed.*SystemExit"):
        open_loader(rec_config(tmp_path, ["1"]), "Train")


def test_an_edited_label_encoder_decides_what_is_usable(tmp_path, monkeypatch):
    class CTCLabelEncode:
        def __call__(self, sample):
            return {**sample, "label": np.array([len(sample["label"].split())]), "length": np.array(1)}

    install(monkeypatch, CTCLabelEncode)
    assert load(rec_config(tmp_path, ["word " * 9]))[0].fields[1].tolist() == [[9]]
