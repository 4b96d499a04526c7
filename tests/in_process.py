"""Runs train and check_data inside the test's process, which saves importing Paddle for each of many small cases."""

import contextlib
import io
import logging
import os
import re
import shlex
from unittest import mock

import paddle

from ppocr.training import cli
from ppocr.training.check_data.command import check_data
from ppocr.training.config.reader import ArgsParser
from ppocr.training.config.validation import read_command_line
from ppocr.training.run import open_run
from tests.harness import Result


def _train():
    args, draft, _ = read_command_line(ArgsParser())
    with open_run(draft, args.opt) as run:
        run.train()


def _run(command, config, overrides, folder=None):
    folder = folder or config.with_name("out")
    console = io.StringIO()
    logger = logging.getLogger("ppocr")
    with contextlib.ExitStack() as stack:
        stack.callback(logger.setLevel, logger.level)
        for context in (
            mock.patch("sys.argv", ["", "-c", str(config), "-o", f"Global.save_model_dir={folder}", *overrides]),
            mock.patch.dict(os.environ, PADDLE_OCR_BASE_DIR=str(folder.with_name("cache"))),
            mock.patch.multiple(logger, handlers=[], propagate=False),
            paddle.utils.unique_name.guard(),
            contextlib.redirect_stdout(console),
            contextlib.redirect_stderr(console),
        ):
            stack.enter_context(context)
        code = cli.explained(command)
    return Result(code, console.getvalue(), folder)


def train(config, *overrides, folder=None):
    return _run(_train, config, overrides, folder)


def check(config, *overrides):
    return _run(check_data, config, overrides)


def closing_message(result):
    return result.output.rpartition("ERROR: ")[2].strip()


def refused_by_both(config, *phrases, overrides=()):
    """Returns the message, which must be the same for the two commands."""
    checked = check(config, *overrides).refused(*phrases)
    message = closing_message(train(config, *overrides).refused(*phrases))
    # Only training writes the full list to a file.
    assert closing_message(checked).endswith(re.sub(r" See \S+ for the full list\.", "", message))
    return message


def pasted(text):
    """The overrides that end the first line to offer any, as a shell would hand them over."""
    return shlex.split(re.search(r" -o (.*)", text)[1])
