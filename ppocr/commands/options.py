"""The `Global` keys that only these commands read."""

from __future__ import annotations

from dataclasses import dataclass

from ppocr.training.option_kinds import PATH, OptionGroup, option


@dataclass(frozen=True)
class InferOptions(OptionGroup):
    infer_img: str | None = option(PATH)
    infer_list: str | None = option(PATH)
    save_res_path: str | None = option(PATH)


@dataclass(frozen=True)
class ExportOptions(OptionGroup):
    save_inference_dir: str | None = option(PATH)
