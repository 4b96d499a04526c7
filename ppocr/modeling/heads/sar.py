"""The SAR attention decoder (Li et al., 2019), which guides PP-OCRv3's training and takes no part in inference."""

from __future__ import annotations

from typing import Sequence

import paddle
import paddle.nn.functional as F
from paddle import Tensor, nn

from ppocr.modeling.blocks.conv import conv2d
from ppocr.modeling.blocks.transformer import to_sequence


def valid_columns(valid_ratio: Tensor, width: int) -> Tensor:
    """How many columns of each sample's features show the image rather than padding, as [batch, 1]."""
    return paddle.ceil(valid_ratio.reshape([-1, 1]) * width).clip(1, width).astype("int64")


class Summariser(nn.Layer):
    """Reads the columns from left to right and returns its state at the last valid one."""

    def __init__(self, in_channels: int, dim: int, dropout: float) -> None:
        super().__init__()
        self.rnn_encoder = nn.LSTM(in_channels, dim, num_layers=2, dropout=dropout)
        self.linear = nn.Linear(dim, dim)

    def forward(self, features: Tensor, columns: Tensor) -> Tensor:
        states = self.rnn_encoder(to_sequence(F.max_pool2d(features, (features.shape[2], 1), stride=1)))[0]
        is_last = (paddle.arange(features.shape[3]) == columns - 1).astype(states.dtype)
        return self.linear(paddle.matmul(is_last.unsqueeze(1), states))


class AttentionDecoder(nn.Layer):
    def __init__(
        self, in_channels: int, classes: int, dim: int, key_dim: int, rnn_dropout: float, dropout: float
    ) -> None:
        super().__init__()
        self.conv1x1_1 = nn.Linear(dim, key_dim)
        self.conv3x3_1 = conv2d(in_channels, key_dim, 3, bias=True)
        self.conv1x1_2 = nn.Linear(key_dim, 1)
        self.rnn_decoder = nn.LSTM(dim, dim, num_layers=2, dropout=rnn_dropout)
        # The last class is padding, which is read but never predicted.
        self.embedding = nn.Embedding(classes, dim, padding_idx=classes - 1)
        self.pred_dropout = nn.Dropout(dropout)
        self.prediction = nn.Linear(2 * dim + in_channels, classes - 1)

    def forward(self, features: Tensor, summary: Tensor, label: Tensor, columns: Tensor) -> Tensor:
        tokens = self.embedding(label)
        # The summary only primes the LSTM; nothing is predicted from that first step.
        states = self.rnn_decoder(paddle.concat([summary.astype(tokens.dtype), tokens], axis=1))[0][:, 1:]
        glimpses = self._glimpse(states, features, columns)
        summaries = summary.expand([-1, states.shape[1], -1])
        joined = paddle.concat([states, glimpses.astype(states.dtype), summaries.astype(states.dtype)], axis=2)
        return self.pred_dropout(self.prediction(joined))

    def _glimpse(self, states: Tensor, features: Tensor, columns: Tensor) -> Tensor:
        keys, queries = to_sequence(self.conv3x3_1(features)), self.conv1x1_1(states)
        scores = self.conv1x1_2(paddle.tanh(keys.unsqueeze(1) + queries.unsqueeze(2))).squeeze(3)
        _, _, height, width = features.shape
        is_valid = (paddle.arange(width).tile([height]) < columns).astype("float32")
        weights = F.softmax(scores + paddle.log(is_valid).unsqueeze(1).astype(scores.dtype))
        return paddle.matmul(weights.astype(features.dtype), to_sequence(features))


class SARHead(nn.Layer):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        enc_dim: int = 512,
        d_k: int = 512,
        enc_drop_rnn: float = 0.1,
        dec_drop_rnn: float = 0.0,
        pred_dropout: float = 0.1,
    ) -> None:
        super().__init__()
        self.encoder = Summariser(in_channels, enc_dim, enc_drop_rnn)
        self.decoder = AttentionDecoder(in_channels, out_channels, enc_dim, d_k, dec_drop_rnn, pred_dropout)

    def forward(self, features: Tensor, targets: Sequence[Tensor]) -> Tensor:
        """`targets` starts with the label and ends with the share of each image's width that is not padding."""
        columns = valid_columns(targets[-1], features.shape[3])
        return self.decoder(features, self.encoder(features, columns), targets[0], columns)
