"""PaddleOCR's published models, by the names that its documentation and PaddleX use."""

from __future__ import annotations

_DETECTORS = (
    "v6_small v6_medium v6_tiny v5_mobile v5_server v4_mobile v4_server v3_mobile v3_server v4_mobile_seal "
    "v4_server_seal"
)
_V3_LANGUAGES = "arabic chinese_cht cyrillic devanagari japan ka korean latin ta te"
_V5_LANGUAGES = "arabic cyrillic devanagari el en eslav korean latin ta te th"
_CHINESE = "PP-OCRv4_mobile_rec PP-OCRv4_server_rec PP-OCRv3_mobile_rec ch_RepSVTR_rec ch_SVTRv2_rec"

# Each model's dictionary, under ppocr/utils. Detectors have none. Newer models come first, and then smaller ones.
DICTIONARIES: dict[str, str | None] = {
    **{f"PP-OCR{size}_det": None for size in _DETECTORS.split()},
    **dict.fromkeys(["PP-OCRv6_small_rec", "PP-OCRv6_medium_rec"], "dict/ppocrv6_dict.txt"),
    "PP-OCRv6_tiny_rec": "dict/ppocrv6_tiny_dict.txt",
    **dict.fromkeys(["PP-OCRv5_mobile_rec", "PP-OCRv5_server_rec"], "dict/ppocrv5_dict.txt"),
    **{f"{language}_PP-OCRv5_mobile_rec": f"dict/ppocrv5_{language}_dict.txt" for language in _V5_LANGUAGES.split()},
    **dict.fromkeys(_CHINESE.split(), "ppocr_keys_v1.txt"),
    "PP-OCRv4_server_rec_doc": "dict/ppocrv4_doc_dict.txt",
    **dict.fromkeys(["en_PP-OCRv4_mobile_rec", "en_PP-OCRv3_mobile_rec"], "en_dict.txt"),
    **{f"{language}_PP-OCRv3_mobile_rec": f"dict/{language}_dict.txt" for language in _V3_LANGUAGES.split()},
}
NAMES = tuple(DICTIONARIES)
DEFAULTS = {"det": "PP-OCRv6_small_det", "rec": "PP-OCRv6_small_rec"}
# `paddleocr` uses these too, but they are PaddleClas models, for which there is no recipe here.
ORIENTATION_MODELS = ("PP-LCNet_x0_25_textline_ori", "PP-LCNet_x1_0_textline_ori", "PP-LCNet_x1_0_doc_ori")


def names_for(task: str) -> list[str]:
    """The general-purpose models of a task, `det` or `rec`, the most suitable first."""
    return [name for name in NAMES if f"_{task}" in name and "seal" not in name]
