"""The trainer's only door to the rest of `ppocr`, be it this project's or a PaddleOCR checkout's.

Hosts are forks, so this module asks what they can do and never which version they are. Imports are late because
loader workers need only a few of these, and copies are passed because upstream's builders edit their arguments.
"""

from __future__ import annotations

import contextlib
import copy
import hashlib
import importlib
import logging
import re
import sys
from pathlib import Path
from typing import Any, Iterator

from ..config import Config
from ..errors import ComponentFailed, Explained, Refusal, describe
from ..runtime import process_settings
from ..text.bidi_order import to_logical
from ..text.dictionary import LOGICAL, REVERSED
from ..text.direction import has_right_to_left
from ..text.metric import TextMetric

ROOT = Path(__file__).absolute().parents[3]

# SHA-256, without whitespace, of each version of these files that upstream has had from 2.6 to 3.7.
UPSTREAM_READERS = {
    "simple_dataset.py": (
        "f3eb49725b4c58a7 ee9dc9adf7f51049 5ef52d2fe9ac20b5 615d50894f5afca0 07ad8e1f6628236d b01b9e797a9063ff "
        "1e33af2fcfde941e c223c7541bae6b75 b8009cb3249a8fa8 b780c419541e16f7 451391665841ef55 a773cfda12a720f4 "
        "c9e2c38b395bf68a 4282bbea079b02f8"
    ),
    "multi_scale_sampler.py": "6b972525c62f16a0 0ad280bb9f62407a 7bc713534ed1b612",
    "lmdb_dataset.py": "6f0c0d3456732f33 6d88de88b5c0d043",  # of its first class alone, without punctuation
}


@contextlib.contextmanager
def building(section: str) -> Iterator[None]:
    """Turns a builder's exception into a refusal that names the config's section."""
    try:
        yield
    except (Explained, MemoryError):
        raise
    except Exception as error:
        logging.getLogger("ppocr").debug("Building %s failed", section, exc_info=True)
        mode = next((mode for mode in ("Train", "Eval") if section.startswith(mode)), None)
        raise ComponentFailed(f"The config's {section} section cannot be built. {describe(error)}", mode) from error


def optional(module: str, name: str) -> Any:
    """`name` from the host's `ppocr.<module>`, or None where the host has no such thing."""
    if not _has_module(module):
        return None
    return getattr(_module(module), name, None)


def shared_module(name: str) -> Any:
    """A part of this project's `ppocr.modeling`, which tools/vendor.py copies into the trainer."""
    return _module(f"modeling.{name}" if _has_module("modeling.hosted") else f"training.modeling.{name}")


def _module(name: str) -> Any:
    full_name = f"ppocr.{name}"
    with contextlib.nullcontext() if full_name in sys.modules else process_settings.importing():
        return importlib.import_module(full_name)


def _has_module(module: str) -> bool:
    path = ROOT.joinpath("ppocr", *module.split("."))
    return path.is_dir() or path.with_suffix(".py").is_file()


def create_operators(transforms: list[Config], global_config: Config) -> list[Any]:
    return _module("data").create_operators(copy.deepcopy(transforms), copy.deepcopy(global_config))


def has_edited_reader(file_name: str) -> bool:
    path = ROOT / "ppocr" / "data" / file_name
    if not path.is_file():
        return False
    code = b"".join(path.read_bytes().split())
    if file_name == "lmdb_dataset.py":  # its other classes, and its formatting, have changed more often
        code = re.sub(rb"""['",()]""", b"", code[code.find(b"classLMDBDataSet(") :].partition(b"classLMDBDataSetSR")[0])
    return hashlib.sha256(code).hexdigest()[:16] not in UPSTREAM_READERS[file_name].split()


def _data_class(kind: str, module: str, name: Any) -> Any:
    found = optional(module, str(name))
    if not callable(found):
        raise Refusal(
            f"There is no {kind} named {name} here. This project reads label files (SimpleDataSet, and "
            "MultiScaleDataSet with MultiScaleSampler) and LMDBDataSet; in a PaddleOCR checkout it also uses the "
            "checkout's classes."
        )
    return found


