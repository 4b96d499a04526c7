"""Center loss (Wen et al., 2016), which pulls each step's features towards a fixed point for its predicted class."""

from __future__ import annotations

import os
import pickle
from typing import Sequence

import paddle
from paddle import Tensor, nn


class CenterLoss(nn.Layer):
    def __init__(self, num_classes: int = 6625, feat_dim: int = 96, center_file_path: str | None = None) -> None:
        super().__init__()
        centers = paddle.randn([num_classes, feat_dim]).numpy()
        if center_file_path:
            if not os.path.isfile(center_file_path):
                raise ValueError(f"CenterLoss.center_file_path names {center_file_path}, which does not exist.")
            with open(center_file_path, "rb") as file:
                for index, center in pickle.load(file).items():
                    centers[index] = center
        self.centers = paddle.to_tensor(centers)

    def forward(self, outputs: Sequence[Tensor], batch: Sequence[Tensor]) -> dict[str, Tensor]:
        if not isinstance(outputs, (list, tuple)):
            raise ValueError("CenterLoss needs the head's features. Set Architecture.Head.return_feats to true.")
        features, logits = outputs
        if logits.shape[2] > self.centers.shape[0]:
            raise ValueError(f"CenterLoss.num_classes is {self.centers.shape[0]}. Set it to {logits.shape[2]}.")
        centers = paddle.gather(self.centers, logits.argmax(axis=2).flatten()).astype(features.dtype)
        return {"loss_center": (features.flatten(0, 1) - centers).square().sum(axis=1).mean()}
