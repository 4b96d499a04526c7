"""CTC on the user's lines, plus the distance from the starting model on rendered ones. Both use a shortlist of classes.

With 18,000 classes, the output layer would cost more than all else that trains.
"""

from __future__ import annotations

import math
import random
from collections import Counter
from dataclasses import dataclass
from typing import Any, Iterable, Sequence

import numpy as np
import paddle
import paddle.nn.functional as F

from ..runtime.tensors import Fields
from .layers import output_layer
from .teacher import InUse, Lesson, Teacher

REPLAYED_PER_LINE = 0.5
EMBEDDING_WEIGHT = 1.0  # keeps the classes outside the shortlist readable
ONE_CASE = 0.99  # labels with this share of their letters in one case follow a convention
OTHER_CASE_SEEN = 0.1  # if the starting model sees the other case in this share of the letters


@dataclass(frozen=True)
class Shortlist:
    trained: list[int]  # the blank, and the classes that the labels have
    rivals: list[int]  # what else the starting model reads in such images; their outputs stay as they are
    recased: dict[int, int]  # to the class that the labels write for it, if they are all in one case

    @classmethod
    def of(cls, classes: Sequence[str], counts: Counter[str], seen: Iterable[Lesson]) -> Shortlist:
        """`counts` has the labels' characters, and `seen` the starting model's readings of some of their images."""
        index_of = {name: index for index, name in enumerate(classes)}
        trained = {0, *(index_of[name] for name in counts if name in index_of)}
        read = [int(index) for lesson in seen for index in lesson.classes]
        rivals = {*read, *(index for name, index in index_of.items() if name.isascii())} - trained
        recased = {}
        for change in (str.upper, str.lower):
            is_unchanged = _share_changed(counts, change) <= 1 - ONE_CASE
            if is_unchanged and _share_changed(Counter(classes[index] for index in read), change) >= OTHER_CASE_SEEN:
                targets = {index: index_of.get(change(classes[index]), index) for index in sorted(rivals | trained)}
                recased = {index: target for index, target in targets.items() if index != target and target in trained}
        return cls(sorted(trained), sorted(rivals), recased)


def _share_changed(counts: Counter[str], change: Any) -> float:
    cased = {name: count for name, count in counts.items() if name.upper() != name.lower()}
    return sum(count for name, count in cased.items() if change(name) != name) / sum(cased.values()) if cased else 1


@dataclass
class ReplayLoss:
    """The model must run `without_output_layer`."""

    model: Any
    ctc: Any
    teacher: Teacher
    shortlist: Shortlist
    replay_weight: float
    replayed_lines: int
    autocast: InUse

    def __call__(self, embeddings: Any, batch: Fields) -> dict[str, paddle.Tensor]:
        if isinstance(embeddings, (list, tuple)):  # a head with return_feats
            embeddings = embeddings[-1]
        layer = output_layer(self.model)
        ids = paddle.to_tensor(self.shortlist.trained)
        trained = [each.index_select(ids, axis=-1 % each.ndim).astype("float32") for each in (layer.weight, layer.bias)]
        if len(self.shortlist.trained) + len(self.shortlist.rivals) < len(self.teacher.bias):
            # Nothing would stop the blank from outbidding the classes outside the shortlist.
            moves = (ids != 0).astype("float32")
            trained = [each * moves + each.detach() * (1 - moves) for each in trained]
        labels = paddle.to_tensor(np.searchsorted(self.shortlist.trained, batch[1].numpy()).astype("int32"))
        logits = self._logits(embeddings, trained, self.shortlist.rivals)
        ctc = self.ctc(logits, [batch[0], labels, batch[2]])["loss"]
        if not self.replay_weight:
            return {"loss": ctc}
        replay = self._replay(trained, math.ceil(REPLAYED_PER_LINE * len(embeddings)))
        return {"loss": ctc + self.replay_weight * replay, "ctc": ctc, "replay": replay}

    def _logits(self, embeddings: paddle.Tensor, trained: list[paddle.Tensor], rivals: list[int]) -> paddle.Tensor:
        weight, bias = trained
        if rivals:
            weight = paddle.concat([weight, paddle.to_tensor(self.teacher.weight[:, rivals])], axis=1)
            bias = paddle.concat([bias, paddle.to_tensor(self.teacher.bias[rivals])])
        return F.linear(embeddings, weight, bias)

    def _replay(self, trained: list[paddle.Tensor], count: int) -> paddle.Tensor:
        teacher = self.teacher
        shortlist = self.shortlist
        lessons = [teacher.lesson(random.randrange(self.replayed_lines)) for _ in range(count)]
        images, targets, read = map(np.stack, zip(*lessons))
        rivals = sorted({*shortlist.rivals, *read.ravel().tolist()} - set(shortlist.trained))
        classes = shortlist.trained + rivals
        scores = targets @ teacher.weight[:, classes] + teacher.bias[classes]
        # The floor keeps denormal numbers, which are slow, out of the gradients.
        shares = np.exp(np.maximum(scores - scores.max(axis=-1, keepdims=True), -40))
        shares /= shares.sum(axis=-1, keepdims=True)
        for source, target in shortlist.recased.items():
            shares[..., classes.index(target)] += shares[..., classes.index(source)]
            shares[..., classes.index(source)] = 0
        with self.autocast():
            output = self.model(paddle.to_tensor(images))
        embeddings = (output[-1] if isinstance(output, (list, tuple)) else output).astype("float32")
        log_shares = F.log_softmax(self._logits(embeddings, trained, rivals))
        entropy = -float(np.sum(shares * np.log(shares + 1e-30)))
        divergence = -(paddle.to_tensor(shares) * log_shares).sum() - entropy
        gap = embeddings - paddle.to_tensor(targets)
        drift = (gap * gap).sum() / (targets.shape[-1] * float(targets.var()) + 1e-6)
        return (divergence + EMBEDDING_WEIGHT * drift) / count
