"""The dictionaries that upstream's recipes and published models use: their SHA-256, and how to get each one."""

from __future__ import annotations

import contextlib
import hashlib
import os
from pathlib import Path

from ..errors import Refusal
from ..runtime import downloads, files
from . import model_hosts, published

COMMIT = "1af0448a200eae430b9addb40e7118d67f9840ab"
BASE_URL = f"https://raw.githubusercontent.com/PaddlePaddle/PaddleOCR/{COMMIT}"
FOLDER = "ppocr/utils"

SHA256 = {
    "EN_symbol_dict.txt": "851dfc1ebb105245410e2cde220b8610194b8a50f9d70b9e839795bbcb3587fb",
    "dict/ar_dict.txt": "6e8d24e8eb45635cee81f7cac5694f632fac7fd0c664ab2b2b798abd28f97ff0",
    "dict/arabic_dict.txt": "637c27c88512c22089bef927b34ada08f748dc132ac70facd68d8202384c2726",
    "dict/be_dict.txt": "2fe10f4c9f3f8f8830645fadfac4a8c4ca3ddead9a72b4edd8d2244b506e5adb",
    "dict/bn_dict.txt": "d509abad601cf33158113d796ce76585c4f50a51b3568002b4d4fcffbc5489d9",
    "dict/chinese_cht_dict.txt": "832551fee1f2fbc97508772d81ebdc8dba12c00de97a35c71c9ddf43ddac1a83",
    "dict/cyrillic_dict.txt": "369a82c6c8c479784a5d726448b83b1eafb5fef0a4129a5eaa3929625ddcd132",
    "dict/devanagari_dict.txt": "b5f1be6d8bbff1a19fb96c5d4ca96a423380234bb7d2ce0e07b5838adb4d18ea",
    "dict/fa_dict.txt": "e46379da738faf556560468e333e0add75feb2698349298374a38b19d945dcae",
    "dict/french_dict.txt": "b77870a69f833120eb2120889acd19ae79f6cd9fdedc03bdc6b3b40aeb0c92df",
    "dict/german_dict.txt": "79f9988bf85879b0ded6204c0aadfca91eb86f1e4c98268be7fe194ccc670962",
    "dict/hebrew_dict.txt": "d838d6018851a0929f7089010128200ced1397778c7741c8e927f1f16e1c7d22",
    "dict/it_dict.txt": "4fedfb1920eddd6dced38c73caac39ab422fde3de29b6901727ca64de913928d",
    "dict/japan_dict.txt": "1dcfcb41eec90576a945b3084f22ade11ced506e24f14879245b071698f308e8",
    "dict/ka_dict.txt": "fad3f765943275eec2134a6fbc9b52785426641104d4e7db3a159dc73f341dde",
    "dict/korean_dict.txt": "aa1fdc8ae8f7cd40a0ec4edb472eb0421e11427e6ccfee9915440742c18b0a20",
    "dict/latex_symbol_dict.txt": "20ab2e20273365103c346cadd89e0a164906ced4ab5e1e6cec18edf482f291a0",
    "dict/latin_dict.txt": "8e6d4e3629788c35c31f7e530287d6147b549bb7a265bd6708bb281134429e2c",
    "dict/oc_dict.txt": "e1e765a4aafd0040624ad45f89ee4d16f54f22f172ff7ecf82db37f73b375de5",
    "dict/parseq_dict.txt": "851dfc1ebb105245410e2cde220b8610194b8a50f9d70b9e839795bbcb3587fb",
    "dict/ppocrv4_doc_dict.txt": "a5bc3887c43c901e5a3f97b13ffadf1c5754ede7cc8c9f5abe22e875a7c48372",
    "dict/ppocrv5_arabic_dict.txt": "7f92f7dbb9b75a4787a83bfb4f6d14a8ab515525130c9d40a9036f61cf6999e9",
    "dict/ppocrv5_cyrillic_dict.txt": "db40aa52ceb112055be80c694afdf655d5d2c4f7873704524cc16a447ca913ba",
    "dict/ppocrv5_devanagari_dict.txt": "09c7440bfc5477e5c41052304b6b185aff8c4a5e8b2b4c23c1c706f6fe1ee9fc",
    "dict/ppocrv5_dict.txt": "d1979e9f794c464c0d2e0b70a7fe14dd978e9dc644c0e71f14158cdf8342af1b",
    "dict/ppocrv5_el_dict.txt": "31defc62c0c3ad3674a82da6192226a2ba98ef4ff014a7045cb88d59f9c3de31",
    "dict/ppocrv5_en_dict.txt": "e025a66d31f327ba0c232e03f407ae8d105e1e709e7ccb3f408aa778c24e70d6",
    "dict/ppocrv5_eslav_dict.txt": "3e95f1581557162870cacdba5af91a4c6be2890710d395b0c3c7578e7ee5e6eb",
    "dict/ppocrv5_korean_dict.txt": "a88071c68c01707489baa79ebe0405b7beb5cca229f4fc94cc3ef992328802d7",
    "dict/ppocrv5_latin_dict.txt": "ccbcc45730b3fbbd9050c5bc74db6a99067141ef1035e3d14889a84a6b9b1aff",
    "dict/ppocrv5_ta_dict.txt": "85b541352ae18dc6ba6d47152d8bf8adff6b0266e605d2eef2990c1bf466117b",
    "dict/ppocrv5_te_dict.txt": "42f83f5d3fdb50778e4fa5b66c58d99a59ab7792151c5e74f34b8ffd7b61c9d6",
    "dict/ppocrv5_th_dict.txt": "57f5406f94bb6688fb7077f7be65f08bbd71cecf48c01ea26c522cb5c4836b7a",
    "dict/ppocrv6_dict.txt": "b5f2bfe2bdd9448429e3e82b51c789775d9b42f2403d082b00662eb77e401c5d",
    "dict/ppocrv6_tiny_dict.txt": "c5cbe34ef40c29c4df07ed012bf96569cb69a2d2a01a07027e9f13cb832bd9cd",
    "dict/pu_dict.txt": "4732ea2c497ed31f96150bdbf43e191ef7f9d65fedfcb21d092e8785efe8793f",
    "dict/rs_dict.txt": "9518bd2c437d3455d159a7704017c16ae4a74e4b2c494d3db54be0181dcd6f1b",
    "dict/rsc_dict.txt": "c9663355bb3706960e57af5e4704feb02c9ff3ead0329addbe1cd2bee68843c5",
    "dict/ru_dict.txt": "d06f34bb0a13e1461a99c14977447736b535e803d51ade9d4f745beaa3da7e44",
    "dict/samaritan_dict.txt": "1d90fb601d91c4ea91d790796a42146a6f977a1ee38e14cd2e9f37aa45156830",
    "dict/spin_dict.txt": "dceb9255c6319245dda3b559b64aea94d408955d6f331300d594c810d1f5b04b",
    "dict/syriac_dict.txt": "701410ceda941790b21b64edbe30072d895ad65913d87818c2ee761995491187",
    "dict/ta_dict.txt": "e93e694814afd9ff1e918b6f4bb4267fb4c65a9344ee5d7464f9135b90c0a270",
    "dict/table_master_structure_dict.txt": "234e25aa46080740a992693cd4c1a7bbc91c435ac44158edd1f42f0163d5e8ae",
    "dict/table_structure_dict.txt": "1e2375e0be0ea6627fda5c5aa60abde65c62defaefc015d00cb49b88736bc170",
    "dict/table_structure_dict_ch.txt": "68d344a84b726e043f390122240ff2b2ced2949b2a80ce9b61ae955054d190ef",
    "dict/te_dict.txt": "ee9946a60d7701977474e89883694a4ca20eaa3868a23334bf7940dcd008f0f9",
    "dict/uk_dict.txt": "e485e475e4f9656854338714909ea8c536cebcb833c47aa151207c32e0247f5b",
    "dict/ur_dict.txt": "63d2fcaaeaa5b5ec805630f8736e084bf9617139664cdee45ad8ebc6f45cac9f",
    "dict/xi_dict.txt": "d665d9df4d49f96ff3cd1dcf2d53084d00fe1670747dd9a93b58b9dda10efa15",
    "dict90.txt": "74cb151bb2eedcff2159e2d36000cf9c3e3f59ce319c76183042c3b1ef67faf1",
    "en_dict.txt": "5662df9d2d03f0e8ca0d3b0649d6acbab904b6a14b3d3521463c71c37c668ce3",
    "ic15_dict.txt": "71e9aa833ec424844f3670bb5f1a2851867b9ce963f78df531e45d3a4c77dd72",
    "ppocr_keys_v1.txt": "a1c84d9bdb9ab29043c58896224d32941783eb821629618416dcb08f12886492",
}


