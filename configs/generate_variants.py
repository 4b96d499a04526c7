"""Writes the recipes that differ from another only in a few values: the languages, and PaddleOCR 2.x's file names.

Run it after changing a recipe that others are made from: python configs/generate_variants.py
"""

from __future__ import annotations

from pathlib import Path
from typing import Any, Iterator, NamedTuple

import yaml

CONFIGS = Path(__file__).parent

V3_LANGUAGES = {
    "arabic": "Arabic script",
    "chinese_cht": "Traditional Chinese",
    "cyrillic": "Cyrillic script",
    "devanagari": "Devanagari script",
    "japan": "Japanese",
    "ka": "Kannada",
    "korean": "Korean",
    "latin": "Latin scripts",
    "ta": "Tamil",
    "te": "Telugu",
}
V5_LANGUAGES = {
    **{code: V3_LANGUAGES[code] for code in ("arabic", "cyrillic", "devanagari", "korean", "ta", "te")},
    "el": "Greek",
    "eslav": "East Slavic languages",
    "th": "Thai",
}
LITE_LANGUAGES = {
    **{code: V3_LANGUAGES[code] for code in ("arabic", "cyrillic", "devanagari", "japan", "korean")},
    **{code: code.title() for code in ("french", "german", "hebrew", "samaritan", "syriac")},
    "en_number": "English",
}
LITE_WITHOUT_SPACE = ("french", "german", "japan", "korean")

# PaddleOCR 2.x's name: today's name, and the output folder that 2.x tutorials expect where it differs.
OLD_NAMES = {
    "det/ch_PP-OCRv3/ch_PP-OCRv3_det_cml": ("det/PP-OCRv3/PP-OCRv3_det_cml", None),
    "det/ch_PP-OCRv3/ch_PP-OCRv3_det_dml": ("det/PP-OCRv3/PP-OCRv3_det_dml", None),
    "det/ch_PP-OCRv3/ch_PP-OCRv3_det_student": ("det/PP-OCRv3/PP-OCRv3_mobile_det", "./output/ch_PP-OCR_V3_det/"),
    "det/ch_PP-OCRv4/ch_PP-OCRv4_det_cml": ("det/PP-OCRv4/PP-OCRv4_det_cml", None),
    "det/ch_PP-OCRv4/ch_PP-OCRv4_det_student": ("det/PP-OCRv4/PP-OCRv4_mobile_det", "./output/ch_PP-OCRv4"),
    "det/ch_PP-OCRv4/ch_PP-OCRv4_det_teacher": ("det/PP-OCRv4/PP-OCRv4_server_det", "./output/ch_PP-OCRv4"),
    "rec/PP-OCRv3/ch_PP-OCRv3_rec": ("rec/PP-OCRv3/PP-OCRv3_mobile_rec", None),
    "rec/PP-OCRv3/ch_PP-OCRv3_rec_distillation": ("rec/PP-OCRv3/PP-OCRv3_mobile_rec_distillation", None),
    "rec/PP-OCRv3/en_PP-OCRv3_rec": ("rec/PP-OCRv3/en_PP-OCRv3_mobile_rec", None),
    "rec/PP-OCRv4/ch_PP-OCRv4_rec_distill": ("rec/PP-OCRv4/PP-OCRv4_mobile_rec_distillation", None),
    "rec/PP-OCRv4/en_PP-OCRv4_rec": ("rec/PP-OCRv4/en_PP-OCRv4_mobile_rec", None),
    **{
        f"rec/PP-OCRv4/ch_PP-OCRv4_rec{backbone}{speed}": (f"rec/PP-OCRv4/PP-OCRv4_{size}_rec{speed}", None)
        for backbone, size in (("", "mobile"), ("_hgnet", "server"))
        for speed in ("", "_ampO2_ultra", "_fp32_ultra")
    },
}


class Variant(NamedTuple):
    path: str
    source: str
    title: str | None
    values: dict[str, str]  # dotted key: YAML text


def v3_variants() -> Iterator[Variant]:
    for code, language in V3_LANGUAGES.items():
        values = {
            "Global.model_name": f"{code}_PP-OCRv3_mobile_rec",
            "Global.character_dict_path": f"ppocr/utils/dict/{code}_dict.txt",
            "Global.save_model_dir": f"./output/v3_{code}_mobile",
            "Global.save_res_path": f"./output/rec/predicts_ppocrv3_{code}.txt",
        }
        for name in ("mobile_rec.yaml" if code == "chinese_cht" else "mobile_rec.yml", "rec.yml"):
            path = f"rec/PP-OCRv3/multi_language/{code}_PP-OCRv3_{name}"
            title = f"PP-OCRv3 mobile recognition, for {language}."
            yield Variant(path, "rec/PP-OCRv3/en_PP-OCRv3_mobile_rec.yml", title, values)


