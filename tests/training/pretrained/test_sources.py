"""Every way of naming a model leads to its files and its dictionary."""

import shutil

import pytest
import yaml

from ppocr.training.errors import Refusal
from ppocr.training.pretrained.sources import locate
from tests.harness import SAMPLES
from tests.training.pretrained.files import CHARACTERS, INFERENCE, WEIGHTS, tar_of, write


def write_tar(path, files):
    path.write_bytes(tar_of(files))


@pytest.mark.parametrize("name", ["", "inference", *INFERENCE])
def test_an_inference_folder_or_any_file_in_it(tmp_path, name):
    write(tmp_path, {**INFERENCE, "config.json": b"{}"})
    source = locate(str(tmp_path / name), "setting")
    assert source.graph == tmp_path / "inference.json"
    assert source.dictionary() == CHARACTERS


def test_a_tar_of_either_kind_from_a_path_or_a_url(tmp_path, server):
    write_tar(tmp_path / "infer.tar", {"m/._inference.json": b"", **{f"m/{k}": v for k, v in INFERENCE.items()}})
    write_tar(tmp_path / "train.tar", {"m/latest.pdparams": b"", "m/best_accuracy.pdparams": WEIGHTS})
    for place in (tmp_path, server):
        assert locate(f"{place}/infer.tar", "setting").dictionary()[-1] == "线"
        assert list(locate(f"{place}/train.tar", "setting").read_weights()) == ["w"]


def test_a_tar_writes_nothing_outside_the_cache(tmp_path, server):
    write_tar(tmp_path / "odd.tar", {"../../../../w.pdparams": WEIGHTS, f"{tmp_path}/inference.yml": b"", "a.py": b""})
    assert list(locate(str(tmp_path / "odd.tar"), "setting").read_weights()) == ["w"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cache", "odd.tar"]
    assert not list(tmp_path.rglob("*.py"))


@pytest.mark.parametrize(
    "files, size, phrase",
    [
        ({"w.pdparams": WEIGHTS * 99}, 4000, "truncated"),
        ({"README": b"x"}, None, "holds no model"),
        ({".": b"x", "": b"x", "/": b"x"}, None, "holds no model"),
        ({"a.pdparams": WEIGHTS, "b.pdparams": WEIGHTS}, None, "several models"),
    ],
)
def test_a_bad_tar_is_refused(tmp_path, server, files, size, phrase):
    write_tar(tmp_path / "m.tar", files)
    (tmp_path / "m.tar").write_bytes((tmp_path / "m.tar").read_bytes()[:size])
    for place in (tmp_path, server):
        with pytest.raises(Refusal, match=phrase):
            locate(f"{place}/m.tar", "setting")


def test_an_onnx_file_is_one_in_any_case(tmp_path, server):
    write(tmp_path, {"m/X.ONNX": b""})
    write_tar(tmp_path / "m.TAR", {".": b"", "X.ONNX": b""})
    for name in ("m/X.ONNX", "m", "m.TAR"):
        source = locate(str(tmp_path / name), "setting")
        assert source.is_onnx and source.graph.name == "X.ONNX"


@pytest.mark.parametrize(
    "name, phrase",
    [
        ("inference.zip", "a .zip archive. Unpack it"),
        ("inference.pt", "not a kind of file that holds a model. Give .* .pdparams"),
        ("other.pdiparams", "weights without their layers"),
        ("inference.v2.pdiparams", "weights without their layers"),
    ],
)
def test_a_wrong_file_is_named_and_no_neighbour_is_taken_for_it(tmp_path, name, phrase):
    write(tmp_path, {**INFERENCE, name: b"PK"})
    with pytest.raises(Refusal, match=phrase):
        locate(str(tmp_path / name), "setting")


def test_a_url_of_a_wrong_file_is_refused_before_it_is_downloaded(internet):
    with pytest.raises(Refusal, match="a .zip archive"):
        locate("https://files.test/model.zip", "setting")
    assert not internet.tried


def test_a_second_run_with_an_automatic_dictionary_keeps_each_characters_weights(trainer, trained):
    """As many characters as before, but one of them new and sorted first, so that all the others shift."""
    recipe = trainer.recipe(train=448, val=40)
    labels = recipe.with_name("train.txt")
    rows = [line.split("\t") for line in labels.read_text(encoding="utf-8").splitlines()]
    last = max("".join(label for _, label in rows))
    labels.write_text("".join(f"{name}\t{label.replace(last, '!')}\n" for name, label in rows), encoding="utf-8")
    start = f"Global.pretrained_model={trained.folder}/latest"
    result = trainer.call(recipe, start, "Global.character_dict_path=auto", "Global.max_steps=1").ok()
    assert "and 1 are new" in result.output and "is for training from scratch" in result.output
    assert result.records("eval")[0]["norm_edit_dis"] > 0.8


def test_our_export_trains_evaluates_and_exports_again_with_its_own_dictionary(trainer, trained, server, tool):
    folder, recipe = trainer.scratch, trainer.recipe(val=40)
    export = f"Global.checkpoints={trained.folder}/latest", "Global.save_inference_dir=first"
    tool("export", "-c", recipe, "-o", *export).ok()
    shutil.make_archive(str(folder / "model"), "tar", folder, "first")
    start, score = f"Global.pretrained_model={server}/model.tar", trained.records("eval")[0]["acc"]
    assert trainer.call(recipe, start, "Global.max_steps=1").ok().records("eval")[0]["acc"] == score

    config = yaml.safe_load(recipe.read_bytes())
    config["Global"]["character_dict_path"] = str(SAMPLES / "missing.txt")
    recipe.write_text(yaml.safe_dump(config), encoding="utf-8")
    assert f"acc:{score}" in tool("evaluate", "-c", recipe, "-o", start).ok().output
    tool("export", "-c", recipe, "-o", start, "Global.save_inference_dir=second").ok()
    assert (folder / "second" / "inference.yml").read_bytes() == (folder / "first" / "inference.yml").read_bytes()
