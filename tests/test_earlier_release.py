"""What users wrote and stored with the first release still works. That release is taken from git's history."""

import io
import os
import shutil
import signal
import subprocess
import sys
import zipfile

import pytest

from tests.commands.support import script
from tests.harness import ONLY_THE_COMPONENTS, ROOT, largest_difference, load

pytestmark = pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs the project's history")

RELEASE = "0a936b2"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    command = ["git", "archive", "--format=zip", RELEASE, "ppocr", "tools"]
    zipfile.ZipFile(io.BytesIO(subprocess.check_output(command, cwd=ROOT))).extractall(folder)
    return folder


@pytest.fixture
def checkout(tmp_path):
    """Stands in for PaddleOCR, with today's components."""
    root = tmp_path / "checkout"
    shutil.copytree(ROOT / "ppocr", root / "ppocr", ignore=ONLY_THE_COMPONENTS)
    (root / "tools").mkdir()
    for name in ("train.py", "program.py"):
        (root / "tools" / name).write_text(f"# PaddleOCR's {name}\n", encoding="utf-8")
    return root


def vendor(project, checkout, *flags):
    subprocess.run([sys.executable, project / "tools" / "vendor.py", checkout, *flags], check=True, capture_output=True)


def tree(root):
    paths = (path for path in root.rglob("*") if "__pycache__" not in path.parts)
    return {path.relative_to(root): path.is_file() and path.read_bytes() for path in paths}


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
def test_a_run_that_it_stopped_mid_epoch_resumes_bit_for_bit_after_an_upgrade(trainer, release, checkout):
    def edit(config):
        config["Train"]["dataset"]["transforms"].insert(1, {"RecAug": None})
        config["Global"].update(use_ema=True, ema_decay=0.9, eval_batch_step=[0, 3])
        config["Global"].update(use_amp=True, scale_loss=64, use_dynamic_loss_scaling=True)
        config["Optimizer"]["clip_norm"] = 5  # keeps Paddle's own step, since the merged one rounds differently

    # A skipped update, a learnt memory plan and an evaluation that is still due are all part of what is stored.
    faults = "at_pass(1, lambda: throw(MemoryError())); at_pass(2, lambda: float('nan'))"
    recipe = trainer.recipe(edit=edit)
    vendor(release, checkout)
    expected = trainer.run(recipe, root=checkout, hook=faults, out="uninterrupted", warm=True).ok()
    stopped = trainer.run(recipe, root=checkout, hook=f"{faults}; at_pass(4, lambda: kill_self('SIGTERM'))", warm=True)
    stopped.refused("after step 3", code=128 + signal.SIGTERM)
    assert stopped.states()["trainer"]["format"] == 1

    vendor(ROOT, checkout)
    resumed = trainer.run(recipe, "Global.auto_resume=true", root=checkout, warm=True).ok()
    assert "step 3, 3 of 4 updates into epoch 1" in resumed.output and "recomputation at level 1" in resumed.output
    assert "updates with a non-finite loss or gradient: 1" in resumed.output
    assert [record["step"] for record in resumed.records("eval")] == [3, 6, 8]
    for name in ("latest", "best_accuracy"):
        assert largest_difference(resumed.weights(name), expected.weights(name)) == 0
    assert (resumed.folder / "latest.pdopt").read_bytes() == (expected.folder / "latest.pdopt").read_bytes()


def test_a_run_folder_that_it_wrote_can_be_moved(trainer, release, monkeypatch):
    monkeypatch.setenv("PADDLE_OCR_BASE_DIR", str(trainer.scratch / "cache"))
    recipe = trainer.recipe(train=8)
    written = trainer.run(recipe, "Global.character_dict_path=auto", root=release, warm=True).ok()
    written.folder.rename(trainer.scratch / "moved")
    shutil.rmtree(trainer.scratch / "cache")
    overrides = "Global.auto_resume=true", "Global.epoch_num=3"
    script("train", "-c", "moved/config.yml", "-o", *overrides, cwd=trainer.scratch, warm=True).ok()
    assert load(trainer.scratch / "moved" / "latest.states")["epoch"] == 3 and not (trainer.scratch / "out").exists()


def test_an_upgrade_leaves_none_of_its_modules_and_can_be_undone(release, checkout):
    package, before = checkout / "ppocr" / "training", tree(checkout)
    vendor(release, checkout)
    subprocess.run([sys.executable, "-m", "compileall", "-q", package], check=True)  # as using it would
    assert (package / "checkpoints" / "__pycache__").is_dir()

    vendor(ROOT, checkout)
    trainer = {path: content for path, content in tree(package).items() if path.parts[0] != "modeling"}
    assert trainer == tree(ROOT / "ppocr" / "training")
    assert tree(package / "modeling").items() < tree(ROOT / "ppocr" / "modeling").items()
    assert (package / "modeling" / "hosted" / "blocks.py").is_file()
    assert all((cache.parents[1] / f"{cache.name.split('.')[0]}.py").is_file() for cache in package.rglob("*.pyc"))

    vendor(ROOT, checkout, "--undo")
    assert tree(checkout) == before and not package.exists()
