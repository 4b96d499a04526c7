"""Finds sections of a config that disagree about the model. Each check yields messages that name both keys."""

from __future__ import annotations

import re
from typing import Any, Iterator

from ..compat.families import takes_labels
from ..config import Config
from ..config.advice import as_overrides
from ..data.section import Section
from . import model_kinds
from .model_kinds import architectures, kind_of, name_in, parts_of

# Each guide of a MultiHead, with its loss and its label encoder.
GUIDES = {"SARHead": ("SARLoss", "SARLabelEncode"), "NRTRHead": ("NRTRLoss", "NRTRLabelEncode")}
_SIZE_SETTING = re.compile(r"channels|dim|size|stride|heads")


def foreign_parts(config: Config) -> Iterator[str]:
    kind = kind_of(config)
    parts = parts_of(config)
    if kind is None:
        return
    fitting = [part for part in parts if part.name in kind.takes(part.role)]
    witnesses = ", ".join(f"{part.key} is {part.name}" for part in fitting if part.role not in ("encoder", "Neck"))
    for part in (part for part in parts if part not in fitting):
        usual = next(iter(kind.takes(part.role)), "none")
        yield f"{part.key} is {part.name}, but {kind.title} takes {usual}, and this config is one: {witnesses}."


def guide_of(config: Config) -> tuple[str, str] | None:
    """The key of the list that names a MultiHead's guide, and that name."""
    for key, architecture in architectures(config).items():
        for name in _names_in((architecture.get("Head") or {}).get("head_list")):
            if name in GUIDES:
                return f"{key}.Head.head_list", name
    return None


def foreign_guide(config: Config) -> Iterator[str]:
    guide = guide_of(config)
    if guide is None or kind_of(config) is not model_kinds.GUIDED:
        return
    key, name = guide
    section = Section(config, "Train")
    loss, encoder = GUIDES[name]
    for term in _names_in(config["Loss"].get("loss_config_list")):
        if term != loss and any(term == other for other, _ in GUIDES.values()):
            yield f"Loss.loss_config_list has {term}, but {key} has {name}, which takes {loss}."
    given = section.arguments("MultiLabelEncode").get("gtc_encode") or "SARLabelEncode"
    if "MultiLabelEncode" in section.transform_names and given != encoder:
        setting = section.key("transforms.MultiLabelEncode.gtc_encode")
        yield f"{setting} is {given}, but {key} has {name}, which takes {encoder}."
    if not takes_labels(config):
        yield (
            f"Architecture.algorithm is {config['Architecture'].get('algorithm')}, which gives the head no labels, "
            f"but {name} in {key} needs them. Use {as_overrides({'Architecture.algorithm': 'SVTR_LCNet'})}"
        )


def class_counts(config: Config) -> tuple[list[Any], int] | None:
    """A classifier's labels and its number of outputs, if the two differ."""
    labels = Section(config, "Train").arguments("ClsLabelEncode").get("label_list")
    outputs = (config["Architecture"].get("Head") or {}).get("class_dim")
    if isinstance(labels, list) and isinstance(outputs, int) and len(labels) != outputs:
        return labels, outputs
    return None


def uneven_classes(config: Config) -> Iterator[str]:
    counts = class_counts(config)
    if counts:
        yield (
            f"Global.label_list has {len(counts[0])} classes, but Architecture.Head.class_dim is {counts[1]}. The head "
            "needs one output for each: change the list, or use "
            f"{as_overrides({'Architecture.Head.class_dim': len(counts[0])})}"
        )


def unknown_members(config: Config) -> Iterator[str]:
    members = list(config["Architecture"].get("Models") or ())
    named = {
        "PostProcess.model_name": config["PostProcess"].get("model_name"),
        "Metric.key": config["Metric"].get("key"),
    }
    for term in config["Loss"].get("loss_config_list") or ():
        for name, settings in term.items():
            for key in ("model_name_list", "model_name_pairs"):
                named[f"Loss.loss_config_list.{name}.{key}"] = (settings or {}).get(key)
    for key, value in named.items() if members else ():
        for name in (name for name in _flattened(value) if name not in members):
            yield f"{key} names {name}, but Architecture.Models has only {', '.join(members)}."


def missing_neck(config: Config) -> Iterator[str]:
    kind = kind_of(config)
    for key, architecture in architectures(config).items():
        head = name_in(architecture.get("Head"))
        lacks_one = head in ("DBHead", "PFHeadLocal", "CTCHead") and not architecture.get("Neck")
        if lacks_one and kind and kind.takes("Neck"):
            yield f"{key}.Neck is empty, but {key}.Head.name is {head}, which needs, say, {kind.takes('Neck')[0]}."


def uneven_neck(config: Config) -> Iterator[str]:
    for key, architecture in architectures(config).items():
        neck = architecture.get("Neck") or {}
        is_pyramid = name_in(neck) in model_kinds.DETECTOR.takes("Neck")
        if is_pyramid and (neck["out_channels"] % 4 or not neck["out_channels"]):
            setting = f"{key}.Neck.out_channels"
            better = 4 * (neck["out_channels"] // 4 + 1)
            yield (
                f"{setting} is {neck['out_channels']}, but it must be a multiple of 4, since {key}.Head gets a quarter "
                f"from each level. Use {as_overrides({setting: better})}"
            )


def describe_network(config: Config) -> Iterator[str]:
    """Its parts and their sizes, for a failure that no check explains."""
    for key, architecture in architectures(config).items():
        parts = []
        for role in filter(architecture.get, ("Transform", "Backbone", "Neck", "Head")):
            part = architecture[role]
            sizes = [f"{setting}: {value}" for setting, value in part.items() if _SIZE_SETTING.search(str(setting))]
            parts.append(f"{key}.{role} ({', '.join([name_in(part) or 'with no name', *sizes])})")
        yield f"The model is {', then '.join(parts)}."


def _names_in(entries: Any) -> list[str]:
    return [name for entry in entries or () for name in entry]


def _flattened(value: Any) -> list[Any]:
    return [name for item in value for name in _flattened(item)] if isinstance(value, list) else [value] * bool(value)
