"""PaddleOCR's published models, by the names that its documentation and PaddleX use."""

from __future__ import annotations

import os
from pathlib import Path

BASE_URL = "https://paddle-model-ecology.bj.bcebos.com/paddlex/official_pretrained_model"

_DETECTORS = "v4_mobile v4_server v5_mobile v5_server v6_tiny v6_small v6_medium"
_V3_LANGUAGES = "arabic chinese_cht cyrillic devanagari japan ka korean latin ta te"
_V5_LANGUAGES = "arabic cyrillic devanagari el en eslav korean latin ta te th"
_CHINESE = "PP-OCRv3_mobile_rec PP-OCRv4_mobile_rec PP-OCRv4_server_rec ch_RepSVTR_rec ch_SVTRv2_rec"

# Each model's dictionary, under ppocr/utils. Detectors have none.
DICTIONARIES: dict[str, str | None] = {
    **{f"PP-OCR{size}_det": None for size in _DETECTORS.split()},
    **dict.fromkeys(_CHINESE.split(), "ppocr_keys_v1.txt"),
    **dict.fromkeys(["en_PP-OCRv3_mobile_rec", "en_PP-OCRv4_mobile_rec"], "en_dict.txt"),
    **dict.fromkeys(["PP-OCRv5_mobile_rec", "PP-OCRv5_server_rec"], "dict/ppocrv5_dict.txt"),
    **dict.fromkeys(["PP-OCRv6_small_rec", "PP-OCRv6_medium_rec"], "dict/ppocrv6_dict.txt"),
    "PP-OCRv6_tiny_rec": "dict/ppocrv6_tiny_dict.txt",
    "PP-OCRv4_server_rec_doc": "dict/ppocrv4_doc_dict.txt",
    **{f"{language}_PP-OCRv3_mobile_rec": f"dict/{language}_dict.txt" for language in _V3_LANGUAGES.split()},
    **{f"{language}_PP-OCRv5_mobile_rec": f"dict/ppocrv5_{language}_dict.txt" for language in _V5_LANGUAGES.split()},
}
NAMES = tuple(DICTIONARIES)


def url_of(name: str) -> str:
    return f"{(os.environ.get('PPOCR_MODEL_URL') or BASE_URL).rstrip('/')}/{name}_pretrained.pdparams"


def paddlex_copy_of(name: str) -> Path:
    """Where `paddleocr` keeps the inference model once it has used it."""
    return Path(os.environ.get("PADDLE_PDX_CACHE_HOME") or Path.home() / ".paddlex", "official_models", name)
