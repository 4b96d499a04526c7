"""Finds the model that a setting such as Global.pretrained_model names, and the dictionary that came with it."""

from __future__ import annotations

import difflib
import functools
import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from ..checkpoint.stored import Checkpoint
from ..compat import published, upstream_dictionaries
from ..compat.paddle_files import Arrays, read_file, require_finite
from ..data.labels.dictionary import find_dictionary, read_dictionary
from ..errors import Refusal
from ..runtime import archives, downloads
from .inference import onnx_format, paddle_formats
from .inference.graph import Graph, explained

logger = logging.getLogger("ppocr")

# Of several models in one folder or archive, the first of these names is the one that was published.
_PREFERRED = ("best_accuracy", "student", "inference", "model")


@dataclass(frozen=True)
class ModelSource:
    """Training weights or an inference model, on this machine."""

    name: str  # as the user gave it
    checkpoint: Checkpoint | None = None
    graph: Path | None = None  # an .onnx file, or a Paddle graph with its .pdiparams beside it
    published_as: str | None = None

    def read_weights(self) -> Arrays:
        assert self.checkpoint
        arrays = self.checkpoint.weights()
        require_finite(arrays, self.name)
        return arrays

    def read_graph(self) -> Graph:
        assert self.graph
        with explained(self.name):
            return (onnx_format if self.graph.suffix == ".onnx" else paddle_formats).read(self.graph)

    def model_name(self) -> str | None:
        """The published model that this is, or says that it was made from."""
        return self.published_as or self._description().get("Global", {}).get("model_name")

    def dictionary(self) -> list[str] | None:
        """The characters that a recogniser's outputs stand for, if they came with it."""
        if self.graph:
            with explained(self.name):
                entries = onnx_format.read_dictionary(self.graph) if self.graph.suffix == ".onnx" else None
            return entries or self._description().get("PostProcess", {}).get("character_dict") or None
        known = published.DICTIONARIES.get(self.published_as or "")
        if known:
            return read_dictionary(find_dictionary(f"{upstream_dictionaries.FOLDER}/{known}"))
        saved = self.checkpoint and self.checkpoint.dictionary()
        return read_dictionary(saved) if saved else None

    def _description(self) -> dict[str, Any]:
        """The sections of inference.yml."""
        path = self.graph and self.graph.with_name("inference.yml")
        if not (path and path.is_file()):
            return {}
        try:
            # Every value as text: YAML would make a number of the entry 1, and nothing of the entry ~.
            content = yaml.load(path.read_bytes(), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
            return {name: section for name, section in content.items() if isinstance(section, dict)}
        except (yaml.YAMLError, AttributeError, OSError) as error:
            raise Refusal(f"{path} is damaged, so the model's dictionary cannot be read. Copy it again.") from error


def locate(location: str, setting: str) -> ModelSource:
    if downloads.is_url(location):
        return _at(_download(location), location, setting)
    path = Path(location).expanduser()
    if location in published.NAMES and not (path.exists() or Path(f"{path}.pdparams").exists()):
        return _published(location, setting, published.url_of(location))
    return _at(path, location, setting)


def _at(path: Path, name: str, setting: str) -> ModelSource:
    if path.is_file() and archives.is_archive(path.name):
        return _in_archive(archives.unpack(path, name), name, setting)
    if path.is_file() and path.suffix == ".onnx":
        return ModelSource(name, graph=path)
    try:
        return ModelSource(name, checkpoint=Checkpoint.at(str(path), setting))
    except Refusal as refusal:
        graph = _graph_at(path, name, setting)
        if graph:
            return ModelSource(name, graph=graph)
        close = difflib.get_close_matches(name, published.NAMES, n=1, cutoff=0.8)
        if close:
            raise Refusal(
                f"{setting}: {name} is neither a file nor a published model. Did you mean {close[0]}?"
            ) from None
        raise refusal


def _graph_at(path: Path, name: str, setting: str) -> Path | None:
    """By its folder, its prefix or any file that an export writes."""
    if path.is_dir():
        own = _graphs_in(path, "*") or sorted(path.glob("*.onnx"))
        return _choose(own or _graphs_in(path, "[Ss]tudent/*"), name, setting)
    stem = path.name.partition(".")[0]
    if not path.exists() and path.suffix:
        return None
    return _choose([graph for graph in _graphs_in(path.parent, "*") if graph.stem == stem], name, setting)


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
    graph = _choose(_graphs_in(folder, "**/*") or sorted(folder.rglob("*.onnx")), name, setting)
    if graph is None:
        raise Refusal(f"{setting}: {name} holds no model: no .pdparams, .pdmodel, inference.json or .onnx file.")
    return ModelSource(name, graph=graph)


def _download(url: str) -> Path:
    """What is not a model is never cached."""
    name = downloads.file_name(url)

    def check(arrived: Path) -> None:
        if archives.is_archive(name):
            archives.require_whole(arrived, url)
        elif name.endswith(".onnx"):
            with explained(url):
                onnx_format.read_dictionary(arrived)
        else:
            read_file(arrived, url)

    return downloads.fetch_model(url, check)


@functools.lru_cache(maxsize=None)  # a run asks twice, and an absent network can take minutes to say so
def _published(name: str, setting: str, url: str) -> ModelSource:
    try:
        return replace(_at(_download(url), name, setting), published_as=name)
    except Refusal as refusal:
        copy = published.paddlex_copy_of(name)
        if not _graphs_in(copy, "*"):
            raise Refusal(f"{refusal} A copy that paddleocr has used would do too, but {copy} holds none.") from None
        logger.warning(
            "The training weights of %s could not be downloaded. Using PaddleX's inference model, %s", name, copy
        )
        return _at(copy, name, setting)
