"""The commands that follow training. Imports are late, since `command` has to prepare for Paddle first."""

from __future__ import annotations

import argparse
import os
from functools import partial

from ppocr.training.cli import command
from ppocr.training.config import Config
from ppocr.training.config.reader import ArgsParser
from ppocr.training.config.validation import read_command_line
from ppocr.training.options import Options
from ppocr.training.runtime import process_settings

MODEL_SECTIONS = ("Global", "Architecture", "PostProcess")
_IMAGES = "in Global.infer_img, a file or a folder"


@command
def evaluate() -> None:
    parser = ArgsParser(description="Score a trained model on the config's Eval section, and show its mistakes.")
    parser.add_argument("--mistakes", metavar="PAGE", help="the page to write (default: SAVE_MODEL_DIR/mistakes.html)")
    args, config, options = _read(parser, "Metric", "Eval")
    _select_device(options)
    from .evaluate import run

    run(config, options, args.mistakes)


@command
def export() -> None:
    parser = ArgsParser(description="Write a trained model as an inference model, and check it.")
    parser.add_argument("--onnx", action="store_true", help="also write inference.onnx")
    args, config, options = _read(parser)
    os.environ.setdefault("GLOG_minloglevel", "2")  # Paddle 3.3 warns of its own code in every export
    from .export import run

    run(config, options, args.onnx)


def _infer(task: str, description: str) -> None:
    _, config, options = _read(ArgsParser(description=description))
    _select_device(options)
    from .infer import run

    run(config, options, task)


infer_rec = command(partial(_infer, "rec", f"Read the text lines {_IMAGES}."))
infer_det = command(partial(_infer, "det", f"Find the text {_IMAGES}, and draw its boxes."))
infer_cls = command(partial(_infer, "cls", f"Tell the direction of the text lines {_IMAGES}."))


def _read(parser: ArgsParser, *sections: str) -> tuple[argparse.Namespace, Config, Options]:
    args, config, options = read_command_line(parser, required=(*MODEL_SECTIONS, *sections))
    if args.opt.get("Global.pretrained_model") and "Global.checkpoints" not in args.opt:
        # A resumed run's config.yml names a checkpoint, which would otherwise win over the weights just asked for.
        config["Global"]["checkpoints"] = None
        options = Options.read(config["Global"])
    return args, config, options


def _select_device(options: Options) -> None:
    from ppocr.training.runtime import device
    from ppocr.training.runtime.device_check import require_working_device

    device.select(options.device)
    require_working_device()
    if device.is_cpu():
        process_settings.keep_freed_memory()
