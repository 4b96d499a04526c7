"""Every way of naming a model leads to its files and its dictionary."""

import io
import pickle
import shutil
import tarfile

import numpy as np
import pytest
import yaml

from ppocr.training.compat import published
from ppocr.training.errors import Refusal
from ppocr.training.pretrained.sources import locate
from tests.commands.support import script
from tests.harness import ROOT, SAMPLES

WEIGHTS = pickle.dumps({"w": np.ones(2, "float32")})
DESCRIPTION = "PostProcess:\n  character_dict:\n  - 1\n  - '#'\n  - ~\n  - no\n  - 线\n".encode()
INFERENCE = {"inference.json": b"{}", "inference.pdiparams": b"", "inference.yml": DESCRIPTION}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def write_tar(path, files):
    with tarfile.open(path, "w") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))


@pytest.mark.parametrize("name", ["", "inference", *INFERENCE])
def test_an_inference_folder_or_any_file_in_it(tmp_path, name):
    write(tmp_path, {**INFERENCE, "config.json": b"{}"})
    source = locate(str(tmp_path / name), "setting")
    assert source.graph == tmp_path / "inference.json"
    assert source.dictionary() == ["1", "#", "~", "no", "线"]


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
        ({"a.pdparams": WEIGHTS, "b.pdparams": WEIGHTS}, None, "several models"),
    ],
)
def test_a_bad_tar_is_refused(tmp_path, server, files, size, phrase):
    write_tar(tmp_path / "m.tar", files)
    (tmp_path / "m.tar").write_bytes((tmp_path / "m.tar").read_bytes()[:size])
    for place in (tmp_path, server):
        with pytest.raises(Refusal, match=phrase):
            locate(f"{place}/m.tar", "setting")


def test_a_name_is_downloaded_or_taken_from_paddlexs_cache(tmp_path, server, monkeypatch, caplog):
    monkeypatch.setenv("PPOCR_MODEL_URL", server)
    monkeypatch.setenv("PADDLE_PDX_CACHE_HOME", str(tmp_path / "paddlex"))
    write(tmp_path, {"PP-OCRv5_mobile_det_pretrained.pdparams": WEIGHTS})
    assert list(locate("PP-OCRv5_mobile_det", "setting").read_weights()) == ["w"]

    monkeypatch.setenv("PPOCR_MODEL_URL", "http://127.0.0.1:1")
    with pytest.raises(Refusal, match="Could not download PP-OCRv5_mobile_rec_pretrained.pdparams.*holds none"):
        locate("PP-OCRv5_mobile_rec", "setting")
    write(tmp_path / "paddlex" / "official_models" / "PP-OCRv5_mobile_rec", INFERENCE)
    assert locate("PP-OCRv5_mobile_rec", "setting").dictionary()[-1] == "线"
    assert "Using PaddleX's inference model" in caplog.text
    with pytest.raises(Refusal, match="Did you mean PP-OCRv5_mobile_rec"):
        locate("PP-OCRv5_mobil_rec", "setting")


def test_each_published_name_has_a_recipe_with_its_dictionary():
    sections = [yaml.safe_load(path.read_bytes())["Global"] for path in (ROOT / "configs").rglob("*.y*ml")]
    for name, dictionary in published.DICTIONARIES.items():
        named = [section.get("character_dict_path") or "" for section in sections if section.get("model_name") == name]
        assert any(path.endswith(dictionary or "") for path in named), name


def test_a_second_run_with_an_automatic_dictionary_keeps_each_characters_weights(trainer, trained):
    """As many characters as before, but one of them new and sorted first, so that all the others shift."""
    recipe = trainer.recipe(train=448, val=40)
    labels = recipe.with_name("train.txt")
    rows = [line.split("\t") for line in labels.read_text(encoding="utf-8").splitlines()]
    last = max("".join(label for _, label in rows))
    labels.write_text("".join(f"{name}\t{label.replace(last, '!')}\n" for name, label in rows), encoding="utf-8")
    start = f"Global.pretrained_model={trained.folder}/latest"
    result = trainer.run(recipe, start, "Global.character_dict_path=auto", "Global.max_steps=1").ok()
    assert "and 1 are new" in result.output and "is for training from scratch" in result.output
    assert result.records("eval")[0]["norm_edit_dis"] > 0.8


def test_our_export_trains_evaluates_and_exports_again_with_its_own_dictionary(trainer, trained, server):
    folder, recipe = trainer.scratch, trainer.recipe(val=40)
    export = f"Global.checkpoints={trained.folder}/latest", "Global.save_inference_dir=first"
    script("export_model", "-c", recipe, "-o", *export, cwd=folder).ok()
    shutil.make_archive(str(folder / "model"), "tar", folder, "first")
    start, score = f"Global.pretrained_model={server}/model.tar", trained.records("eval")[0]["acc"]
    assert trainer.run(recipe, start, "Global.max_steps=1").ok().records("eval")[0]["acc"] == score

    config = yaml.safe_load(recipe.read_bytes())
    config["Global"]["character_dict_path"] = str(SAMPLES / "missing.txt")
    recipe.write_text(yaml.safe_dump(config), encoding="utf-8")
    assert f"acc:{score}" in script("eval", "-c", recipe, "-o", start, cwd=folder).ok().output
    script("export_model", "-c", recipe, "-o", start, "Global.save_inference_dir=second", cwd=folder).ok()
    assert (folder / "second" / "inference.yml").read_bytes() == (folder / "first" / "inference.yml").read_bytes()
