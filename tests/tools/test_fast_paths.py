"""The fast paths in a checkout, through the copy that tools/vendor.py puts inside the trainer."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness import largest_difference
from tests.tools.checkouts import KINDS, UPSTREAM, vendored

SHORTCUTS = {
    "MobileNetV3": ["SEModule"],
    "MobileNetV1Enhance": ["SEModule"],
    "PPLCNetV3": ["ConvBNLayer", "LearnableAffineBlock", "LearnableRepLayer", "SELayer", "SEModule"],
    "PPLCNetV4": ["Conv2D_BN", "DilatedReparamBlock", "RepDWConv", "SELayer", "SEModule"],
}
WATCH_KERNELS = """
from ppocr.training.modeling.cpu import bridge
bridge._Memory.__init__ = lambda self, x, init=bridge._Memory.__init__: (open("used", "w").close(), init(self, x))[1]
"""


@pytest.mark.parametrize("kind", KINDS)
def test_they_change_nothing_but_rounding_and_the_switch_turns_them_off(kind, trainer, tmp_path):
    root = vendored(kind, tmp_path / "checkout")
    if kind == "stand-in":  # like PaddleOCR's, its models then have Paddle's own layers
        shutil.rmtree(root / "ppocr" / "modeling" / "hosted")
        (root / "ppocr" / "modeling" / "cpu" / "__init__.py").write_text("accelerate = id\n", encoding="utf-8")

    def edit(config):
        config["Optimizer"] = {"name": "Momentum", "momentum": 0.9, "lr": {"learning_rate": 1e-4}}

    recipe = trainer.recipe(train=8, val=2, edit=edit)
    options = {"root": root, "hook": WATCH_KERNELS, "warm": kind == "stand-in"}
    plain = trainer.run(recipe, "Global.fast_paths=false", out="plain", **options).ok()
    assert not (tmp_path / "used").exists()
    fast = trainer.run(recipe, **options).ok()
    assert (tmp_path / "used").exists()
    assert largest_difference(fast.weights(), plain.weights()) < 1e-4


@pytest.mark.skipif(not UPSTREAM, reason="PPOCR_UPSTREAM names no checkout")
def test_paddleocrs_blocks_are_known_and_give_the_same_outputs_and_gradients(tmp_path):
    root = vendored("upstream", tmp_path)
    has_v4 = (root / "ppocr" / "modeling" / "backbones" / "rec_lcnetv4.py").is_file()
    names = [name for name in SHORTCUTS if has_v4 or name != "PPLCNetV4"]
    script = Path(__file__).with_name("compare_fast_paths.py")
    paths = os.pathsep.join([str(root), os.environ.get("PYTHONPATH", "")])
    output = subprocess.check_output(
        [sys.executable, script, *names], env={**os.environ, "PYTHONPATH": paths}, text=True
    )
    found = [json.loads(line.partition(" ")[2]) for line in output.splitlines() if line.startswith("compared")]
    expected = {"DBLoss": ["BalanceLoss", "DiceLoss"], **{name: SHORTCUTS[name] for name in names}}
    assert {each["name"]: each["shortcuts"] for each in found} == expected
    assert all(error < 1e-3 for each in found for error in each["errors"]), found
