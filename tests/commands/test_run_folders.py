"""Runs that were moved, copied or set aside, and paths that are not ASCII."""

import importlib.util
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from ppocr.training.config.reader import load_config
from ppocr.training.runtime import files
from tests.commands.support import read_yaml, script
from tests.harness import ROOT, SAMPLES, Trainer, load

ENTRIES = (SAMPLES / "rec" / "dict.txt").read_text(encoding="utf-8").splitlines()


@pytest.fixture(scope="module")
def twice_trained(tmp_path_factory):
    """`out` holds a run with the dictionary reversed, and under previous_runs/ the one before it."""
    with Trainer(tmp_path_factory.mktemp("twice")) as trainer:
        recipe = trainer.recipe(train=8, edit=lambda config: config["Global"].update(save_inference_dir=None))
        for entries in (ENTRIES, ENTRIES[::-1]):
            # With a byte-order mark, so that config.yml names the run's own clean copy.
            (trainer.scratch / "dict.txt").write_text("\n".join(entries), encoding="utf-8-sig")
            trainer.call(recipe, "Global.character_dict_path=dict.txt", "Global.save_model_dir=out").ok()
        return trainer.scratch / "out"


@pytest.fixture
def out(twice_trained, tmp_path):
    folder = shutil.copytree(twice_trained, tmp_path / "out")
    (folder / "inference").mkdir()
    (folder / "inference" / "inference.yml").write_text("the original's", encoding="utf-8")
    return Path("out")


def arguments(run, config=None):
    return "-c", (config or run) / "config.yml", "-o", f"Global.checkpoints={run / 'best_accuracy'}"


def exported_entries(run):
    return read_yaml(run / "inference" / "inference.yml")["PostProcess"]["character_dict"]


def test_a_run_that_was_set_aside_exports_beside_itself_with_its_own_dictionary(tool, out):
    (aside,) = (out / "previous_runs").iterdir()
    tool("export", *arguments(aside)).ok()
    assert exported_entries(aside) == ENTRIES
    assert read_yaml(out / "inference" / "inference.yml") == "the original's"


def test_a_copy_leaves_the_originals_results_alone_whichever_config_is_given(tool, out):
    copy = Path(shutil.copytree(out, "copy"))
    tool("export", *arguments(copy, config=out)).ok()
    tool("evaluate", *arguments(copy)).ok()
    assert exported_entries(copy) == ENTRIES[::-1] and (copy / "mistakes.html").is_file()
    assert read_yaml(out / "inference" / "inference.yml") == "the original's" and not (out / "mistakes.html").exists()


def test_a_moved_run_resumes_where_it_is(tool, out):
    moved = out.rename("moved")
    overrides = "Global.auto_resume=true", "Global.epoch_num=3"
    script("train", "-c", moved / "config.yml", "-o", *overrides, cwd=Path.cwd(), warm=True).ok()
    assert load(moved / "latest.states")["epoch"] == 3
    assert not out.exists() and read_yaml(moved / "config.yml")["Global"]["save_model_dir"] == "moved"


def test_the_paths_of_a_moved_config(tool, out):
    spec = importlib.util.spec_from_file_location("program", ROOT / "tools" / "program.py")
    program = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(program)
    path = out.rename("moved") / "config.yml"
    text = path.read_text(encoding="utf-8")
    for read in (load_config, program.load_config):
        section = read(path)["Global"]
        assert (section["save_model_dir"], Path(section["character_dict_path"]).parts[0]) == ("moved", "moved")
    # A folder that the user has typed into the file is meant.
    path.write_text(text.replace("save_model_dir: out", "save_model_dir: out2"), encoding="utf-8")
    assert load_config(path)["Global"]["save_model_dir"] == "out2"


def test_an_export_that_is_held_open_is_named_and_stays_whole(tool, out, monkeypatch):
    held = out / "inference" / "inference.pdiparams"
    held.write_text("the original's", encoding="utf-8")

    def replace(source, target, real=os.replace):
        if held in (source, target):
            raise PermissionError(13, "Access is denied", str(held))
        real(source, target)

    monkeypatch.setattr(files, "RENAME_ATTEMPTS", 2)
    if sys.platform != "win32":
        monkeypatch.setattr(os, "replace", replace)
    with open(held, "rb"):
        tool("export", *arguments(out)).refused(f"{held} is held open")
    assert [path.read_bytes() for path in held.parent.iterdir()] == [b"the original's"] * 2


def test_export_where_no_folder_has_an_ascii_name(tool, out, monkeypatch):
    home = Path("张伟 é").absolute()
    (home / "Temp").mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(home / "Temp"))
    run = out.rename(home / "模型")
    output = tool("export", *arguments(run)).ok().output
    assert exported_entries(run) == ENTRIES[::-1] and (run / "inference" / "inference.pdiparams").stat().st_size
    assert [path.name for path in Path().iterdir() if path.name != "cache"] == [home.name]
    assert sorted(path.name for path in home.iterdir()) == ["Temp", "模型"]
    assert ("Copy it to an ASCII path" in output) == (sys.platform == "win32")


def test_exports_during_training_where_no_folder_has_an_ascii_name(trainer):
    home = trainer.scratch / "张伟"
    home.mkdir()
    environment = dict.fromkeys(("TEMP", "TMP", "TMPDIR", "HOME", "USERPROFILE"), str(home))
    overrides = "Global.uniform_output_enabled=true", "Global.max_steps=1"
    result = trainer.run(trainer.recipe(), *overrides, out="张伟/模型", env=environment).ok()
    assert (result.folder / "best_accuracy" / "inference" / "inference.pdiparams").stat().st_size
    assert [path.name for path in trainer.scratch.iterdir() if not path.name.isascii()] == ["张伟"]
