"""Starts Python in a process that has Paddle loaded already, and so does every Python that this one starts.

Each is a real process, with its own signals, pipes and exit code, and imports `ppocr` anew. What it cannot show is what
happens while Paddle is imported, and while the interpreter shuts down.
"""

import inspect
import logging
import multiprocessing.util
import os
import runpy
import signal
import subprocess
import sys
import traceback
from types import SimpleNamespace

_EXECUTE = subprocess.Popen._execute_child
# Paddle imports the debugger, for which the watchdog would stand aside.
_FORGOTTEN = ("ppocr", "tools", "bdb")


def interpret(arguments):
    """Does what `python ARGUMENTS` does."""
    subprocess.Popen._execute_child = _execute_child
    for name in [name for name in sys.modules if name.partition(".")[0] in _FORGOTTEN]:
        del sys.modules[name]
    logging.getLogger("ppocr").handlers.clear()
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.stdout = sys.__stdout__ = open(1, "w", 1, "utf-8", closefd=False)  # noqa: SIM115
    sys.stderr = sys.__stderr__ = open(2, "w", 1, "utf-8", "backslashreplace", closefd=False)  # noqa: SIM115

    first, *rest = map(os.fspath, arguments[arguments[0] == "-u" :])
    if first == "-m":
        sys.argv = rest
        runpy.run_module(rest[0], run_name="__main__", alter_sys=True)
    elif first == "-c":
        sys.argv = [first, *rest[1:]]
        exec(rest[0], {"__name__": "__main__"})
    else:
        sys.argv = [first, *rest]
        sys.path.insert(0, os.path.dirname(first))
        runpy.run_path(first, run_name="__main__")


def _execute_child(process, *arguments):
    call = SimpleNamespace(**inspect.signature(_EXECUTE).bind(process, *arguments).arguments)
    if call.args[0] != sys.executable:
        return _EXECUTE(process, *arguments)
    _flush()
    process.pid = os.fork()
    if process.pid == 0:
        code = 1
        try:
            code = _run_child(call)
        finally:
            os._exit(code)  # or it would go on with its parent's work
    process._child_created = True
    process._close_pipe_fds(call.p2cread, call.p2cwrite, call.c2pread, call.c2pwrite, call.errread, call.errwrite)


def _run_child(call):
    for target, source in enumerate((call.p2cread, call.c2pwrite, call.errwrite)):
        if source != -1:
            os.dup2(source, target)
    if call.preexec_fn:
        call.preexec_fn()
    if call.start_new_session:
        os.setsid()
    os.chdir(call.cwd or ".")
    environment = dict(call.env or os.environ)
    os.environ.clear()
    os.environ.update(environment)
    try:
        interpret(call.args[1:])
        return 0
    except SystemExit as ending:
        return ending.code if isinstance(ending.code, int) else int(bool(ending.code))
    except BaseException:
        traceback.print_exc()
        return 1
    finally:
        multiprocessing.util._exit_function()  # ends the loader's workers
        _flush()


def _flush():
    sys.stdout.flush()
    sys.stderr.flush()
