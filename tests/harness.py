"""Runs the real tools/train.py on the sample data."""

import contextlib
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml

from ppocr.training.runtime import files
from tests import forking

ROOT = Path(__file__).resolve().parents[1]
SAMPLES = ROOT / "train_data_sample"
FAULTS = ROOT / "tests" / "faults.py"
TIMEOUT = 300
# For a copy of ppocr/ that stands in for a PaddleOCR checkout.
ONLY_THE_COMPONENTS = shutil.ignore_patterns("training", "commands", "inference", "pipeline", "api.py", "__pycache__")

# Runs `hook` in the training process, and then the real script.
HOOKED = """\
import os, sys
sys.path.insert(0, {root!r})
if __name__ == "__main__":
    if "PPOCR_WATCHED" in os.environ or "PPOCR_NO_WATCHDOG" in os.environ:
        import zlib  # before Paddle 2.6, which exports its own
        exec(open({faults!r}, encoding="utf-8").read())
        exec({hook!r})
    from ppocr.training.cli import train
    train()
"""


def load(path):
    with open(path, "rb") as file:
        return pickle.load(file)


def weights_in(path):
    return {key: value for key, value in load(path).items() if isinstance(value, np.ndarray)}


def largest_difference(first, second):
    assert first.keys() == second.keys()
    return max(float(np.abs(first[key] - second[key]).max()) for key in first)


def wait_for(condition, what):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)


def made_once(tmp_path_factory, name, make):
    """What `make(folder)` returns, for all workers. PPOCR_TEST_MODELS names a folder that keeps it between runs."""
    base = tmp_path_factory.getbasetemp()
    shared = os.environ.get("PPOCR_TEST_MODELS") or (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base)
    record = Path(shared, f"{name}.pickle")
    with open(record.with_suffix(".lock"), "wb") as lock:
        if os.name == "posix":  # elsewhere two workers may both make it
            import fcntl

            fcntl.lockf(lock, fcntl.LOCK_EX)
        if not record.exists():
            made = make(Path(tempfile.mkdtemp(dir=shared)))
            with files.atomic(record) as file:
                pickle.dump(made, file)
    return load(record)


@dataclass
class Result:
    code: int
    output: str
    folder: Path

    def ok(self):
        assert self.code == 0, self.output
        return self

    def refused(self, *phrases, code=2):
        """Ended with that code, with one closing message that holds the phrases, and with no traceback."""
        assert self.code == code, self.output
        assert "Traceback" not in self.output, self.output
        for phrase in phrases:
            assert phrase in self.output.rpartition("ERROR")[2], self.output
        return self

    def weights(self, name="latest"):
        return weights_in(self.folder / f"{name}.pdparams")

    def states(self, name="latest"):
        return load(self.folder / f"{name}.states")

    def records(self, phase):
        lines = (self.folder / "metrics.jsonl").read_text(encoding="utf-8").splitlines()
        return [record for record in map(json.loads, lines) if record["phase"] == phase]


@dataclass
class Running:
    process: subprocess.Popen
    log: Path
    folder: Path

    @property
    def output(self):
        return self.log.read_text(encoding="utf-8", errors="replace")

    def wait_for(self, text):
        wait_for(lambda: text in self.output or self.process.poll() is not None, repr(text))
        assert text in self.output, self.output

    def finish(self):
        return Result(self.process.wait(TIMEOUT), self.output, self.folder)


class Trainer(contextlib.AbstractContextManager):
    def __init__(self, scratch):
        self.scratch = scratch
        self.started = []

    def recipe(self, kind="rec", train=32, val=8, batch=8, edit=None):
        """A sample recipe on the first lines of its data: by default 2 epochs of 4 updates. `edit` changes the dict."""
        config = yaml.safe_load((ROOT / "configs" / "sample" / f"{kind}.yml").read_text(encoding="utf-8"))
        folder = self.scratch / f"recipe{len(list(self.scratch.glob('recipe*')))}"
        folder.mkdir()
        for mode, name, count in (("Train", "train.txt", train), ("Eval", "val.txt", val)):
            dataset = config[mode]["dataset"]
            lines = (ROOT / dataset["label_file_list"][0]).read_text(encoding="utf-8").splitlines(keepends=True)
            (folder / name).write_text("".join(lines[:count]), encoding="utf-8")
            dataset.update(data_dir=str(ROOT / dataset["data_dir"]), label_file_list=[str(folder / name)])
            config[mode]["loader"]["num_workers"] = 0
        config["Train"]["loader"]["batch_size_per_card"] = batch
        config["Global"].update(epoch_num=2, print_batch_step=1, eval_batch_step=[0, 1000])
        if config["Global"].get("character_dict_path"):
            config["Global"]["character_dict_path"] = str(ROOT / config["Global"]["character_dict_path"])
        if edit:
            edit(config)
        (folder / "config.yml").write_text(yaml.safe_dump(config), encoding="utf-8")
        return folder / "config.yml"

    def start(
        self,
        config,
        *overrides,
        out="out",
        hook="",
        env=None,
        root=ROOT,
        script=None,
        launcher=(),
        args=(),
        forked=False,
        warm=False,
        **popen,
    ):
        """`hook` is Python that injects a fault, with the names of tests/faults.py at hand.

        `root` is the clone or the vendored checkout whose trainer runs. A `warm` run has the watchdog, and on Linux
        none of its processes imports Paddle again.
        """
        number, folder = len(self.started), self.scratch / out
        script = script or root / "tools" / "train.py"
        if hook:
            script = self.scratch / f"hooked{number}.py"
            script.write_text(
                HOOKED.format(root=str(root), faults=str(FAULTS), hook=textwrap.dedent(hook)), encoding="utf-8"
            )
        command = [
            str(word) for word in (script, "-c", config, *args, "-o", f"Global.save_model_dir={folder}", *overrides)
        ]
        environment = {**os.environ, "PADDLE_OCR_BASE_DIR": str(self.scratch / "cache"), **(env or {})}
        log = self.scratch / f"console{number}.txt"
        with open(log, "wb") as console:
            if forking.IS_POSSIBLE and (forked or warm):
                cwd = popen.pop("cwd", self.scratch)
                assert not popen
                process = forking.ForkedScript([*launcher, *command], cwd, environment, log, log, is_whole=warm)
            else:
                process = subprocess.Popen(
                    [sys.executable, *launcher, *command],
                    **{"cwd": self.scratch, "stdout": console, "stderr": console, **popen},
                    stdin=subprocess.DEVNULL,
                    env=environment,
                    start_new_session=True,
                )
        self.started.append(process)
        return Running(process, log, folder)

    def run(self, config, *overrides, **options):
        return self.start(config, *overrides, **options).finish()

    def fork(self, config, *overrides, out="out", hook="", args=()):
        """As `run`, but without the watchdog and, on Linux, without importing Paddle again. For most hooks."""
        unwatched = {"PPOCR_NO_WATCHDOG": "1"}
        return self.run(config, *overrides, out=out, hook=hook, args=args, env=unwatched, forked=True)

    def call(self, config, *overrides, out="out"):
        """As `run`, but in this process, which saves importing Paddle. For runs that need no hook and no signal."""
        from tests import in_process

        before = os.getcwd()
        os.chdir(self.scratch)
        try:
            return in_process.train(config, *overrides, folder=self.scratch / out)
        finally:
            os.chdir(before)

    def __exit__(self, *_):
        for process in self.started:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL) if os.name == "posix" else process.kill()
                process.wait()
