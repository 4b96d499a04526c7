"""Exports a model. Nothing reaches the folder until it has been loaded back and has given the model's own output."""

from __future__ import annotations

import contextlib
import logging
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator

import cv2
import numpy as np
import paddle
import yaml

from ppocr.modeling.blocks.folding import reparameterize
from ppocr.training.checkpoint.assigning import assign_all
from ppocr.training.compat import deployed_shape, host
from ppocr.training.compat.ascii_paths import is_garbled
from ppocr.training.compat.families import member_configs, members
from ppocr.training.compat.paddle_files import Arrays, require_finite
from ppocr.training.config import Config
from ppocr.training.errors import Refusal
from ppocr.training.option_kinds import PATH, SWITCH, is_unset
from ppocr.training.options import Options
from ppocr.training.runtime import files

from . import description, runtimes
from .preprocessing import Preprocessing, misfit
from .results import results_folder
from .runtimes import ExportFailed
from .trained import load_trained

logger = logging.getLogger("ppocr")

# Of the output's norm. Merging branches and fusing operators reorder float32 sums, which costs far less than this.
TOLERANCE = 1e-2
# A file left from an export in another format would be loaded in place of the new one.
_OWN_FILES = [f"inference.{suffix}" for suffix in ("json", "pdmodel", "pdiparams", "pdiparams.info", "onnx", "yml")]


@dataclass(frozen=True)
class _Job:
    preprocessing: Preprocessing
    as_json: bool
    with_onnx: bool
    characters: list[str] | None


def run(config: Config, options: Options, with_onnx: bool) -> None:
    paddle.set_device("cpu")
    given = config["Global"].get("save_inference_dir")
    named = None if is_unset(given) else Path(PATH.read("Global.save_inference_dir", given))
    if with_onnx:
        runtimes.require_onnx()
    preprocessing = Preprocessing.of(config)
    trained = load_trained(config, options)
    folder = named or results_folder(options, trained.checkpoint) / "inference"
    differences = export(trained.config, trained.model, folder, with_onnx)
    for path, difference in differences.items():
        logger.info("inference model is saved to %s; its output is within %.0e of the model's", path, difference)
    for graph in (path for path in differences if path.suffix != ".onnx"):
        call = description.paddleocr_call(config, preprocessing, graph.parent, suits_onednn(graph, preprocessing))
        logger.info("To load it: %s", call)
    if is_garbled(folder):
        logger.warning("On Windows, Paddle cannot load a model from %s. Copy it to an ASCII path.", folder.resolve())
    difference_in_use = description.paddleocr_difference(preprocessing)
    if difference_in_use:
        logger.warning("%s", difference_in_use)


def export(
    config: Config, model: Any, folder: str | Path, with_onnx: bool = False, is_named: bool = True
) -> dict[Path, float]:
    """Returns each graph written, with the relative difference of its output. The model is only read.

    The config must be a resolved one. Each member of a distillation model gets a subfolder.
    `paddleocr` loads a model that is not named under any name of its task.
    """
    folder, preprocessing = Path(folder), Preprocessing.of(config)
    content = description.describe_model(config, preprocessing, host.build_post_process(config))
    if not is_named:
        content["Global"] = {}
    job = _Job(preprocessing, _wants_json(config), with_onnx, content["PostProcess"].get("character_dict"))
    text = _as_yaml(content)
    differences = {}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(files.PARTIAL_SUFFIX, ".export", folder) as name:
            staging = Path(name)
            files.write_text(staging / "inference.yml", text)
            for (prefix, member), architecture in zip(members(model).items(), member_configs(config)):
                place = staging / prefix.rstrip(".")
                files.write_text(place / "inference.yml", text)
                arrays = {key: tensor.astype("float32").numpy() for key, tensor in member.state_dict().items()}
                with _aside_on_the_cpu():
                    differences.update(_write_checked(architecture, arrays, place, job))
            _publish(staging, folder)
    except OSError as error:
        raise Refusal(f"Global.save_inference_dir: cannot write to {folder}. {files.explain(error, folder)}") from error
    return {folder / path.relative_to(staging): difference for path, difference in differences.items()}


def _wants_json(config: Config) -> bool:
    asked = config["Global"].get("export_with_pir")
    if is_unset(asked):
        return runtimes.writes_json()
    if SWITCH.read("Global.export_with_pir", asked) and not runtimes.writes_json():
        raise Refusal(
            f"Global.export_with_pir is true, but this Paddle ({paddle.__version__}) writes only the .pdmodel format. "
            "Set it to false, or use Paddle 3 without FLAGS_enable_pir_api=0."
        )
    return SWITCH.read("Global.export_with_pir", asked)


def _as_yaml(content: Config) -> str:
    """PyYAML writes a few characters, such as U+0085, in a form that it reads back as others, unless it escapes."""
    text = yaml.safe_dump(content, sort_keys=False, allow_unicode=True)
    return text if yaml.safe_load(text) == content else yaml.safe_dump(content, sort_keys=False)


