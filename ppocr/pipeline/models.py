"""Works out a model's recipe from the model itself, and loads it."""

from __future__ import annotations

import contextlib
import hashlib
import logging
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Iterator, Sequence

from ppocr.training.compat.families import model_type
from ppocr.training.config import Config
from ppocr.training.config.reader import ArgsParser, load_config
from ppocr.training.config.validation import read_command_line
from ppocr.training.errors import Refusal
from ppocr.training.options import Options
from ppocr.training.pretrained.recipes import recipes_for
from ppocr.training.pretrained.sources import ModelSource, locate
from ppocr.training.runtime.downloads import is_url
from ppocr.training.trained import Trained, load_trained

logger = logging.getLogger("ppocr")

KINDS = {"det": "detector", "rec": "recogniser", "cls": "direction classifier"}


@dataclass(frozen=True)
class Model:
    task: str
    location: str
    recipe: str
    overrides: Sequence[str] = ()  # as -o takes them
    identity: str = ""  # tells it from other models, wherever it is stored

    def draft(self) -> Config:
        """The recipe with the overrides, starting from this model."""
        _, config, _ = read_command_line(
            ArgsParser(), ["-c", self.recipe, *(["-o", *self.overrides] * bool(self.overrides))]
        )
        config["Global"].update(pretrained_model=self.location, checkpoints=None)
        return config

    def load(self) -> Trained:
        config = self.draft()
        config.overridden = ()  # type: ignore[attr-defined]  # a dictionary in -o is for training, not this model's own
        section = config["Global"]
        section["save_model_dir"] = os.devnull  # or a run in the recipe's folder would be pointed out
        if self.task == "rec" and section.get("pretrained_dict_path"):
            section["character_dict_path"] = section["pretrained_dict_path"]
        with _only_warnings():
            return load_trained(config, Options.read(section))


@contextlib.contextmanager
def _only_warnings() -> Iterator[None]:
    logging.disable(logging.INFO)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


def identify(task: str, location: str, overrides: Sequence[str]) -> Model:
    """Refuses a model that is not of that task, or that does not load with these overrides."""
    source = locate(location, f"--{task}")
    if not (source.published_as or is_url(location)):
        location = os.path.abspath(os.path.expanduser(location))
    refusals: dict[object, Refusal] = {}
    for recipe in _recipes(source):
        config = load_config(recipe)
        found = str(model_type(config))
        if found != task:
            advice = f"Give it as --{found}." if found in ("det", "rec") else f"Give a {KINDS[task]}."
            raise Refusal(f"--{task} {source.name} is a {KINDS.get(found, f'{found} model')}. {advice}")
        # Versions of a recogniser can have the same layers, and differ only in a dictionary that it came without.
        dictionary = config["Global"].get("character_dict_path")
        if dictionary not in refusals:
            model = Model(task, location, os.path.abspath(recipe), overrides)
            model.draft()
            try:
                model.load()
            except Refusal as refusal:
                if task != "rec" or source.dictionary():
                    raise
                refusals[dictionary] = refusal
            else:
                logger.info("The %s is %s, with the recipe %s", KINDS[task], source.name, recipe)
                return replace(model, identity=_identity(source))
    if refusals:
        raise Refusal(
            f"--rec {source.name} came without its dictionary, and no recipe's fits. Name it with "
            f"--rec-o Global.pretrained_dict_path=FILE. {next(iter(refusals.values()))}"
        )
    raise Refusal(
        f"--{task} {source.name} has the layers of no PP-OCR recipe. If you trained it, give a checkpoint in its run's "
        "folder, beside config.yml."
    )


def _recipes(source: ModelSource) -> Iterator[Path]:
    """A model in one of our runs has that run's own, unless that lacks an Eval section or distils."""
    if source.checkpoint:
        folder, is_of_a_run = source.checkpoint.run_folder, source.checkpoint.own_state() is not None
    else:
        exported = Path(os.path.abspath(str(source.graph))).parent
        folder, is_of_a_run = exported.parent, exported.name == "inference"
    own: Config = load_config(folder / "config.yml") if is_of_a_run and (folder / "config.yml").is_file() else {}
    if own.get("Eval") and "Models" not in own["Architecture"]:
        return iter([folder / "config.yml"])
    return recipes_for(source)


def _identity(source: ModelSource) -> str:
    if source.published_as or source.name == source.model_name():
        return source.name
    graph = source.graph
    weights = graph and (graph if graph.suffix == ".onnx" else graph.with_suffix(".pdiparams"))
    weights = source.checkpoint.file(".pdparams") if source.checkpoint else weights
    return hashlib.sha256(Path(str(weights)).read_bytes()).hexdigest()
