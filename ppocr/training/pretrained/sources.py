"""Finds the model that a setting such as Global.pretrained_model names, and the dictionary that came with it."""

from __future__ import annotations

import contextlib
import difflib
import functools
import logging
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..checkpoint import stored
from ..checkpoint.stored import Checkpoint
from ..compat import model_hosts, published, upstream_dictionaries
from ..compat.paddle_files import Arrays, read_file, require_finite
from ..data.labels.dictionary import find_dictionary, read_dictionary
from ..errors import Refusal
from ..runtime import archives, downloads
from .inference import onnx_format, paddle_formats
from .inference.graph import Graph, explained

logger = logging.getLogger("ppocr")

# Of several models in one folder or archive, the first of these names is the one that was published.
_PREFERRED = ("best_accuracy", "student", "inference", "model")
_EXPORTED_SUFFIXES = (".json", ".pdmodel", ".pdiparams", ".info", ".yml")
_ONNX_FILES = "*.[oO][nN][nN][xX]"


@dataclass(frozen=True)
class ModelSource:
    """Training weights or an inference model, on this machine."""

    name: str  # as the user gave it
    checkpoint: Checkpoint | None = None
    graph: Path | None = None  # an .onnx file, or a Paddle graph with its .pdiparams beside it
    published_as: str | None = None

    @property
    def location(self) -> str:
        """Names this same model to another process, whatever its working folder, with nothing to download."""
        if self.published_as and self.graph:
            return os.path.abspath(self.graph.parent)
        is_remote = self.published_as or downloads.is_url(self.name)
        return self.name if is_remote else os.path.abspath(os.path.expanduser(self.name))

    @property
    def is_onnx(self) -> bool:
        return self.graph is not None and _is_onnx(self.graph.name)

    def read_weights(self) -> Arrays:
        assert self.checkpoint
        arrays = self.checkpoint.weights()
        require_finite(arrays, self.name)
        return arrays

    def read_graph(self) -> Graph:
        assert self.graph
        with explained(self.name):
            return (onnx_format if self.is_onnx else paddle_formats).read(self.graph)

    def model_name(self) -> str | None:
        """The published model that this is, or says that it was made from."""
        return self.published_as or self.description.get("Global", {}).get("model_name")

    def dictionary(self) -> list[str] | None:
        """The characters that a recogniser's outputs stand for, if they came with it."""
        return None if self._characters is None else list(self._characters)

    @functools.cached_property
    def _characters(self) -> list[str] | None:
        if self.graph:
            with explained(self.name):
                entries = onnx_format.read_dictionary(self.graph) if self.is_onnx else None
            return entries or model_hosts.characters_in(self.description)
        if self.published_as:
            return _published_dictionary(self.published_as)
        saved = self.checkpoint and self.checkpoint.dictionary()
        return read_dictionary(saved) if saved else None

    @functools.cached_property
    def description(self) -> dict[str, Any]:
        """The sections of its inference.yml, with every value as text."""
        path = self.graph and self.graph.with_name(model_hosts.DESCRIPTION)
        return model_hosts.read_description(path) if path and path.is_file() else {}


def locate(location: str, setting: str) -> ModelSource:
    if downloads.is_url(location):
        return _at(_download(location, setting), location, setting)
    path = Path(location).expanduser()
    is_here = path.exists() or Path(f"{path}.pdparams").exists()
    if location in published.NAMES and not is_here:
        return _published(location, setting)
    if path.name in published.ORIENTATION_MODELS:
        raise Refusal(
            f"{setting}: {location} is an orientation model from PaddleClas, which has no recipe here. ppocr-finetune "
            "makes its own when the photos have upside-down text, and the recipe cls_mv3 trains one."
        )
    return _at(path, location, setting)


def default_model(task: str) -> str:
    """The published model to start from for `det` or `rec`. Offline, it is one that `paddleocr` has cached."""
    default = published.DEFAULTS[task]
    try:
        locate(default, f"--{task}")
    except Refusal:
        cached = next(filter(model_hosts.cached_folder, published.names_for(task)), None)
        if not cached:
            raise
        logger.warning("%s cannot be downloaded. Starting from %s, which is on this machine.", default, cached)
        return cached
    return default


def _is_onnx(name: str) -> bool:
    return name.lower().endswith(".onnx")


def _at(path: Path, name: str, setting: str) -> ModelSource:
    if path.is_file() and archives.is_archive(path.name):
        return _in_archive(archives.unpack(path, name), name, setting)
    if path.is_file() and _is_onnx(path.name):
        return ModelSource(name, graph=path)
    try:
        return ModelSource(name, checkpoint=Checkpoint.at(str(path), setting))
    except Refusal:
        if path.is_file() and path.suffix not in (*stored.SUFFIXES, *_EXPORTED_SUFFIXES):
            raise _not_a_model_file(path.name, name, setting) from None
        graph = _graph_at(path, name, setting)
        if graph:
            return ModelSource(name, graph=graph)
        close = difflib.get_close_matches(name, published.NAMES, n=1, cutoff=0.8)
        if close and not path.exists():
            raise Refusal(
                f"{setting}: {name} is neither a file nor a published model. Did you mean {close[0]}?"
            ) from None
        raise


