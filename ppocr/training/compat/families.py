"""How each family of models is called, and how its metric is fed."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Callable, Tuple

from ..config import Config
from ..runtime.tensors import Fields, to_tensors

Feed = Tuple[Any, ...]  # the metric's arguments
MakeFeed = Callable[[Any, Any, Fields], Feed]  # from the post-process, the predictions and the batch in NumPy

_TAKE_LABELS = "SRN NRTR SAR SEED SVTR SVTR_LCNet SVTR_HGNet SPIN VisionLAN RobustScanner RFL DRRG SATRN ParseQ CPPD"


@dataclass(frozen=True)
class Family:
    call: Callable[[Any, Fields], Any]
    feed: MakeFeed
    training_feed: MakeFeed | None  # None: training batches lack what the metric needs
    resets_by_epoch: bool = False  # the metric takes `epoch_reset`
    can_scale_images: bool = False  # the second field maps predictions back to the original size

    def score(self, metric: Any, arguments: Feed, is_first: bool) -> None:
        metric(*arguments, **({"epoch_reset": is_first} if self.resets_by_epoch else {}))


def _on_images(model: Any, batch: Fields) -> Any:
    return model(batch[0])


def _on_images_and_labels(model: Any, batch: Fields) -> Any:
    return model(batch[0], data=batch[1:])


def _on_batch(model: Any, batch: Fields) -> Any:
    return model(batch)


def _decoded(post: Any, preds: Any, batch: Fields) -> Feed:
    return post(preds, batch[1]), batch


def _decoded_with_batch(post: Any, preds: Any, batch: Fields) -> Feed:
    return (preds if post is None else post(preds, batch)), batch


def _raw(post: Any, preds: Any, batch: Fields) -> Feed:
    return preds, batch


def _counted_symbols(post: Any, preds: Any, batch: Fields) -> Feed:
    return preds[0], batch[2:]


def _formulas(post: Any, preds: Any, batch: Fields) -> Feed:
    return tuple(post(preds, to_tensors(batch[1]), "eval")[:2])


def _training_formulas(post: Any, preds: Any, batch: Fields) -> Feed:
    return tuple(post(preds, batch[1], mode="train")[:2])


_FORMULA = Family(_on_batch, _formulas, lambda post, preds, batch: _training_formulas(post, preds[0], batch), True)
_PLAIN = Family(_on_images, _decoded, _decoded)
_FAMILIES = {
    "table": Family(_on_images_and_labels, _decoded_with_batch, _decoded_with_batch),
    "kie": Family(_on_batch, _decoded_with_batch, _raw),
    "sr": Family(_on_batch, _raw, _raw),
    "can": Family(lambda model, batch: model(batch[:3]), _counted_symbols, _counted_symbols, True),
    "latexocr": replace(_FORMULA, training_feed=_training_formulas),
    "unimernet": _FORMULA,
    "pp_formulanet": _FORMULA,
    "det": replace(_PLAIN, training_feed=None, can_scale_images=True),
    "e2e": replace(_PLAIN, training_feed=None, can_scale_images=True),
}
_TRAINING_FEEDS_BY_LOSS: dict[str, MakeFeed] = {
    "MultiLoss": lambda post, preds, batch: _decoded(post, preds["ctc"], batch),
    "MultiLoss_v2": lambda post, preds, batch: _decoded(post, preds["ctc"], batch),
    "VLLoss": lambda post, preds, batch: (post(preds, batch[1], batch[-1]), batch),
}


def family_named(model_type: Any, takes_labels: bool = False) -> Family:
    """The family of a name that upstream's scripts pass to `program.eval`."""
    family = _FAMILIES.get(model_type, _PLAIN)
    return replace(family, call=_on_images_and_labels) if takes_labels else family


def family_of(config: Config) -> Family:
    algorithm = str(config["Architecture"].get("algorithm")).lower()
    name = algorithm if algorithm in _FAMILIES else model_type(config)
    if algorithm.startswith("pp-formulanet"):
        name = "pp_formulanet"
    family = family_named(name, takes_labels(config))
    feed = _TRAINING_FEEDS_BY_LOSS.get((config.get("Loss") or {}).get("name", ""))
    return replace(family, training_feed=feed) if feed else family


def takes_labels(config: Config) -> bool:
    return any(member.get("algorithm") in _TAKE_LABELS.split() for member in member_configs(config))


def member_configs(config: Config) -> list[Config]:
    """The architecture, or each of those that a distillation model is made of."""
    architecture = config["Architecture"]
    return list(architecture["Models"].values()) if "Models" in architecture else [architecture]


def members(model: Any) -> dict[str, Any]:
    """The model, or each model in a distillation model, by the prefix of its parameters' names."""
    if hasattr(model, "model_name_list"):
        return {f"{name}.": member for name, member in zip(model.model_name_list, model.model_list)}
    return {"": model}


def model_type(config: Config) -> str | None:
    return config["Architecture"].get("model_type") or member_configs(config)[0].get("model_type")


def is_language_model(config: Config) -> bool:
    """Whether it is one of KIE's PaddleNLP models, which upstream keeps in that library's format."""
    return model_type(config) == "kie" and config["Architecture"].get("algorithm") != "SDMGR"
