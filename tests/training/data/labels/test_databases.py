"""LMDBDataSet is checked, loaded and resumed as label files are."""

import copy
import itertools

import lmdb
import pytest

from ppocr.training.causes import Cause
from ppocr.training.data.labels.dictionary import prepare_dictionary, read_dictionary
from ppocr.training.data.loading.loader import open_loader
from ppocr.training.errors import Refusal
from tests.harness import SAMPLES, largest_difference
from tests.training.check_data.running import check, rows_of
from tests.training.data.sets import epoch_of, load, numbers, png, rec_config, sources_of
from tests.training.shallow import shallow_trainer

trainer = shallow_trainer()

JOIN = {"RecConAug": {"prob": 1, "ext_data_num": 1, "image_shape": [16, 400, 3]}}


def write_database(folder, records, count=None):
    """A record is an image's bytes and its label, and either may be None."""
    folder.mkdir(parents=True)
    with lmdb.open(str(folder), map_size=1 << 24) as database, database.begin(write=True) as transaction:
        for number, (image, label) in enumerate(records, 1):
            for key, value in (("image", image), ("label", label.encode() if isinstance(label, str) else label)):
                if value is not None:
                    transaction.put(f"{key}-{number:09d}".encode(), value)
        if count != "":
            transaction.put(b"num-samples", str(len(records) if count is None else count).encode())
    return folder


def on_databases(config, folder):
    config = copy.deepcopy(config)
    for mode in ("Train", "Eval"):
        config[mode]["dataset"].update(name="LMDBDataSet", data_dir=str(folder))
        del config[mode]["dataset"]["label_file_list"]
    return config


@pytest.mark.parametrize("start_method", ["", "spawn"])
def test_batches_are_those_of_the_same_label_file(tmp_path, monkeypatch, start_method):
    monkeypatch.setenv("PPOCR_START_METHOD", start_method)
    files = rec_config(tmp_path, numbers(9), augment=[JOIN, {"RecAug": None}])
    records = [((tmp_path / "train" / f"{row}.png").read_bytes(), label) for row, label in enumerate(numbers(9))]
    databases = on_databases(files, write_database(tmp_path / "数据 set", records))
    databases["Train"]["loader"]["num_workers"] = 1
    for expected, batch in itertools.zip_longest(load(files, epoch=2), load(databases, epoch=2)):
        assert [field.tobytes() for field in batch.fields] == [field.tobytes() for field in expected.fields]
        assert batch.sources == [source.replace("train.txt", "数据 set") for source in expected.sources]


def test_each_record_of_nested_databases_is_checked(tmp_path):
    flawed = [(None, "1"), (png(), None), (png(), "1" * 26), (png(), b"\xff"), (png(), "1x"), (b"junk", "1")]
    write_database(tmp_path / "sets" / "a" / "good", [(png(), f"{label}\n") for label in numbers(20)])
    write_database(tmp_path / "sets" / "bad", flawed)
    config = on_databases(rec_config(tmp_path), tmp_path / "sets")
    config["Train"]["dataset"]["ratio_list"] = [1.0]
    source = open_loader(config, "Train")
    found = {
        cause: each.places[0][0]
        for cause, each in {**source.audit.labels.left_out, **source.audit.labels.altered}.items()
    }
    causes = [Cause.MISSING_IMAGE, Cause.NO_LABEL, Cause.OVER_MAX_LENGTH, Cause.UNDECODABLE, Cause.LOST_CHARACTERS]
    assert found == {cause: f"bad:{number}" for number, cause in enumerate(causes, 1)}
    assert sorted(sources_of(epoch_of(source))) == sorted(["bad:5", *(f"good:{number}" for number in range(1, 21))])
    assert source.incidents == {Cause.UNREADABLE_IMAGE: 1}


def test_a_dictionary_is_built_from_a_database(tmp_path):
    config = on_databases(rec_config(tmp_path), write_database(tmp_path / "set", [(png(), "ba"), (png(), "é")]))
    config["Global"]["character_dict_path"] = "auto"
    assert read_dictionary(prepare_dictionary(config)) == ["a", "b", "é"]


@pytest.mark.parametrize(
    "count, spoil, phrase",
    [
        ("", None, "no num-samples"),
        (10**9, None, "num-samples b'1000000000'"),
        (None, lambda content: content[: len(content) // 2], "cut short"),
        (None, lambda content: b"version https://git-lfs" * 999, "cannot be opened"),
    ],
)
def test_a_damaged_database_is_refused(tmp_path, count, spoil, phrase):
    folder = write_database(tmp_path / "set", [(png(seed), "1") for seed in range(40)], count)
    if spoil:
        (folder / "data.mdb").write_bytes(spoil((folder / "data.mdb").read_bytes()))
    with pytest.raises(Refusal, match=phrase):
        open_loader(on_databases(rec_config(tmp_path), folder), "Train")


def test_label_files_and_databases_are_not_taken_for_each_other(tmp_path):
    config = rec_config(tmp_path, ["1"])
    with pytest.raises(Refusal, match="no LMDB database.*SimpleDataSet"):
        open_loader(on_databases(config, tmp_path), "Train")
    config["Train"]["dataset"]["label_file_list"] = [str(write_database(tmp_path / "set", [(png(), "1")]))]
    with pytest.raises(Refusal, match="-o Train.dataset.name=LMDBDataSet"):
        open_loader(config, "Train")


def test_a_run_resumes_to_the_label_files_weights_and_check_data_shows_the_records(trainer):
    config = trainer.recipe(train=16, batch=4)
    records = [((SAMPLES / "rec" / name).read_bytes(), label) for name, label in rows_of(config, "train.txt")]
    folder = write_database(trainer.scratch / "set", records)
    overrides = [
        f"{mode}.dataset.{setting}"
        for mode in ("Train", "Eval")
        for setting in ("name=LMDBDataSet", f"data_dir={folder}")
    ]
    trainer.call(config, *overrides, "Global.max_steps=3").ok()
    resumed = trainer.fork(config, *overrides, "Global.auto_resume=true", "Train.loader.num_workers=1").ok()
    assert "16 of 16 evaluation images checked are in the training data too" in resumed.output
    assert largest_difference(resumed.weights(), trainer.call(config, out="files").ok().weights()) == 0
    checked = check(trainer.scratch, config, *overrides)
    assert checked.code == 0 and checked.places("Eval") == {Cause.LEAKED: [f"set:{n}" for n in range(1, 17)]}
    assert len(checked.page.pictures) > 24
