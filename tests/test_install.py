"""The package as pip installs it."""

import os
import shutil
import subprocess
import sys

import pytest

from ppocr.training.config.reader import find_config
from tests.harness import ROOT, SAMPLES


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    source, site = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("site")
    for name in ("ppocr", "configs", "tools", "train_data_sample"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.py", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    stale = source / "build" / "lib" / "ppocr" / "of_an_earlier_version.py"
    stale.parent.mkdir(parents=True)
    stale.touch()
    install = ["install", "--no-deps", "--no-index", "--no-build-isolation", "--no-compile", "--target", site, source]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True, capture_output=True)
    assert files_in(site / "ppocr" / "configs") == files_in(source / "configs")
    assert files_in(site / "ppocr") >= files_in(source / "ppocr")
    assert not (site / "ppocr" / stale.name).exists()
    return site


def installed(site, name):
    return site / "bin" / (name + ".exe" * (os.name == "nt"))


def test_recipes_are_listed_and_a_copy_of_a_sample_finds_its_data(site, trainer):
    def run(name, *args):
        options = {"cwd": trainer.scratch, "env": {**os.environ, "PYTHONPATH": str(site)}, "capture_output": True}
        return subprocess.run([installed(site, name), *args], text=True, **options)

    listed = dict(line.split() for line in run("ppocr-recipes").stdout.splitlines())
    assert len(listed) == sum(path.suffix in (".yml", ".yaml") for path in files_in(ROOT / "configs"))
    assert all(find_config(name) == ROOT / path for name, path in listed.items()) and "PP-OCRv6_small_rec" in listed
    assert run("ppocr-recipes", "sample/rec", "mine.yml").returncode == 0
    assert "mine.yml was not written" in run("ppocr-recipes", "sample/det", "mine.yml").stderr
    (version,) = {run(name, "--version").stdout.strip() for name in ("ppocr-train", "ppocr-eval", "ppocr-finetune")}
    assert (site / f"ppocr_trainer-{version}.dist-info").is_dir()
    script, env = installed(site, "ppocr-train"), {"PYTHONPATH": str(site)}
    result = trainer.run("mine.yml", "Global.max_steps=1", script=script, env=env).ok()
    assert str(site) in (result.folder / "config.yml").read_text(encoding="utf-8")


def test_the_installed_command_trains_a_shipped_recipe_outside_the_clone(site, trainer):
    assert {path.name.partition("-")[0] for path in site.iterdir()} == {"bin", "ppocr", "ppocr_trainer"}

    data = SAMPLES / "rec"
    overrides = ["Global.use_gpu=false", "Global.character_dict_path=auto", "Global.max_steps=1"]
    for mode in ("Train", "Eval"):
        overrides += [f"{mode}.dataset.data_dir={data}", f"{mode}.dataset.label_file_list={data / 'val.txt'}"]
        overrides += [
            f"{mode}.dataset.ratio_list=[0.1]",
            f"{mode}.loader.batch_size_per_card=4",
            f"{mode}.loader.num_workers=1",
        ]
    result = trainer.run(
        "configs/rec/ch_ppocr_v2.0/rec_chinese_lite_train_v2.0.yml",
        *overrides,
        script=installed(site, "ppocr-train"),
        env={"PYTHONPATH": str(site), "PPOCR_START_METHOD": "spawn"},
    )
    assert result.ok().states("best_accuracy")["global_step"] == 1
