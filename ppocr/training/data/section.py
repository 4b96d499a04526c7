"""One section of a config, `Train` or `Eval`, as the data side reads it."""

from __future__ import annotations

import functools
import os
from dataclasses import dataclass

from ..config import Config
from ..errors import Refusal
from ..options import Options
from ..text.dictionary import Dictionary

DATABASES = "LMDBDataSet"
DATABASE_FILE = "data.mdb"
# A database counts as a label file.
LABEL_FILE_DATASETS = frozenset(
    [
        "SimpleDataSet",
        "MultiScaleDataSet",
        "TextDetDataset",
        "TextRecDataset",
        "MSTextRecDataset",
        "KieDataset",
        DATABASES,
    ]
)

# The encoders that look a label up in the dictionary character by character.
TEXT_ENCODERS = frozenset(
    f"{family}LabelEncode"
    for family in ("CTC", "Multi", "SAR", "NRTR", "Attn", "RFL", "SEED", "SRN", "SATRN", "PREN")
    + ("ParseQ", "ViTSTR", "ABINet", "SPIN", "VL", "CPPD")
)


@dataclass(frozen=True)
class Section:
    config: Config
    mode: str

    @functools.cached_property
    def options(self) -> Options:
        return Options.read(self.config["Global"])

    @property
    def is_training(self) -> bool:
        return self.mode == "Train"

    @property
    def dataset(self) -> Config:
        return self.config[self.mode]["dataset"]

    @property
    def loader(self) -> Config:
        return self.config[self.mode].get("loader") or {}

    @property
    def sampler(self) -> Config | None:
        return self.config[self.mode].get("sampler") if self.is_training else None

    @property
    def seed(self) -> int:
        return self.options.runtime.seed

    @property
    def data_dir(self) -> str:
        return str(self.dataset.get("data_dir") or "")

    @property
    def has_databases(self) -> bool:
        return self.dataset.get("name") == DATABASES

    @property
    def label_files(self) -> list[str]:
        if self.has_databases:
            return sorted(
                os.path.normpath(folder) for folder, _, names in os.walk(self.data_dir) if DATABASE_FILE in names
            )
        paths = self.dataset.get("label_file_list") or []
        return [paths] if isinstance(paths, str) else [str(path) for path in paths]

    @property
    def ratios(self) -> list[float]:
        ratios = self.dataset.get("ratio_list")
        count = len(self.label_files)
        if self.has_databases and isinstance(ratios, list) and len(ratios) != count:
            ratios = ratios[0] if len(ratios) == 1 else None  # PaddleOCR ignores the list, so it is never refused
        if not isinstance(ratios, list):
            ratios = [1.0 if ratios is None else ratios] * count
        if len(ratios) != count or not all(isinstance(ratio, (int, float)) and ratio >= 0 for ratio in ratios):
            raise Refusal(
                f"{self.key('ratio_list')} is {ratios}, but it needs one number, 0 or more, for each of the {count} "
                f"files in label_file_list, such as {[1.0] * count}."
            )
        return [float(ratio) for ratio in ratios]

    @property
    def transform_names(self) -> list[str]:
        return [next(iter(transform)) for transform in self.dataset.get("transforms") or []]

    @property
    def text_encoder(self) -> str | None:
        return next((name for name in self.transform_names if name in TEXT_ENCODERS), None)

    @functools.cached_property
    def dictionary(self) -> Dictionary:
        """The label encoder's. The config must be resolved."""
        return Dictionary.of(self.arguments(self.text_encoder or ""))

    @property
    def has_boxes(self) -> bool:
        return "DetLabelEncode" in self.transform_names

    @property
    def has_classes(self) -> bool:
        return "ClsLabelEncode" in self.transform_names

    @property
    def ignores_orientation(self) -> bool:
        return bool(self.arguments("DecodeImage").get("ignore_orientation"))

    @property
    def field_names(self) -> list[str]:
        return list(self.arguments("KeepKeys").get("keep_keys") or [])

    def arguments(self, transform_name: str) -> Config:
        """What a transform is built with. As upstream has it, `Global` wins over the transform's own keys."""
        for transform in self.dataset.get("transforms") or []:
            if transform_name in transform:
                return {**(transform[transform_name] or {}), **self.config["Global"]}
        return {}

    def key(self, name: str) -> str:
        return f"{self.mode}.dataset.{name}"


def sections_of(config: Config) -> list[Section]:
    return [Section(config, mode) for mode in ("Train", "Eval") if (config.get(mode) or {}).get("dataset")]
