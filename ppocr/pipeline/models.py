"""Works out a model's recipe from the model itself, and loads it."""

from __future__ import annotations

import contextlib
import logging
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Iterator, Mapping, Sequence

from ppocr.inference.export.description import describe_model
from ppocr.inference.preprocessing import Preprocessing
from ppocr.training.compat.families import model_type
from ppocr.training.config import Config
from ppocr.training.config.reader import ArgsParser, load_config
from ppocr.training.config.validation import read_command_line
from ppocr.training.errors import Refusal
from ppocr.training.options import Options
from ppocr.training.pretrained.recipes import recipes_for
from ppocr.training.pretrained.sources import ModelSource, default_model, locate
from ppocr.training.runtime import device, files
from ppocr.training.trained import Trained, load_trained

from .steps import digest

logger = logging.getLogger("ppocr")

KINDS = {"det": "detector", "rec": "recogniser", "cls": "direction classifier"}
_OWN_DICTIONARY = "Global.pretrained_dict_path"


@dataclass(frozen=True)
class Model:
    task: str
    location: str
    recipe: str
    overrides: tuple[str, ...] = ()  # as -o takes them
    weights: str = ""  # tells them from other weights, wherever they are stored
    fingerprint: str = ""  # of all that its readings depend on
    has_dictionary: bool = True  # or else its recipe's is taken for its own

    def draft(self) -> Config:
        """The recipe with the overrides, starting from this model."""
        arguments = ["-c", self.recipe, *(f"--opt={item}" for item in self.overrides)]
        _, config, _ = read_command_line(ArgsParser(), arguments)
        config["Global"].update(pretrained_model=self.location, checkpoints=None)
        return config

    def load(self) -> Trained:
        if self in _identified:
            return _identified[self]
        config = self.draft()
        # The other overrides of the dictionary are for training, and not this model's own.
        config.overridden = [key for key in config.overridden if key == _OWN_DICTIONARY]  # type: ignore[attr-defined]
        config["Global"]["save_model_dir"] = os.devnull  # or a run in the recipe's folder would be pointed out
        with only_warnings():
            return load_trained(config, Options.read(config["Global"]))


_identified: dict[Model, Trained] = {}  # spares this process loading them again


@contextlib.contextmanager
def only_warnings() -> Iterator[None]:
    logging.disable(logging.INFO)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


def locations_for(given: Mapping[str, str | None], are_crops: bool) -> dict[str, str]:
    """With the default for each model that is needed and not named. Crops need no detector."""
    tasks = [task for task in given if given[task] or task == "rec" or (task == "det" and not are_crops)]
    return {task: given[task] or default_model(task) for task in tasks}


def identify_all(
    given: Mapping[str, str | None], overrides: Mapping[str, Sequence[str]], are_crops: bool
) -> dict[str, Model]:
    device.use_cpu()
    models = {task: identify(task, place, overrides[task]) for task, place in locations_for(given, are_crops).items()}
    for task, model in models.items():
        logger.info("The %s is %s, with the recipe %s", KINDS[task], model.location, model.recipe)
    return models


def identify(task: str, location: str, overrides: Sequence[str] = (), recipe: Path | None = None) -> Model:
    """Refuses a model that is not of that task, or that does not load with these overrides."""
    source = locate(location, f"--{task}")
    has_dictionary = task != "rec" or bool(source.dictionary()) or any(_OWN_DICTIONARY in item for item in overrides)
    refusals: dict[object, Refusal] = {}
    for path in [recipe] if recipe else _recipes(source):
        config = load_config(path)
        found = str(model_type(config))
        if found != task:
            advice = f"Give it as --{found}." if found in ("det", "rec") else f"Give a {KINDS[task]}."
            raise Refusal(f"--{task} {source.name} is a {KINDS.get(found, f'{found} model')}. {advice}")
        # Versions of a recogniser can have the same layers, and differ only in a dictionary that it came without.
        dictionary = config["Global"].get("character_dict_path")
        if dictionary in refusals:
            continue
        model = Model(task, source.location, os.path.abspath(path), tuple(overrides), _weights(source))
        model.draft()
        try:
            trained = model.load()
        except Refusal as refusal:
            if has_dictionary:
                raise
            refusals[dictionary] = refusal
            continue
        described = describe_model(trained.config, Preprocessing.of(trained.config), trained.post_process)
        model = replace(model, fingerprint=digest([model.weights, described]), has_dictionary=has_dictionary)
        _identified[model] = trained
        return model
    if refusals:
        raise Refusal(
            f"--rec {source.name} came without its dictionary, and no recipe's fits. Name it with "
            f"--rec-o {_OWN_DICTIONARY}=FILE. {next(iter(refusals.values()))}"
        )
    raise Refusal(
        f"--{task} {source.name} has the layers of no PP-OCR recipe. If you trained it, give a checkpoint in its run's "
        "folder, beside config.yml."
    )


def _recipes(source: ModelSource) -> Iterator[Path]:
    """A model in one of our runs has that run's own, unless that lacks an Eval section or distils."""
    if source.checkpoint:
        folder = source.checkpoint.run_folder
        is_of_a_run = source.checkpoint.own_state() is not None
    else:
        exported = Path(os.path.abspath(str(source.graph))).parent
        folder = exported.parent
        is_of_a_run = exported.name == "inference"
    own: Config = load_config(folder / "config.yml") if is_of_a_run and (folder / "config.yml").is_file() else {}
    if own.get("Eval") and "Models" not in own["Architecture"]:
        return iter([folder / "config.yml"])
    return recipes_for(source)


def _weights(source: ModelSource) -> str:
    if source.published_as or source.name == source.model_name():
        return source.name
    graph = source.graph
    weights = graph and (graph if source.is_onnx else graph.with_suffix(".pdiparams"))
    weights = source.checkpoint.file(".pdparams") if source.checkpoint else weights
    return files.sha256_of(Path(str(weights)))
