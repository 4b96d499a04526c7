import contextlib
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from ppocr.training.causes import Cause
from ppocr.training.data.loading import pool
from ppocr.training.data.loading.label_reader import LabelReader
from ppocr.training.data.loading.loader import open_loader
from ppocr.training.errors import TrainingFailed
from ppocr.training.runtime import liveness
from tests.training.data.loading.failing import FailingReader, fail
from tests.training.data.loading.test_sampling import AUGMENT
from tests.training.data.sets import BOX, content_of, det_config, epoch_of, load, numbers, rec_config, sources_of

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, POSIX signals and /proc")


def with_workers(config, count=2):
    config["Train"]["loader"]["num_workers"] = count
    return contextlib.closing(open_loader(config, "Train"))


def worker_ids():
    return {process.pid for process in multiprocessing.active_children()}


@pytest.mark.parametrize("method", [pytest.param("fork", marks=linux_only), "spawn"])
@pytest.mark.parametrize("task", ["rec", "det"])
def test_workers_give_the_same_batches_and_stay_between_epochs(tmp_path, monkeypatch, method, task):
    monkeypatch.setenv("PPOCR_START_METHOD", method)
    if task == "rec":
        config = rec_config(tmp_path, numbers(30), augment=AUGMENT)
    else:
        config = det_config(tmp_path, [[BOX], [], [BOX]] * 2)
    expected = content_of(load(config, epoch=2))
    with with_workers(config) as source:
        abandoned = source.batches(1, range(len(expected)))
        next(abandoned)
        abandoned.close()
        workers = worker_ids()
        assert content_of(epoch_of(source, 2)) == expected
        assert len(workers) == 2 and worker_ids() == workers
    assert not worker_ids()


@linux_only
@pytest.mark.parametrize(
    ("name", "message"),
    [("SIGSTOP", "stalled for 2 s"), ("SIGINT", None), ("SIGTERM", None)],
)
def test_a_signal_to_a_worker_costs_no_batch(tmp_path, log, name, message):
    config = rec_config(tmp_path, numbers(40), augment=AUGMENT)
    config["Global"]["loader_timeout_seconds"] = 2 if name == "SIGSTOP" else 60
    expected = content_of(load(config))
    with with_workers(config) as source:
        batches = source.batches(1, range(10))
        first, victim = next(batches), min(worker_ids())
        os.kill(victim, getattr(signal, name))
        assert content_of([first, *batches]) == expected
        assert (victim in worker_ids()) == (message is None)
    assert f"(process {victim}) {message}" in log.text if message else not source.incidents


def test_a_killed_worker_costs_no_batch(tmp_path, log):
    config = rec_config(tmp_path, numbers(40), augment=AUGMENT)
    expected = content_of(load(config))
    with with_workers(config) as source:
        batches = source.batches(1, range(10))
        first, victim = next(batches), min(worker_ids())
        os.kill(victim, 9)
        assert content_of([first, *batches]) == expected
    assert f"(process {victim}) {'exited with code' if os.name == 'nt' else 'was ended by signal'} 9" in log.text


def crash_on(monkeypatch, rows, stall=False):
    def read(self, key, *rest, real=LabelReader.read):
        return fail(stall) if key in rows and multiprocessing.parent_process() else real(self, key, *rest)

    monkeypatch.setattr(LabelReader, "read", read)  # which a forked worker inherits
    monkeypatch.setattr(
        LabelReader, "__reduce__", lambda self: (FailingReader, (self.section, self.table, rows, stall))
    )


def test_a_sample_that_stalls_its_worker_costs_its_batch_only(tmp_path, monkeypatch, log):
    crash_on(monkeypatch, {2}, stall=True)
    monkeypatch.setattr(pool, "ATTEMPTS_PER_BATCH", 1)
    config = rec_config(tmp_path, numbers(12), batch_size=1)
    config["Global"]["loader_timeout_seconds"] = 3 if sys.platform == "linux" else 15  # spawning takes its time
    with with_workers(config) as source:
        assert len(sources_of(epoch_of(source))) == 11
    assert "skipping train.txt:3" in log.text and "stalled for" in log.text


def test_a_sample_that_kills_its_worker_costs_its_batch_only(tmp_path, monkeypatch, log):
    crash_on(monkeypatch, {5})
    with with_workers(rec_config(tmp_path, numbers(12), batch_size=1)) as source:
        batches = epoch_of(source)
    assert len(batches) == 12 and len(sources_of(batches)) == 11
    assert "skipping train.txt:6" in log.text and source.incidents[Cause.WORKER_REPLACED] == 2


def test_replacements_have_a_bound(tmp_path, monkeypatch):
    crash_on(monkeypatch, range(40))
    monkeypatch.setattr(pool, "REPLACEMENTS_PER_EPOCH", 2)
    with with_workers(rec_config(tmp_path, numbers(40), batch_size=1)) as source:  # noqa: SIM117
        with pytest.raises(TrainingFailed, match="exited with code 3.*3 workers lost.*num_workers=0"):
            epoch_of(source)


@linux_only
def test_open_files_stay_steady(tmp_path):
    with with_workers(rec_config(tmp_path, numbers(12))) as source:
        epoch_of(source)
        before = len(os.listdir("/proc/self/fd"))
        for epoch in range(2, 30):
            epoch_of(source, epoch)
        assert len(os.listdir("/proc/self/fd")) <= before


PARENT = """
import json, multiprocessing, os, sys
from ppocr.training.data.loading.loader import open_loader
source = open_loader(json.loads(sys.argv[1]), "Train")
list(source.batches(1, range(4)))
print(*(worker.pid for worker in multiprocessing.active_children()), flush=True)
if sys.argv[2] == "killed":
    os.kill(os.getpid(), 9)
"""


@pytest.mark.parametrize(
    ("method", "ending"),
    [pytest.param("fork", "killed", marks=linux_only), ("spawn", "killed"), ("", "without close")],
)
def test_workers_end_with_their_parent(tmp_path, method, ending):
    config = rec_config(tmp_path, numbers(16))
    config["Train"]["loader"]["num_workers"] = 2
    result = subprocess.run(
        [sys.executable, "-c", PARENT, json.dumps(config), ending],
        env={**os.environ, "PPOCR_START_METHOD": method},
        cwd=Path(__file__).parents[4],
        stdout=subprocess.PIPE,  # the workers hold it too, so this waits for them
        timeout=120,
    )
    workers = result.stdout.split()
    deadline = time.monotonic() + 30
    while any(liveness.start_of(int(worker)) for worker in workers) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert len(workers) == 2 and not any(liveness.start_of(int(worker)) for worker in workers)