@contextlib.contextmanager
def _aside_on_the_cpu() -> Iterator[None]:
    """Leaves a run that is under way its card's memory and its random numbers."""
    device, numpy_state = paddle.get_device(), np.random.get_state()
    paddle.set_device("cpu")
    state = paddle.get_rng_state()
    try:
        yield
    finally:
        paddle.set_rng_state(state)
        np.random.set_state(numpy_state)
        paddle.set_device(device)


def _write_checked(architecture: Config, arrays: Arrays, folder: Path, job: _Job) -> dict[Path, float]:
    require_finite(arrays, "The model")
    architecture = {**architecture, "pretrained": None, "return_all_feats": False}
    network = deployed_shape.build_without_guide(architecture)
    assign_all(network, arrays, "The model", "Export it with the config that it was built from.")
    network.eval()
    probes = [(images, _predict(network, images)) for images in _probe_images(job.preprocessing)]
    reparameterize(network)
    network.eval()  # the merged layers are new
    with _failing_as("Paddle could not export the model"):
        graph = runtimes.save_paddle(network, job.preprocessing.input_shape, folder, job.as_json)
        differences = {graph: _compare(graph, runtimes.load_paddle(graph), probes)}
    if job.with_onnx:
        converted = runtimes.save_onnx(graph)
        if job.characters:
            runtimes.add_dictionary(converted, job.characters)
        with _failing_as("ONNX Runtime could not run the converted model"):
            differences[converted] = _compare(converted, runtimes.load_onnx(converted), probes)
    return differences


@contextlib.contextmanager
def _failing_as(problem: str) -> Iterator[None]:
    try:
        yield
    except (ExportFailed, MemoryError):
        raise
    except Exception as error:
        # The tracer puts the layers that it went through before the cause.
        cause = " ".join(str(error).rpartition("<--- HERE")[2].split())[-600:]
        raise ExportFailed(f"{problem}, so nothing was written. {type(error).__name__}: {cause}") from error


def _probe_images(preprocessing: Preprocessing) -> Iterator[np.ndarray]:
    """Two batches of different sizes. They show print, since on noise a detector's whole map is zero."""
    channels, height, width = preprocessing.line_shape or (3, 96, 160)
    _, _, fixed_height, fixed_width = preprocessing.input_shape
    generator = np.random.default_rng(0)
    for count, extra in ((1, 0), (2, 32)):
        pages = generator.normal(0.7, 0.1, (count, fixed_height or height + extra, fixed_width or width + extra))
        for page in pages:
            ink = np.zeros(page.shape, np.uint8)
            cv2.putText(
                ink, str(generator.integers(10**5)), (8, len(page) // 2 + 8), cv2.FONT_HERSHEY_SIMPLEX, 0.7, 255, 2
            )
            page -= ink / 160
        yield np.repeat(pages[:, None], channels, axis=1).astype(np.float32)


def _predict(network: Any, images: np.ndarray) -> np.ndarray:
    try:
        with paddle.no_grad():
            output = network(paddle.to_tensor(images))
    except ValueError as error:
        raise misfit(images.shape[1:], error) from error
    scores = (output["maps"] if isinstance(output, dict) else output).numpy()
    if not np.isfinite(scores).all():
        raise Refusal("The model's output is NaN or infinite: its run had diverged. Use an earlier checkpoint.")
    return scores


def _compare(path: Path, runner: runtimes.Runner, probes: list[tuple[np.ndarray, np.ndarray]]) -> float:
    differences = []
    for images, expected in probes:
        found = runner(images)
        gap = np.linalg.norm(found - expected) if found.shape == expected.shape else np.inf
        differences.append(gap / max(float(np.linalg.norm(expected)), 1e-3))
    worst = float(np.max(differences))
    if not worst <= TOLERANCE:
        raise ExportFailed(
            f"The output of {path.name} differs from the model's by {worst:.1%}, so nothing was written. Try the other "
            "format (Global.export_with_pir), another version of Paddle, or a checkpoint that was trained for longer."
        )
    return worst


def suits_onednn(graph: Path, preprocessing: Preprocessing) -> bool:
    """`paddleocr` turns oneDNN on by default. Its kernels refuse some graphs, and its fusions spoil others silently."""
    if not runtimes.is_paddle_3():
        return False  # `paddleocr` needs Paddle 3, whose oneDNN cannot be tried from here and refuses our detectors
    if not runtimes.has_onednn():
        return True
    try:
        plain = runtimes.load_paddle(graph)
        probes = [(images, plain(images)) for images in _probe_images(preprocessing)]
        _compare(graph, runtimes.load_paddle(graph, with_onednn=True), probes)
    except Exception:
        logger.debug("oneDNN failed", exc_info=True)
        logger.warning("This Paddle's oneDNN cannot run %s correctly. On a CPU, pass enable_mkldnn=False.", graph)
        return False
    return True


def _publish(staging: Path, folder: Path) -> None:
    """All or nothing: a program that serves the last export may hold one of its files open."""
    places = [path.parent.relative_to(staging) for path in staging.rglob("inference.yml")]
    names = [place / name for place in places for name in _OWN_FILES]
    arriving = [(staging / name, folder / name) for name in names if (staging / name).is_file()]
    leaving = [(folder / name, staging / ".replaced" / name) for name in names if (folder / name).is_file()]
    for source, _ in arriving:
        files.sync(source)
    files.move_all(leaving + arriving)
