"""Which of PaddleOCR's components belong together. A name that is not listed may be a host's, and is never judged."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Mapping, NamedTuple

from ..compat.families import member_configs, model_type
from ..config import Config
from ..data.section import sections_of


@dataclass(frozen=True)
class ModelKind:
    title: str
    names: Mapping[str, str]  # for each role, the components that can fill it, the usual one first

    def takes(self, role: str) -> list[str]:
        return self.names.get(role, "").split()


class Part(NamedTuple):
    role: str
    key: str
    name: str


_TEXT = {"model_type": "rec", "Neck": "SequenceEncoder", "Metric": "RecMetric ClsMetric"}
_CTC = {**_TEXT, "PostProcess": "CTCLabelDecode DistillationCTCLabelDecode"}
DETECTOR = ModelKind(
    "a DB detector",
    {
        "model_type": "det",
        "Neck": "DBFPN RSEFPN RepLKFPN LKPAN RepLKPAN",
        "Head": "DBHead PFHeadLocal",
        "Loss": "DBLoss",
        "PostProcess": "DBPostProcess DistillationDBPostProcess",
        "Metric": "DetMetric",
        "encoder": "DetLabelEncode",
    },
)
GUIDED = ModelKind(
    "a recogniser with two heads",
    {**_CTC, "Head": "MultiHead", "Loss": "MultiLoss", "encoder": "MultiLabelEncode CTCLabelEncode"},
)
CTC = ModelKind(
    "a CTC recogniser",
    {**_CTC, "Head": "CTCHead MultiHead", "Loss": "CTCLoss", "encoder": "CTCLabelEncode MultiLabelEncode"},
)
ATTENTION = ModelKind(
    "an attention recogniser",
    {
        **_TEXT,
        "Head": "SARHead AttentionHead Transformer",
        "Loss": "SARLoss NRTRLoss AttentionLoss",
        "PostProcess": "SARLabelDecode NRTRLabelDecode AttnLabelDecode",
        "encoder": "SARLabelEncode NRTRLabelEncode AttnLabelEncode",
    },
)
CLASSIFIER = ModelKind(
    "a classifier",
    {
        "model_type": "cls",
        "Head": "ClsHead",
        "Loss": "ClsLoss",
        "PostProcess": "ClsPostProcess",
        "Metric": "ClsMetric RecMetric",
        "encoder": "ClsLabelEncode",
    },
)
KINDS = (DETECTOR, GUIDED, CTC, ATTENTION, CLASSIFIER)


def architectures(config: Config) -> dict[str, Config]:
    """The network, or each of a distillation model's, by its key."""
    names = [f"Architecture.Models.{name}" for name in config["Architecture"].get("Models") or ()]
    return dict(zip(names or ["Architecture"], member_configs(config)))


def name_in(section: Any, key: str = "name") -> str:
    return str(section.get(key) or "") if isinstance(section, dict) else ""


def parts_of(config: Config) -> list[Part]:
    parts = [
        Part(role, f"{key}.{role}.name", name_in(architecture.get(role)))
        for role in ("Head", "Neck")
        for key, architecture in architectures(config).items()
    ]
    metric_key = "base_metric_name" if name_in(config["Metric"]) == "DistillationMetric" else "name"
    parts += [
        Part("Loss", "Loss.name", name_in(config["Loss"])),
        Part("PostProcess", "PostProcess.name", name_in(config["PostProcess"])),
        Part("Metric", f"Metric.{metric_key}", name_in(config["Metric"], metric_key)),
        Part("model_type", "Architecture.model_type", str(model_type(config))),
    ]
    for section in sections_of(config):
        key = f"The label encoder in {section.key('transforms')}"
        parts += [Part("encoder", key, name) for name in section.transform_names]
    return [part for part in parts if any(part.name in kind.takes(part.role) for kind in KINDS)]


def kind_of(config: Config) -> ModelKind | None:
    """The kind that most of the components belong to. None if the head is not one of those listed."""
    parts = parts_of(config)
    if not any(part.role == "Head" for part in parts):
        return None

    def votes(kind: ModelKind) -> float:
        roles = {part.role for part in parts if part.name in kind.takes(part.role)}
        return len(roles) + 0.5 * ("Head" in roles)

    return max(KINDS, key=votes)
