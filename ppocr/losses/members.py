"""Distillation terms that compare each listed network with the labels."""

from __future__ import annotations

import logging
from typing import Any, Mapping, Sequence

from paddle import Tensor, nn

from ppocr.losses.db import DBLoss
from ppocr.losses.recognition import CTCLoss, NRTRLoss, SARLoss, head_batch

DB_DEFAULTS = (True, "DiceLoss", 5, 10, 3, 1e-6)


def member_output(outputs: Mapping[str, Any], member: str, key: str | None, head: str | None = None) -> Any:
    """Follows a term's model name, `key` and head into a DistillationModel's output."""
    found: Any = outputs
    for step in (member, key, head):
        if step is None:
            continue
        if not isinstance(found, Mapping) or step not in found:
            there = ", ".join(found) if isinstance(found, Mapping) else "one tensor (see return_all_feats)"
            raise ValueError(f"A term of Loss.loss_config_list reads {step}, but the model gives {there}.")
        found = found[step]
    return found


def default_db_loss(term: str, *settings: object) -> DBLoss:
    """PaddleOCR's distillation terms accept DB's options and drop them, and its recipes were tuned that way."""
    if settings != DB_DEFAULTS:
        logging.getLogger("ppocr").warning(
            "%s always uses balanced DiceLoss with alpha 5 and beta 10; other values are ignored.", term
        )
    return DBLoss()


class MemberLoss(nn.Layer):
    def __init__(
        self, loss: nn.Layer, head: str, model_name_list: Sequence[str], key: str | None, multi_head: bool, name: str
    ) -> None:
        super().__init__()
        self.member_loss, self.head = loss, head
        self.model_name_list, self.key, self.multi_head, self.name = list(model_name_list), key, multi_head, name

    def forward(self, outputs: Mapping[str, Any], batch: Sequence[Tensor]) -> dict[str, Tensor]:
        head = self.head if self.multi_head else None
        labels = head_batch(batch, self.head) if self.multi_head else batch
        terms = {}
        for index, member in enumerate(self.model_name_list):
            output = member_output(outputs, member, self.key, head)
            terms[f"{self.name}_{member}_{index}"] = self.member_loss(output, labels)["loss"]
        return terms


class DistillationCTCLoss(MemberLoss):
    def __init__(
        self, model_name_list: Sequence[str], key: str | None = None, multi_head: bool = False, name: str = "loss_ctc"
    ) -> None:
        super().__init__(CTCLoss(), "ctc", model_name_list, key, multi_head, name)


class DistillationSARLoss(MemberLoss):
    def __init__(
        self,
        model_name_list: Sequence[str],
        ignore_index: int = 92,
        key: str | None = None,
        multi_head: bool = False,
        name: str = "loss_sar",
    ) -> None:
        super().__init__(SARLoss(ignore_index), "sar", model_name_list, key, multi_head, name)
        self.ignore_index = ignore_index


class DistillationNRTRLoss(MemberLoss):
    """Without smoothing, the padding up to the batch's longest label counts too."""

    def __init__(
        self,
        model_name_list: Sequence[str],
        smoothing: bool = True,
        key: str | None = None,
        multi_head: bool = False,
        name: str = "loss_nrtr",
    ) -> None:
        super().__init__(NRTRLoss(smoothing, ignore_index=-1), "gtc", model_name_list, key, multi_head, name)
        self.smoothing = smoothing


class DistillationDBLoss(nn.Layer):
    def __init__(
        self,
        model_name_list: Sequence[str],
        name: str = "db",
        balance_loss: bool = True,
        main_loss_type: str = "DiceLoss",
        alpha: float = 5,
        beta: float = 10,
        ohem_ratio: float = 3,
        eps: float = 1e-6,
    ) -> None:
        super().__init__()
        self.db = default_db_loss(type(self).__name__, balance_loss, main_loss_type, alpha, beta, ohem_ratio, eps)
        self.model_name_list, self.name = list(model_name_list), name

    def forward(self, outputs: Mapping[str, Any], batch: Sequence[Tensor]) -> dict[str, Tensor]:
        terms = {
            f"{self.name}_{member}_{key}": value
            for member in self.model_name_list
            for key, value in self.db(member_output(outputs, member, None), batch).items()
            if key != "loss"
        }
        return {**terms, "loss": sum(terms.values())}