def v5_variants() -> Iterator[Variant]:
    folder = "rec/PP-OCRv5/multi_language"
    for code, language in V5_LANGUAGES.items():
        values = {
            "Global.model_name": f"{code}_PP-OCRv5_mobile_rec",
            "Global.character_dict_path": f"./ppocr/utils/dict/ppocrv5_{code}_dict.txt",
            "Global.save_model_dir": f"./output/{code}_rec_ppocr_v5",
            "Global.save_res_path": f"./output/rec/predicts_{code}_ppocrv5.txt",
        }
        path = f"{folder}/{code}_PP-OCRv5_mobile_rec.{'yml' if code in ('eslav', 'korean') else 'yaml'}"
        title = f"PP-OCRv5 mobile recognition, for {language}."
        yield Variant(path, f"{folder}/en_PP-OCRv5_mobile_rec.yaml", title, values)


def lite_variants() -> Iterator[Variant]:
    for code, language in LITE_LANGUAGES.items():
        plain_lists = code in (*LITE_WITHOUT_SPACE, "en_number")
        train, val = ("train_list", "eval_list") if plain_lists else (f"{code}_train", f"{code}_val")
        dictionary = "en_dict.txt" if code == "en_number" else f"dict/{code}_dict.txt"
        values = {
            "Global.character_dict_path": f"ppocr/utils/{dictionary}",
            "Global.use_space_char": "false" if code in LITE_WITHOUT_SPACE else "true",
            "Global.save_model_dir": f"./output/rec_{code}_lite",
            "Train.dataset.label_file_list": f"[train_data/{train}.txt]",
            "Eval.dataset.label_file_list": f"[train_data/{val}.txt]",
        }
        path, source = (f"rec/multi_language/rec_{name}_lite_train.yml" for name in (code, "latin"))
        yield Variant(path, source, f"The first PP-OCR mobile recogniser, for {language}.", values)


def gtc_variants() -> Iterator[Variant]:
    """PaddleOCR also has the SVTRv2 family under these names, with their own output folders."""
    for model in ("SVTRv2", "RepSVTR"):
        name = f"ch_{model}_rec"
        values = {"Global.save_model_dir": f"./output/{name}_gtc"}
        yield Variant(f"rec/SVTRv2/{name}_gtc.yml", f"rec/SVTRv2/{name}.yml", None, values)
    values = {
        "Global.save_model_dir": "./output/ch_SVTRv2_rec_gtc_distill_lr00002/",
        "Global.save_res_path": "./output/rec/predicts_svtrv2_gtc_distill.txt",
        "Architecture.Models.Teacher.pretrained": "./output/ch_SVTRv2_rec_gtc/best_accuracy",
        "Architecture.Models.Student.pretrained": "./output/ch_RepSVTR_rec_gtc/best_accuracy",
    }
    yield Variant("rec/SVTRv2/ch_SVTRv2_rec_gtc_distill.yml", "rec/SVTRv2/ch_SVTRv2_rec_distillation.yml", None, values)


def variants() -> Iterator[Variant]:
    yield from v3_variants()
    yield from v5_variants()
    yield from lite_variants()
    yield from gtc_variants()
    for old, (new, output) in OLD_NAMES.items():
        yield Variant(f"{old}.yml", f"{new}.yml", None, {"Global.save_model_dir": output} if output else {})


def locate(node: Any, dotted_key: str) -> tuple[int, int]:
    """Where a value stands in the text, so that replacing it keeps the comments and anchors around it."""
    for key in dotted_key.split("."):
        node = {name.value: value for name, value in node.value}[key]
    return node.start_mark.index, node.end_mark.index


def render(variant: Variant) -> str:
    title, text = (CONFIGS / variant.source).read_text(encoding="utf-8").split("\n", 1)
    root = yaml.compose(text, yaml.SafeLoader)
    for (start, end), value in sorted(((locate(root, k), v) for k, v in variant.values.items()), reverse=True):
        text = text[:start] + value + text[end:]
    origin = f"# Written by configs/generate_variants.py from {Path(variant.source).name}. Edit a copy."
    return "\n".join([f"# {variant.title}" if variant.title else title, origin, text])


def main() -> None:
    for variant in variants():
        path = CONFIGS / variant.path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(render(variant).encode("utf-8"))


if __name__ == "__main__":
    main()
