"""Keeps workers busy a few batches ahead of training, and replaces those that die or stall."""

from __future__ import annotations

import concurrent.futures
import itertools
import logging
import math
from collections import deque
from dataclasses import dataclass
from typing import Any, Callable, Generator, Iterable

import cv2

from ...causes import Cause
from ...errors import TrainingFailed, describe
from .readers import Loaded, SampleReader
from .sampling import Task
from .worker import Worker, WorkerLost

logger = logging.getLogger("ppocr")

EXTRA_BATCHES_AHEAD = 2
ATTEMPTS_PER_BATCH = 2
REPLACEMENTS_PER_EPOCH = 8
WAIT_SLICE_SECONDS = 0.5


@dataclass
class _Job:
    task: Task
    slot: int
    future: concurrent.futures.Future[Any]


class Pool:
    """Workers start when they are first needed, and stay until `close`."""

    def __init__(self, reader: SampleReader, size: int, work: Callable[[Task], Loaded] | None = None) -> None:
        """`work` is done with each task, if the reader is not simply to load it."""
        self._reader = reader
        self._work = work or reader
        self._size = size
        self._timeout = reader.section.options.loading.loader_timeout_seconds
        self._workers: dict[int, Worker] = {}
        self._replacements = 0

    def map(self, tasks: Iterable[Task]) -> Generator[Loaded, None, None]:
        if not self._size:
            yield from map(self._load_here, tasks)
            return
        self._replacements = 0
        waiting = zip(tasks, itertools.cycle(range(self._size)))
        jobs: deque[_Job] = deque()
        try:
            while True:
                for task, slot in itertools.islice(waiting, self._size + EXTRA_BATCHES_AHEAD - len(jobs)):
                    jobs.append(_Job(task, slot, self._worker(slot).submit(task)))
                if not jobs:
                    return
                yield self._take(jobs)
        finally:
            for job in jobs:
                job.future.cancel()

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].stop()

    def _load_here(self, task: Task) -> Loaded:
        """On one thread, as in a worker: OpenCV rounds differently when it shares an image between threads."""
        threads = cv2.getNumThreads()
        cv2.setNumThreads(0)
        try:
            return self._work(task)
        finally:
            cv2.setNumThreads(threads)

    def _worker(self, slot: int) -> Worker:
        if slot not in self._workers:
            try:
                self._workers[slot] = Worker(self._work)
            except OSError as error:
                raise TrainingFailed(f"A loader worker cannot start. {describe(error)}. {self._remedy}") from error
        return self._workers[slot]

    @property
    def _remedy(self) -> str:
        return f"-o {self._reader.section.mode}.loader.num_workers=0 loads in the main process, with less memory."

    def _take(self, jobs: deque[_Job]) -> Loaded:
        job = jobs[0]
        replaced_before = self._replacements
        for attempt in range(1, ATTEMPTS_PER_BATCH + 1):
            outcome = self._wait(job)
            if not isinstance(outcome, str):
                jobs.popleft()
                break
            if attempt == ATTEMPTS_PER_BATCH:
                jobs.popleft()
            self._replace(job, outcome, jobs)
        if isinstance(outcome, Exception):
            raise outcome
        if isinstance(outcome, str):
            detail = f"each worker that loaded its batch {outcome}"
            outcome = Loaded(failures=[(Cause.FAILED, self._reader.source(key), detail) for key in job.task.keys])
        if self._replacements > replaced_before:
            outcome.notes[Cause.WORKER_REPLACED] = self._replacements - replaced_before
        return outcome

    def _wait(self, job: _Job) -> Loaded | Exception | str:
        """The worker's answer, or what became of the worker."""
        # Slices are counted, not the clock, so that a suspended run does not wake up to find its workers late.
        for _ in range(math.ceil(self._timeout / WAIT_SLICE_SECONDS)) if self._timeout else itertools.count():
            try:
                return job.future.result(WAIT_SLICE_SECONDS)
            except concurrent.futures.TimeoutError:
                if not self._workers[job.slot].process.is_alive():  # another process may hold its socket open
                    return self._workers[job.slot].fate()
            except WorkerLost:
                return self._workers[job.slot].fate()
        return f"stalled for {self._timeout:g} s (Global.loader_timeout_seconds)"

    def _replace(self, failed: _Job, fate: str, jobs: deque[_Job]) -> None:
        worker = self._workers.pop(failed.slot)
        worker.stop()
        sources = ", ".join(map(self._reader.source, failed.task.keys[:4])) + (", ..." * (len(failed.task.keys) > 4))
        event = f"Loader worker {failed.slot} (process {worker.process.pid}) {fate}; its batch held {sources}."
        self._replacements += 1
        if self._replacements > REPLACEMENTS_PER_EPOCH:
            raise TrainingFailed(f"{event} That is {self._replacements} workers lost in one epoch. {self._remedy}")
        logger.warning("%s Starting another.", event)
        for job in jobs:
            if job.slot == failed.slot:
                job.future = self._worker(job.slot).submit(job.task)
