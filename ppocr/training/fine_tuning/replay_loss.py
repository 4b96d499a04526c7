"""CTC on the user's lines, plus the distance from the starting model on rendered general text."""

from __future__ import annotations

import math
import random
from dataclasses import dataclass
from typing import Any, Sequence

import numpy as np
import paddle
import paddle.nn.functional as F

from ..runtime.tensors import Fields
from .layers import output_layer
from .new_script import RenderedLine
from .shortlist import Shortlist
from .teacher import InUse, Lesson, Teacher, recording

# For each of the user's lines.
REPLAYED_LINES = 0.5
NEW_SCRIPT_LINES = 0.25

EMBEDDING_WEIGHT = 1.0  # keeps the classes outside the shortlist readable
FEATURE_WEIGHT = 8.0  # where the backbone trains
SAMPLED_CLASSES = 256  # stand in for all that lie outside the shortlist


@dataclass
class ReplayLoss:
    """The model must run `without_output_layer`."""

    model: Any
    ctc: Any
    teacher: Teacher
    shortlist: Shortlist
    new_script: Sequence[RenderedLine]
    replay_weight: float
    replayed_lines: int
    autocast: InUse

    def __call__(self, output: Any, batch: Fields) -> dict[str, paddle.Tensor]:
        embeddings = _embeddings_in(output)
        count = len(embeddings)
        # Left out altogether, these classes would win wherever the model is unsure of a character.
        others = self.shortlist.others
        sampled = np.random.choice(others, min(SAMPLED_CLASSES, len(others))).tolist()
        outputs = self._outputs(sampled, math.log(len(others) / len(sampled)) if sampled else 0)
        terms = {"ctc": self._ctc(F.linear(embeddings, *outputs), batch[1].numpy(), batch[2])}
        if self.new_script:
            lines = random.choices(self.new_script, k=math.ceil(NEW_SCRIPT_LINES * count))
            terms["rendered"] = self._learn(lines, outputs)
        loss = terms["ctc"] + NEW_SCRIPT_LINES * terms.get("rendered", 0)
        if self.replay_weight:
            numbers = random.choices(range(self.replayed_lines), k=math.ceil(REPLAYED_LINES * count))
            terms["replay"] = self._replay(list(map(self.teacher.lesson, numbers)))
            loss = loss + self.replay_weight * terms["replay"]
        return {"loss": loss, **terms}

    def _outputs(self, further: list[int], raised_by: float = 0) -> list[paddle.Tensor]:
        """The output layer's weight and bias for the shortlist, and then for some further classes."""
        layer = output_layer(self.model)
        fixed = self.shortlist.fixed
        trained = self.shortlist.trained
        outputs = []
        for own, start, rise in ((layer.weight, self.teacher.weight, 0), (layer.bias, self.teacher.bias, raised_by)):
            parts = [paddle.to_tensor(start[..., fixed])]
            if trained:
                parts.append(own.index_select(paddle.to_tensor(trained), axis=own.ndim - 1).astype("float32"))
            if further:
                parts.append(paddle.to_tensor(start[..., further] + np.float32(rise)))
            outputs.append(paddle.concat(parts, axis=-1))
        return outputs

    def _ctc(self, logits: paddle.Tensor, labels: np.ndarray, lengths: paddle.Tensor) -> paddle.Tensor:
        return self.ctc(logits, [None, paddle.to_tensor(self.shortlist.places_of(labels)), lengths])["loss"]

    def _embed(self, images: Sequence[np.ndarray]) -> paddle.Tensor:
        with self.autocast():
            return _embeddings_in(self.model(paddle.to_tensor(np.stack(images)))).astype("float32")

    def _learn(self, lines: Sequence[RenderedLine], outputs: list[paddle.Tensor]) -> paddle.Tensor:
        lengths = [len(line.classes) for line in lines]
        labels = np.array([line.classes + [0] * (max(lengths) - len(line.classes)) for line in lines])
        logits = F.linear(self._embed([line.image for line in lines]), *outputs)
        return self._ctc(logits, labels, paddle.to_tensor(lengths))

    def _replay(self, lessons: Sequence[Lesson]) -> paddle.Tensor:
        images, target_features, targets, read = map(np.stack, zip(*lessons))
        listed = self.shortlist.fixed + self.shortlist.trained
        further = sorted(set(read.ravel().tolist()) - set(listed))
        classes = listed + further
        scores = targets @ self.teacher.weight[:, classes] + self.teacher.bias[classes]
        # The floor keeps denormal numbers, which are slow, out of the gradients.
        shares = np.exp(np.maximum(scores - scores.max(axis=-1, keepdims=True), -40))
        shares /= shares.sum(axis=-1, keepdims=True)
        for source, target in self.shortlist.recased.items():
            shares[..., classes.index(target)] += shares[..., classes.index(source)]
            shares[..., classes.index(source)] = 0
        with recording(self.model.backbone) as features:
            embeddings = self._embed(list(images))
        log_shares = F.log_softmax(F.linear(embeddings, *self._outputs(further)))
        entropy = -float(np.sum(shares * np.log(shares + 1e-30)))
        divergence = -(paddle.to_tensor(shares) * log_shares).sum() - entropy
        drift = EMBEDDING_WEIGHT * _drift(embeddings, targets)
        if not features[0].stop_gradient:
            drift = drift + FEATURE_WEIGHT * _drift(features[0].astype("float32"), target_features)
        return (divergence + drift * targets.shape[1]) / len(lessons)


def _embeddings_in(output: Any) -> paddle.Tensor:
    return output[-1] if isinstance(output, (list, tuple)) else output  # a head with return_feats gives two


def _drift(values: paddle.Tensor, targets: np.ndarray) -> paddle.Tensor:
    """The mean squared error as a share of the targets' variance, summed over the lines."""
    gap = values - paddle.to_tensor(targets)
    return (gap * gap).sum() / (targets[0].size * float(targets.var()) + 1e-6)
