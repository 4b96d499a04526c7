"""Turns label text into arrays."""

from __future__ import annotations

import json
from typing import Any, Sequence

import numpy as np

from ppocr.data import polygons
from ppocr.data.charset import read_characters
from ppocr.data.sample import Sample
from ppocr.registry import look_up

# A larger coordinate, like NaN, is corrupt, and would overflow the polygon libraries.
_MAX_COORDINATE = 1e6


class _TextEncoder:
    """Maps text to class indices. Subclasses put their special tokens before or after the dictionary."""

    tokens_before: tuple[str, ...] = ()
    tokens_after: tuple[str, ...] = ()

    def __init__(
        self, max_text_length: int, character_dict_path: str | None = None, use_space_char: bool = False
    ) -> None:
        self.max_text_len = max_text_length
        self.lower = character_dict_path is None
        characters = read_characters(character_dict_path, use_space_char)
        self.character = [*self.tokens_before, *characters, *self.tokens_after]
        self.dict = {character: index for index, character in enumerate(self.character)}

    def encode(self, text: str) -> list[int] | None:
        """The classes of the known characters. None if the text is too long or wholly unknown; it may be empty."""
        indices = [self.dict[char] for char in (text.lower() if self.lower else text) if char in self.dict]
        return None if len(text) > self.max_text_len or (text and not indices) else indices

    def frame(self, indices: list[int]) -> tuple[list[int], int]:
        """The target sequence, and the index that pads it."""
        return indices, 0

    def __call__(self, data: Sample) -> Sample | None:
        indices = self.encode(data["label"])
        if indices is None:
            return None
        target, padding = self.frame(indices)
        if len(target) > self.max_text_len:
            return None
        data["label"] = np.array(target + [padding] * (self.max_text_len - len(target)), np.int64)
        data["length"] = np.array(len(indices), np.int64)
        return data


class CTCLabelEncode(_TextEncoder):
    tokens_before = ("blank",)

    def __call__(self, data: Sample) -> Sample | None:
        if super().__call__(data) is None:
            return None
        data["label_ace"] = np.bincount(data["label"], minlength=len(self.character))
        return data


class SARLabelEncode(_TextEncoder):
    tokens_after = ("<UKN>", "<BOS/EOS>", "<PAD>")

    def frame(self, indices: list[int]) -> tuple[list[int], int]:
        boundary = self.dict["<BOS/EOS>"]
        return [boundary, *indices, boundary], self.dict["<PAD>"]


class NRTRLabelEncode(_TextEncoder):
    tokens_before = ("blank", "<unk>", "<s>", "</s>")

    def frame(self, indices: list[int]) -> tuple[list[int], int]:
        return [self.tokens_before.index("<s>"), *indices, self.tokens_before.index("</s>")], 0


class MultiLabelEncode:
    """Targets for a CTC head and for the attention head that guides it."""

    def __init__(
        self,
        max_text_length: int,
        character_dict_path: str | None = None,
        use_space_char: bool = False,
        gtc_encode: str | None = None,
    ) -> None:
        guides = {"SARLabelEncode": SARLabelEncode, "NRTRLabelEncode": NRTRLabelEncode}
        guide = look_up("gtc_encode", gtc_encode or "SARLabelEncode", guides)
        self.max_text_len = max_text_length
        self.ctc_encode = CTCLabelEncode(max_text_length, character_dict_path, use_space_char)
        self.gtc_encode = guide(max_text_length, character_dict_path, use_space_char)
        self.guide_key = "label_gtc" if gtc_encode else "label_sar"

    def __call__(self, data: Sample) -> Sample | None:
        ctc = self.ctc_encode({"label": data["label"]})
        guide = self.gtc_encode({"label": data["label"]})
        if ctc is None or guide is None:
            return None
        return {
            "img_path": data.get("img_path"),
            "image": data["image"],
            "label_ctc": ctc["label"],
            self.guide_key: guide["label"],
            "length": ctc["length"],
        }


class ClsLabelEncode:
    def __init__(self, label_list: Sequence[Any]) -> None:
        # YAML reads an unquoted 180 as a number, while label files hold text.
        self.label_list = [str(label) for label in label_list]

    def __call__(self, data: Sample) -> Sample | None:
        if data["label"] not in self.label_list:
            return None
        data["label"] = self.label_list.index(data["label"])
        return data


class DetLabelEncode:
    """Parses a JSON list of boxes, which may be empty. Unreadable (`###`) and degenerate ones are marked ignored."""

    def __call__(self, data: Sample) -> Sample:
        boxes = json.loads(data["label"])
        polys = polygons.stack([box["points"] for box in boxes])
        polys[~(np.abs(polys) < _MAX_COORDINATE).all(axis=(1, 2))] = 0
        texts = [box["transcription"] for box in boxes]
        unreadable = np.array([text in ("*", "###") for text in texts], bool)
        data.update(polys=polys, texts=texts, ignore_tags=unreadable | (polygons.areas(polys) == 0))
        return data
