"""Distillation terms that compare two networks with each other. A pair is [student, teacher]."""

from __future__ import annotations

from typing import Any, Iterator, Mapping, Sequence

import paddle
import paddle.nn.functional as F
from paddle import Tensor, nn

from ppocr.losses.members import default_db_loss, member_output
from ppocr.losses.recognition import token_mean
from ppocr.registry import choose, require_length

TINY = 1e-10
# "thrink" is how the recipes spell it.
MAP_CHANNELS = {"thrink_maps": 0, "threshold_maps": 1, "binary_maps": 2}


def divergence(log_predicted: Tensor, target: Tensor) -> Tensor:
    """Kullback-Leibler divergence over the last axis."""
    return (target * (paddle.log(target + TINY) - log_predicted)).sum(axis=-1)


def damped_divergence(predicted: Tensor, target: Tensor, eps: float) -> Tensor:
    """Each element's part of the divergence, kept finite where either probability is 0."""
    return target * paddle.log((target + eps) / (predicted + eps) + eps)


def guide_targets(logits: Tensor, batch: Sequence[Tensor]) -> Tensor:
    return batch[2][:, 1 : logits.shape[1] + 1].astype("int64")


class PairLoss(nn.Layer):
    """Subclasses give `compare`."""

    with_total = True

    def __init__(
        self, pairs: Sequence[Any], key: str | None, name: str, multi_head: bool = False, dis_head: str = "ctc"
    ) -> None:
        super().__init__()
        self.model_name_pairs = [pairs] if not pairs or isinstance(pairs[0], str) else list(pairs)
        for pair in self.model_name_pairs:
            require_length("An entry of model_name_pairs", pair, 2)
        self.key, self.name, self.multi_head, self.dis_head = key, name, multi_head, dis_head

    def term_name(self, index: int, pair: Sequence[str]) -> str:
        return f"{self.name}_{index}"

    def forward(self, outputs: Mapping[str, Any], batch: Sequence[Tensor]) -> dict[str, Tensor]:
        terms = dict(self._terms(outputs, batch))
        return {**terms, "loss": sum(terms.values())} if self.with_total else terms

    def _terms(self, outputs: Mapping[str, Any], batch: Sequence[Tensor]) -> Iterator[tuple[str, Tensor]]:
        head = self.dis_head if self.multi_head else None
        for index, pair in enumerate(self.model_name_pairs):
            student, teacher = (member_output(outputs, member, self.key, head) for member in pair)
            yield self.term_name(index, pair), self.compare(student, teacher, batch)


class DistillationDMLLoss(PairLoss):
    """Deep mutual learning (Zhang et al., 2018). Without `use_log` it gives one value per sample."""

    def __init__(
        self,
        model_name_pairs: Sequence[Any],
        name: str = "dml",
        key: str | None = None,
        maps_name: str | None = None,
        act: str | None = None,
        use_log: bool = False,
        dis_head: str = "ctc",
        multi_head: bool = False,
    ) -> None:
        super().__init__(model_name_pairs, key, f"{name}_{maps_name}" if maps_name else name, multi_head, dis_head)
        self.act = choose("DistillationDMLLoss.act", act, {None: None, "softmax": F.softmax, "sigmoid": F.sigmoid})
        self.channel = choose("DistillationDMLLoss.maps_name", maps_name, {None: None, **MAP_CHANNELS})
        self.use_log, self.maps_name = use_log, [maps_name] if maps_name else None

    def compare(self, first: Tensor, second: Tensor, batch: Sequence[Tensor]) -> Tensor:
        if self.channel is not None:
            first, second = first[:, self.channel], second[:, self.channel]
        if self.act is not None:
            first, second = self.act(first) + TINY, self.act(second) + TINY
        if self.use_log:
            return (divergence(first.log(), second) + divergence(second.log(), first)).sum() / (2 * first.shape[0])
        return (damped_divergence(first, second, 1e-5) + damped_divergence(second, first, 1e-5)).mean([1, 2]) / 2


class DistillationKLDivLoss(PairLoss):
    def __init__(
        self,
        model_name_pairs: Sequence[Any],
        name: str = "kl_div",
        key: str | None = None,
        dis_head: str = "ctc",
        multi_head: bool = False,
    ) -> None:
        super().__init__(model_name_pairs, key, name, multi_head, dis_head)

    def compare(self, student: Tensor, teacher: Tensor, batch: Sequence[Tensor]) -> Tensor:
        losses = divergence(F.log_softmax(student), F.softmax(teacher))
        if self.multi_head:
            return token_mean(losses, guide_targets(student, batch) != 0)
        return losses.sum() / student.shape[0]