def _not_a_model_file(file_name: str, name: str, setting: str) -> Refusal:
    suffix = Path(file_name).suffix.lower()
    if suffix in (".zip", ".rar", ".7z", ".gz", ".bz2", ".xz"):
        return Refusal(f"{setting}: {name} is a {suffix} archive. Unpack it, and give the model's file or folder.")
    return Refusal(
        f"{setting}: {name} is not a kind of file that holds a model. Give a file whose name ends in .pdparams, .onnx "
        "or .tar, an inference model's folder, or a published model's name."
    )


def _graph_at(path: Path, name: str, setting: str) -> Path | None:
    """By its folder, its prefix or any file that an export writes."""
    if path.is_dir():
        own = _graphs_in(path, "*") or sorted(path.glob(_ONNX_FILES))
        return _choose(own or _graphs_in(path, "[Ss]tudent/*"), name, setting)
    stem = path.name.partition(".")[0]
    if not path.exists() and path.suffix:
        return None
    graph = _choose([graph for graph in _graphs_in(path.parent, "*") if graph.stem == stem], name, setting)
    if path.suffix == ".pdiparams" and not (graph and path == graph.with_suffix(".pdiparams")):
        raise Refusal(
            f"{setting}: {name} holds weights without their layers. Put the .json or .pdmodel file that was exported "
            f"with it beside it, as {path.stem}.json or {path.stem}.pdmodel."
        )
    return graph


def _graphs_in(folder: Path, pattern: str) -> list[Path]:
    """A missing .pdiparams is explained when the graph is read. Other .json files are no graphs."""
    graphs = {path.with_suffix(""): path for path in folder.glob(f"{pattern}.pdmodel")}
    for path in folder.glob(f"{pattern}.json"):
        if path.stem == "inference" or path.with_suffix(".pdiparams").is_file():
            graphs[path.with_suffix("")] = path
    return sorted(graphs.values())


def _choose(paths: list[Path], name: str, setting: str) -> Path | None:
    for word in _PREFERRED:
        preferred = [path for path in paths if word in (path.stem.lower(), path.parent.name.lower())]
        paths = preferred or paths
    if len(paths) > 1:
        raise Refusal(f"{setting}: {name} holds several models. Name one of them: {', '.join(map(str, paths[:6]))}")
    return paths[0] if paths else None


def _in_archive(folder: Path, name: str, setting: str) -> ModelSource:
    weights = _choose(sorted(folder.rglob("*.pdparams")), name, setting)
    if weights:
        return ModelSource(name, checkpoint=Checkpoint(weights.with_suffix("")))
    graph = _choose(_graphs_in(folder, "**/*") or sorted(folder.rglob(_ONNX_FILES)), name, setting)
    if graph is None:
        raise Refusal(
            f"{setting}: {name} holds no model: no .pdparams, .pdmodel, inference.json or .onnx file. Give an archive "
            "that has one of those."
        )
    return ModelSource(name, graph=graph)


def _download(url: str, setting: str) -> Path:
    """What is not a model is never cached."""
    name = downloads.file_name(url)
    if not (archives.is_archive(name) or _is_onnx(name) or name.endswith(".pdparams")):
        raise _not_a_model_file(name, url, setting)

    def check(arrived: Path) -> None:
        if archives.is_archive(name):
            archives.require_whole(arrived, url)
        elif _is_onnx(name):
            with explained(url):
                onnx_format.read_dictionary(arrived)
        else:
            read_file(arrived, url)

    try:
        return downloads.fetch(url, check=check)
    except downloads.Unreachable:
        placed = model_hosts.placed_by_name(url)
        if not placed:
            raise
        logger.warning("%s cannot be reached. Using %s, which has the same name.", url, placed)
        return placed


def _published(name: str, setting: str) -> ModelSource:
    path = _published_files(name, setting, downloads.cache_path(model_hosts.weights_url(name)))
    return replace(_at(path, name, setting), published_as=name)


@functools.lru_cache(maxsize=None)  # a run asks several times, and a blocked network takes long to say so
def _published_files(name: str, setting: str, cached_weights: Path) -> Path:
    """The training weights or, where they cannot be had, the inference model's folder."""
    hub = model_hosts.chosen_hub()
    if hub and not cached_weights.is_file():
        with contextlib.suppress(Refusal):
            return model_hosts.cached_folder(name) or model_hosts.download_folder(name, hosts=[hub])
    try:
        return _download(model_hosts.weights_url(name), setting)
    except Refusal as no_weights:
        try:
            folder = model_hosts.cached_folder(name) or model_hosts.download_folder(name)
        except Refusal as no_model:
            raise Refusal(f"{no_weights} {no_model}") from None
    logger.warning("The training weights of %s could not be downloaded. Using its inference model, %s", name, folder)
    return folder


def _published_dictionary(name: str) -> list[str] | None:
    known = published.DICTIONARIES[name]
    if known is None:
        return None
    try:
        return read_dictionary(find_dictionary(f"{upstream_dictionaries.FOLDER}/{known}"))
    except Refusal:
        # The model's own list need not be the repository's file byte for byte.
        own = upstream_dictionaries.of_models([name])
        if own is None:
            raise
        return own
