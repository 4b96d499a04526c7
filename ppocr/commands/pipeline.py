"""The commands that take a folder of labelled photos. Imports are late, as in the other commands."""

from __future__ import annotations

import argparse
import contextlib
import importlib
from pathlib import Path
from types import ModuleType
from typing import Any, Callable, Iterable, Iterator

from ppocr.training.cli import command
from ppocr.training.config.shipped import VERSION
from ppocr.training.runtime import process_settings
from ppocr.training.runtime.signals import StopRequest

_SETTINGS = {"limit_side_len": int, "limit_type": str, "thresh": float, "box_thresh": float, "unclip_ratio": float}


@command
def finetune() -> None:
    parser = _parser("Fine-tune a detector and a recogniser on labelled photos, and export them for paddleocr.")
    _add_split(parser, "output/finetune")
    _add_models(parser)
    args = parser.parse_args()
    with _using("job") as job:
        job.finetune(args.photos, args.out, args.val, {"det": args.det, "rec": args.rec}, _overrides(args), args.seed)


@command
def prepare_data() -> None:
    parser = _parser("Check labelled photos, split them, and cut the crops for a recogniser.")
    _add_split(parser, "output/data")
    args = parser.parse_args()
    with _using("prepare") as prepare:
        prepare.prepare_data(args.photos, args.out, args.val, args.opt, args.seed)


@command
def evaluate_pipeline() -> None:
    parser = _parser("Score a detector and a recogniser end to end on labelled photos, as paddleocr runs them.")
    _add_pipeline(parser)
    parser.add_argument("--report", type=_path, default=Path("output/report.html"), help="default: %(default)s")
    args = parser.parse_args()
    with _using("evaluation") as evaluation:
        evaluation.evaluate(args.photos, _pipeline(args), _overrides(args), args.report)


@command
def label() -> None:
    parser = _parser("Draft the labels of the photos that have none, for you to check in PPOCRLabel.", "of photos")
    _add_pipeline(parser)
    args = parser.parse_args()
    with _using("labelling") as labelling:
        labelling.label(args.photos, _pipeline(args), _overrides(args))


@contextlib.contextmanager
def _using(module: str) -> Iterator[ModuleType]:
    with process_settings.importing():
        imported = importlib.import_module(f"ppocr.pipeline.{module}")
    with StopRequest(is_watched=False).listening():  # after the import of Paddle, which takes SIGTERM
        yield imported


def _add_pipeline(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--pipeline", type=_path, help="a pipeline.yaml, for the models and settings not given here")
    _add_models(parser)
    parser.add_argument("--cls", metavar="MODEL", help="a direction classifier (default: none)")
    for name, kind in _SETTINGS.items():
        choices = ("min", "max") if kind is str else None
        parser.add_argument(f"--{name.replace('_', '-')}", type=kind if choices else _positive(kind), choices=choices)


def _pipeline(args: argparse.Namespace) -> Any:
    from ppocr.pipeline import pipeline_file

    def given(names: Iterable[str]) -> dict[str, Any]:
        return {name: getattr(args, name) for name in names if getattr(args, name)}

    return pipeline_file.choose(args.pipeline, given(pipeline_file.MODULES), given(_SETTINGS))


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _positive(kind: type) -> Callable[[str], float]:
    def number_above_0(text: str) -> float:
        if not 0 < kind(text) < float("inf"):
            raise ValueError(text)
        return kind(text)

    return number_above_0


def _parser(description: str, content: str = "of labelled photos, or label files") -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, allow_abbrev=False)
    parser.add_argument("photos", metavar="PHOTOS", type=_path, nargs="+", help=f"folders {content}")
    parser.add_argument("--version", action="version", version=VERSION)
    _add_overrides(parser, ["-o", "--opt"], "config overrides, such as Train.dataset.encoding=gbk")
    return parser


def _add_overrides(parser: argparse.ArgumentParser, flags: list[str], text: str) -> None:
    parser.add_argument(*flags, nargs="+", action="extend", default=[], metavar="KEY=VALUE", help=text)


def _add_split(parser: argparse.ArgumentParser, out: str) -> None:
    parser.add_argument("--out", type=_path, default=Path(out), help="the folder to write (default: %(default)s)")
    parser.add_argument(
        "--val", type=_path, nargs="+", default=[], help="your own validation photos, given as PHOTOS are"
    )
    parser.add_argument("--seed", type=int, default=0, help="of the split (default: %(default)s)")


def _add_models(parser: argparse.ArgumentParser) -> None:
    for task, kind in (("det", "detector"), ("rec", "recogniser")):
        parser.add_argument(f"--{task}", metavar="MODEL", help=f"the {kind} (default: PP-OCRv6_small_{task})")
        _add_overrides(parser, [f"--{task}-o"], f"overrides for the {kind} alone")


def _overrides(args: argparse.Namespace) -> dict[str, list[str]]:
    return {"det": args.opt + args.det_o, "rec": args.opt + args.rec_o}
