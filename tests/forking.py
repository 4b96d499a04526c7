"""Runs a script in a process that is forked from a server with Paddle loaded, which saves two seconds a run."""

import multiprocessing
import os
import runpy
import subprocess
import sys
from pathlib import Path
from unittest import mock

IS_POSSIBLE = sys.platform == "linux"


class ForkedScript:
    """The part of `subprocess.Popen` that the tests use. `command` is a script and its arguments.

    It runs with this clone's `ppocr` loaded and without the watchdog, unless it `is_whole`: see tests/warm.py.
    """

    def __init__(self, command, cwd, env, stdout, stderr, is_whole=False):
        from multiprocessing import forkserver

        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["tests.preloaded"])
        with mock.patch.dict(os.environ, PYTHONPATH=str(Path(__file__).parents[1])):
            forkserver.ensure_running()
        self._process = context.Process(target=_run, args=(command, cwd, env, stdout, stderr, is_whole))
        self._process.start()
        self.pid = self._process.pid

    def kill(self):
        self._process.kill()

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self._process.name, timeout)
        return self.poll()


def _run(command, cwd, env, stdout, stderr, is_whole):
    assert "tests.preloaded" in sys.modules, "the server could not import it"
    os.setsid()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for descriptor, path in ((1, stdout), (2, stderr)):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    if is_whole:
        from tests import warm

        return warm.interpret(command)
    os.environ["PPOCR_NO_WATCHDOG"] = "1"
    sys.argv = command
    runpy.run_path(command[0], run_name="__main__")