def cache_path(name: str) -> Path:
    return downloads.cache_dir() / "dictionaries" / Path(name).name


def is_cached(name: str) -> bool:
    return files.sha256_of(cache_path(name)) == SHA256[name]


def fetch(name: str) -> Path:
    """The cached copy of a dictionary in `SHA256`. GitHub is asked last, since it is blocked in China."""
    models = [model for model, dictionary in published.DICTIONARIES.items() if dictionary == name]
    if not is_cached(name):
        remember(of_models(models) or [])
    mirror = os.environ.get("PPOCR_DICTIONARY_URL") or BASE_URL
    return downloads.fetch(f"{mirror.rstrip('/')}/{FOLDER}/{name}", cache_path(name), SHA256[name])


def of_models(models: list[str]) -> list[str] | None:
    """The characters in the inference.yml of one of these published models: a cached one's, or else the first's."""
    cached = (model_hosts.cached_folder(model, model_hosts.DESCRIPTION) for model in models)
    folder = next(filter(None, cached), None)
    with contextlib.suppress(Refusal):
        if not folder and models and not os.environ.get("PPOCR_DICTIONARY_URL"):
            folder = model_hosts.download_folder(models[0], [model_hosts.DESCRIPTION])
        if folder:
            return model_hosts.characters_in(model_hosts.read_description(folder / model_hosts.DESCRIPTION))
    return None


def remember(entries: list[str]) -> None:
    """If these are one of upstream's dictionaries, caches it for the recipes that name it."""
    for text in ("\n".join(entries), "\n".join([*entries, ""])):
        digest = hashlib.sha256(text.encode()).hexdigest()
        for name in SHA256:
            if SHA256[name] == digest and not is_cached(name):
                with contextlib.suppress(OSError):
                    files.write_text(cache_path(name), text)