def build_dataset(config: Config, mode: str, logger: logging.Logger, seed: int) -> Any:
    name = config[mode]["dataset"].get("name")
    dataset_class = _data_class("dataset", "data", name)
    if name != "LaTeXOCRDataSet":
        return dataset_class(config, mode, logger, seed)
    import paddle

    # It shuffles with Paddle's generator, which is the model's too.
    state = paddle.get_rng_state()
    paddle.seed(seed)
    try:
        return dataset_class(config, mode, logger, seed)
    finally:
        paddle.set_rng_state(state)


def redraws_each_epoch(dataset: Config) -> bool:
    """What the dataset's `need_reset` will be, which decides its seed before it is built."""
    ratios = dataset.get("ratio_list") or 1
    return dataset.get("name") == "LaTeXOCRDataSet" or min(ratios if isinstance(ratios, list) else [ratios]) < 1


def build_sampler(sampler: Config, dataset: Any) -> Any:
    arguments = copy.deepcopy(sampler)
    return _data_class("sampler", "data", arguments.pop("name", None))(dataset, **arguments)


def build_collate(name: str) -> Any:
    return _data_class("collate_fn", "data.collate_fn", name)()


def build_post_process(config: Config) -> Any:
    postprocess = _module("postprocess")
    # Global is merged over the section, and PaddleX's model_name is not a distillation post-process's.
    shared = {key: value for key, value in config["Global"].items() if key != "model_name"}
    with building("PostProcess"):
        post_process = postprocess.build_post_process(copy.deepcopy(config["PostProcess"]), copy.deepcopy(shared))
    set_reading_order(post_process, config["Global"].get("reading_order"))
    return post_process


def set_reading_order(decoder: Any, order: str | None) -> None:
    """Makes a text decoder follow `Global.reading_order`, in place of the word "arabic" in its dictionary's path."""
    if not hasattr(decoder, "pred_reverse"):
        return
    if order == LOGICAL:
        decoder.pred_reverse = to_logical
    if order or not has_right_to_left("".join(decoder.character)):
        decoder.reverse = order in (LOGICAL, REVERSED)


def build_model(config: Config) -> Any:
    architectures = _module("modeling.architectures")
    with building("Architecture"):
        return architectures.build_model(copy.deepcopy(config["Architecture"]))


def apply_to_static(model: Any, config: Config) -> Any:
    architectures = _module("modeling.architectures")
    with building("Global.to_static"):
        return architectures.apply_to_static(model, copy.deepcopy(config), logging.getLogger("ppocr"))


def build_loss(config: Config) -> Any:
    losses = _module("losses")
    with building("Loss"):
        return losses.build_loss(copy.deepcopy(config["Loss"]))


def build_metric(config: Config) -> Any:
    metrics = _module("metrics")
    with building("Metric"):
        metric = metrics.build_metric(copy.deepcopy(config["Metric"]))
    is_fine_tuning = config["Global"].get("fine_tune") and config["Metric"].get("name") == "RecMetric"
    return TextMetric(metric) if is_fine_tuning else metric


def build_optimizer(config: Config, updates_per_epoch: int, model: Any) -> tuple[Any, Any, Any]:
    """The optimizer, its learning-rate schedule, and its weight-decay schedule or None."""
    optimizer = _module("optimizer")
    with building("Optimizer"):
        built = optimizer.build_optimizer(
            copy.deepcopy(config["Optimizer"]),
            epochs=config["Global"]["epoch_num"],
            step_each_epoch=updates_per_epoch,
            model=model,
        )
    return built[0], built[1], (built[2] if len(built) > 2 else None)


def share_norms_without_cuda(model: Any) -> bool:
    """Converts the model to the checkout's synchronised BatchNorm for NPUs and XPUs, if it has one."""
    has_one = (ROOT / "tools" / "naive_sync_bn.py").is_file()
    if has_one:
        importlib.import_module("tools.naive_sync_bn").convert_syncbn(model)
    return has_one