class DistillationDKDLoss(PairLoss):
    """Decoupled distillation (Zhao et al., 2022) of the guide's logits. Padding counts."""

    def __init__(
        self,
        model_name_pairs: Sequence[Any],
        name: str = "dkd",
        key: str | None = None,
        alpha: float = 1.0,
        beta: float = 1.0,
        temperature: float = 1.0,
        dis_head: str = "ctc",
        multi_head: bool = False,
    ) -> None:
        super().__init__(model_name_pairs, key, name, multi_head, dis_head)
        self.alpha, self.beta, self.temperature = alpha, beta, temperature

    def compare(self, student: Tensor, teacher: Tensor, batch: Sequence[Tensor]) -> Tensor:
        is_right = F.one_hot(guide_targets(student, batch), student.shape[2]).astype(student.dtype)
        student_split, student_wrong = self._decouple(student / self.temperature, is_right)
        teacher_split, teacher_wrong = self._decouple(teacher / self.temperature, is_right)
        right_or_wrong = divergence(F.log_softmax(student_split), F.softmax(teacher_split))
        among_wrong = divergence(F.log_softmax(student_wrong), F.softmax(teacher_wrong))
        return (self.alpha * right_or_wrong + self.beta * among_wrong).mean() * self.temperature**2

    @staticmethod
    def _decouple(logits: Tensor, is_right: Tensor) -> tuple[Tensor, Tensor]:
        """Logits of the right class against all others, and logits among the others."""
        wrong = logits - 1000.0 * is_right
        return paddle.stack([(logits * is_right).sum(axis=2), paddle.logsumexp(wrong, axis=2)], axis=2), wrong


class DistillCTCLogits(PairLoss):
    """Compares which characters two CTC heads see anywhere in the line, so that their steps need not align."""

    with_total = False
    TEMPERATURE = 0.5

    def __init__(self, model_name_pairs: Sequence[Any], name: str = "ctc_logits", key: str | None = None) -> None:
        super().__init__(model_name_pairs, key, name, multi_head=key is not None)

    def compare(self, student: Tensor, teacher: Tensor, batch: Sequence[Tensor]) -> Tensor:
        # Negating the blank's logit keeps it from drowning the characters.
        scale = paddle.concat([-paddle.ones([1]), paddle.ones([student.shape[2] - 1])]) / self.TEMPERATURE
        student, teacher = (
            F.softmax(logits * scale.astype(logits.dtype)).mean(axis=1) for logits in (student, teacher)
        )
        return damped_divergence(student, teacher, 1e-6).sum(axis=1).mean()


class DistillationDistanceLoss(PairLoss):
    with_total = False

    def __init__(
        self,
        model_name_pairs: Sequence[Any],
        name: str = "loss_distance",
        key: str | None = None,
        mode: str = "l2",
        reduction: str = "mean",
    ) -> None:
        super().__init__(model_name_pairs, key, name)
        distances = {"l1": nn.L1Loss, "l2": nn.MSELoss, "smooth_l1": nn.SmoothL1Loss}
        self.loss_func = choose("DistillationDistanceLoss.mode", mode, distances)(reduction=reduction)

    def term_name(self, index: int, pair: Sequence[str]) -> str:
        return f"{self.name}_l2_{pair[0]}_{pair[1]}_{index}"

    def compare(self, student: Tensor, teacher: Tensor, batch: Sequence[Tensor]) -> Tensor:
        return self.loss_func(student, teacher)


class DistillationDilaDBLoss(PairLoss):
    """Trains the student on the teacher's text map, thresholded and grown by one pixel down and to the right."""

    THRESHOLD = 0.3

    def __init__(
        self,
        model_name_pairs: Sequence[Any],
        name: str = "dila_dbloss",
        key: str = "maps",
        alpha: float = 5,
        beta: float = 10,
        main_loss_type: str = "DiceLoss",
        balance_loss: bool = True,
        ohem_ratio: float = 3,
        eps: float = 1e-6,
    ) -> None:
        super().__init__(model_name_pairs, key, name)
        self.db = default_db_loss(type(self).__name__, balance_loss, main_loss_type, alpha, beta, ohem_ratio, eps)

    def term_name(self, index: int, pair: Sequence[str]) -> str:
        return f"{self.name}_{pair[0]}_{pair[1]}"

    def compare(self, student: Tensor, teacher: Tensor, batch: Sequence[Tensor]) -> Tensor:
        text = (teacher[:, :1].detach() > self.THRESHOLD).astype(student.dtype)
        target = F.max_pool2d(text, 2, stride=1, padding=1)[:, 0, :-1, :-1]
        text_term = self.db.alpha * self.db.text_loss(student[:, 0], target, batch[4])
        return text_term + self.db.binary_loss(student[:, 2], target, batch[4])
