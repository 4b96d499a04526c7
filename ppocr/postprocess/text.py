"""Turns class scores into text and labels."""

from __future__ import annotations

import re
from typing import Any, Mapping, Sequence

import numpy as np

from ppocr.data.charset import read_characters

# Within right-to-left text, a run of Latin letters and numbers keeps its own order.
_DIRECTIONAL_UNIT = re.compile(r"[a-zA-Z0-9 :*./%+-]+|.", re.DOTALL)


class CTCLabelDecode:
    """Greedy decoding. Returns (text, confidence) pairs; given labels, returns those decoded as well."""

    def __init__(self, character_dict_path: str | None = None, use_space_char: bool = False) -> None:
        self.character = ["blank", *read_characters(character_dict_path, use_space_char)]
        self.reverse = "arabic" in str(character_dict_path)

    def __call__(self, preds: Any, label: Any = None) -> Any:
        scores = np.asarray(preds[-1] if isinstance(preds, (list, tuple)) else preds)
        best = scores.argmax(axis=2)
        kept = best != 0
        kept[:, 1:] &= best[:, 1:] != best[:, :-1]
        best_scores = np.take_along_axis(scores, best[:, :, None], axis=2)[:, :, 0]
        confidences = np.where(kept, best_scores, 0).sum(axis=1) / np.maximum(kept.sum(axis=1), 1)
        decoded = list(zip(self._spell(best * kept), confidences.tolist()))
        if label is None:
            return decoded
        return decoded, [(text, 1.0) for text in self._spell(np.asarray(label))]

    def _spell(self, rows: np.ndarray) -> list[str]:
        texts = ["".join([self.character[index] for index in row if index]) for row in rows.tolist()]
        return list(map(self.pred_reverse, texts)) if self.reverse else texts

    def pred_reverse(self, text: str) -> str:
        return "".join(reversed(_DIRECTIONAL_UNIT.findall(text)))


class DistillationCTCLabelDecode(CTCLabelDecode):
    def __init__(
        self,
        character_dict_path: str | None = None,
        use_space_char: bool = False,
        model_name: str | Sequence[str] = "student",
        key: str | None = None,
        multi_head: bool = False,
    ) -> None:
        super().__init__(character_dict_path, use_space_char)
        self.model_name = [model_name] if isinstance(model_name, str) else list(model_name)
        self.key = key
        self.multi_head = multi_head

    def __call__(self, preds: Any, label: Any = None) -> dict[str, Any]:
        results = {}
        for name in self.model_name:
            output = preds[name] if self.key is None else preds[name][self.key]
            if self.multi_head and isinstance(output, Mapping):
                output = output["ctc"]
            results[name] = super().__call__(output, label)
        return results


class ClsPostProcess:
    def __init__(self, label_list: Sequence[Any] | None = None, key: str | None = None) -> None:
        self.label_list = label_list
        self.key = key

    def __call__(self, preds: Any, label: Any = None) -> Any:
        scores = np.asarray(preds if self.key is None else preds[self.key])
        names = self.label_list or range(scores.shape[1])
        decoded = [(names[row.argmax()], row.max()) for row in scores]
        if label is None:
            return decoded
        return decoded, [(names[index], 1.0) for index in np.asarray(label).ravel().tolist()]
