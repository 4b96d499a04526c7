"""The package as pip installs it."""

import os
import shutil
import subprocess
import sys

from tests.harness import ROOT, SAMPLES


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


def test_the_installed_command_trains_a_shipped_recipe_outside_the_clone(trainer):
    source, site = trainer.scratch / "source", trainer.scratch / "site"
    for name in ("ppocr", "configs", "tools", "train_data_sample"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.py", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    install = ["install", "--no-deps", "--no-index", "--no-build-isolation", "--no-compile", "--target", site, source]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True, capture_output=True)
    assert {path.name.partition("-")[0] for path in site.iterdir()} == {"bin", "ppocr", "ppocr_trainer"}
    assert files_in(site / "ppocr" / "configs") == files_in(source / "configs")
    assert files_in(site / "ppocr") >= files_in(source / "ppocr")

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
        script=site / "bin" / ("ppocr-train" + ".exe" * (os.name == "nt")),
        env={"PYTHONPATH": str(site), "PPOCR_START_METHOD": "spawn"},
    )
    assert result.ok().states("best_accuracy")["global_step"] == 1
