"""Exports a model. Nothing reaches the folder until it has been loaded back and has given the model's own output."""

from __future__ import annotations

import contextlib
import tempfile
from pathlib import Path
from typing import Any, Collection, Iterator

import yaml

from ppocr.modeling.blocks.folding import reparameterize
from ppocr.training.checkpoint.assigning import assign_all
from ppocr.training.compat import deployed_shape, host
from ppocr.training.compat.families import member_configs, members
from ppocr.training.compat.paddle_files import require_finite
from ppocr.training.config import Config
from ppocr.training.errors import Refusal
from ppocr.training.runtime import device, files
from ppocr.training.runtime.seeding import RandomState

from ..preprocessing import Preprocessing
from ..runners import layers_runner
from . import checking, paddle_format
from .description import DESCRIPTION, LOADER, describe_model
from .targets import TARGETS


def export(
    config: Config, model: Any, folder: str | Path, also: Collection[str] = (), is_named: bool = True
) -> dict[Path, float]:
    """Writes Paddle's format, and `also` those in `TARGETS`. Returns each graph with the difference of its output.

    The config must be a resolved one, and the model is only read. Each member of a distillation model gets a
    subfolder. `paddleocr` loads a model that is not named under any name of its task.
    """
    folder = Path(folder)
    preprocessing = Preprocessing.of(config)
    chosen = {paddle_format.chosen_by(config["Global"].get("export_with_pir")), *also}
    content = describe_model(config, preprocessing, host.build_post_process(config))
    characters = content["PostProcess"].get("character_dict")
    text = as_yaml(content if is_named else {**content, "Global": {}})
    differences = {}

    def write(network: Any, place: Path) -> None:
        files.write_text(place / DESCRIPTION, text)
        probes = checking.probes_of(layers_runner(network), preprocessing)
        merge(network)
        for target in (target for name, target in TARGETS.items() if name in chosen):
            graph = place / target.files[0]
            with checking.making(graph.name):
                target.write(network, preprocessing.input_shape, characters, graph)
                differences[graph] = checking.require_same(graph.name, target.load(graph), probes)

    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(files.PARTIAL_SUFFIX, ".export", folder) as name:
            staging = Path(name)
            files.write_text(staging / DESCRIPTION, text)
            for (prefix, member), architecture in zip(members(model).items(), member_configs(config)):
                with _copy_on_the_cpu(member, architecture) as network:
                    write(network, staging / prefix.rstrip("."))
            _publish(staging, folder)
    except OSError as error:
        raise Refusal(f"Global.save_inference_dir: cannot write to {folder}. {files.explain(error, folder)}") from error
    return {folder / path.relative_to(staging): difference for path, difference in differences.items()}


def merge(network: Any) -> None:
    """Folds branches and BatchNorm into single convolutions, in place."""
    reparameterize(network)
    network.eval()  # the merged layers are new


def as_yaml(content: Config) -> str:
    """PyYAML writes a few characters, such as U+0085, in a form that it reads back as others, unless it escapes."""
    text = yaml.safe_dump(content, sort_keys=False, allow_unicode=True)
    return text if yaml.load(text, LOADER) == content else yaml.safe_dump(content, sort_keys=False)


@contextlib.contextmanager
def _copy_on_the_cpu(model: Any, architecture: Config) -> Iterator[Any]:
    """Leaves a run that is under way its GPU's memory and its random numbers."""
    arrays = {key: tensor.astype("float32").numpy() for key, tensor in model.state_dict().items()}
    require_finite(arrays, "The model")
    with device.on_cpu(), RandomState().again():
        network = deployed_shape.build_without_guide({**architecture, "pretrained": None, "return_all_feats": False})
        assign_all(network, arrays, "The model", "Export it with the config that it was built from.")
        network.eval()
        yield network


def _publish(staging: Path, folder: Path) -> None:
    """All or nothing, since a server may hold a file of the last export open. Files of other formats are removed,
    or they would be loaded in place of the new ones.
    """
    own_files = {DESCRIPTION, *(name for target in TARGETS.values() for name in target.files)}
    places = [path.parent.relative_to(staging) for path in staging.rglob(DESCRIPTION)]
    names = [place / name for place in places for name in sorted(own_files)]
    arriving = [(staging / name, folder / name) for name in names if (staging / name).is_file()]
    leaving = [(folder / name, staging / ".replaced" / name) for name in names if (folder / name).is_file()]
    for source, _ in arriving:
        files.sync(source)
    files.move_all(leaving + arriving)
