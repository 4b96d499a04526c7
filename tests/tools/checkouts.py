"""Checkouts with the trainer vendored into them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness import ROOT

UPSTREAM = os.environ.get("PPOCR_UPSTREAM")
KINDS = [
    "stand-in",
    pytest.param("upstream", marks=pytest.mark.skipif(not UPSTREAM, reason="PPOCR_UPSTREAM names no checkout")),
]


def vendored(kind, root):
    """A copy of PPOCR_UPSTREAM, or a stand-in for it that is made of this project's components and commands."""
    for name in ("ppocr", "tools"):
        ignored = shutil.ignore_patterns("vendor.py", *["training"] * (kind == "stand-in"))
        shutil.copytree(Path(ROOT if kind == "stand-in" else UPSTREAM, name), root / name, ignore=ignored)
    for name in ("train.py", "program.py") if kind == "stand-in" else ():
        (root / "tools" / name).write_text("", encoding="utf-8")
    subprocess.run([sys.executable, ROOT / "tools" / "vendor.py", root], check=True, capture_output=True)
    return root
