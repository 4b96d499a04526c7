"""Runs the real tools/check_data.py, and reads its page back as a browser would."""

import base64
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import Path

import cv2
import numpy as np

from ppocr.training.causes import Cause
from tests import forking
from tests.harness import ROOT, TIMEOUT

SCRIPT = (ROOT / "tools" / "check_data.py",)


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(source)
        self.close()

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    @property
    def pictures(self):
        contents = (base64.b64decode(each["src"].partition(",")[2]) for tag, each in self.elements if tag == "img")
        return [cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR) for content in contents]


@dataclass
class Checked:
    code: int
    stdout: str
    stderr: str

    @property
    def data(self):
        return json.loads(self.stdout)

    @property
    def page(self):
        return Page(Path(self.data["page"]).read_text(encoding="utf-8"))

    def places(self, mode):
        problems = self.data["sections"][mode]["problems"]
        return {Cause(problem["cause"]): [place["source"] for place in problem["places"]] for problem in problems}


def check(scratch, config, *overrides, args=("--json",), command=SCRIPT, cwd=None, env=None):
    """A command that is not a script gets a new interpreter."""
    words = [*command, "-c", config, *args, "-o", f"Global.save_model_dir={scratch / 'out'}", *overrides]
    words = [str(word) for word in words]
    environment = {**os.environ, "PADDLE_OCR_BASE_DIR": str(scratch / "cache"), **(env or {})}
    streams = [scratch / "stdout.txt", scratch / "stderr.txt"]
    with open(streams[0], "wb") as stdout, open(streams[1], "wb") as stderr:
        if forking.IS_POSSIBLE and len(command) == 1:
            code = forking.ForkedScript(words, cwd or scratch, environment, *streams).wait(TIMEOUT)
        else:
            options = {"cwd": cwd or scratch, "env": environment, "stdout": stdout, "stderr": stderr}
            code = subprocess.call([sys.executable, *words], timeout=TIMEOUT, **options)
    checked = Checked(code, *(path.read_text(encoding="utf-8", errors="replace") for path in streams))
    assert "Traceback" not in checked.stderr, checked.stderr
    return checked


def rows_of(config, name):
    lines = config.with_name(name).read_text(encoding="utf-8").splitlines()
    return [tuple(line.split("\t")) for line in lines]


def write_rows(config, name, rows):
    config.with_name(name).write_text("".join(f"{image}\t{label}\n" for image, label in rows), encoding="utf-8")


def write_image(path, pixels):
    path.write_bytes(cv2.imencode(path.suffix, pixels)[1].tobytes())
    return path


def noise(seed, height=32, width=80):
    return np.random.RandomState(seed).randint(0, 255, (height, width, 3), np.uint8)
