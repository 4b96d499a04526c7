"""The NRTR decoder (Sheng et al., 2019), which guides training from PP-OCRv4 on and takes no part in inference."""

from __future__ import annotations

from typing import Sequence

import numpy as np
import paddle
from paddle import ParamAttr, Tensor, nn

from ppocr.modeling.blocks.transformer import attend, feed_forward, split_heads

HEAD_DIM = 32
DROPOUT = 0.1
POSITIONS = 5000


def unit_rows(dim: int) -> ParamAttr:
    """Starts each class's vector at a length of about 1."""
    return ParamAttr(initializer=nn.initializer.Normal(std=dim**-0.5))


class TokenEmbedding(nn.Layer):
    def __init__(self, classes: int, dim: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(classes, dim, padding_idx=0, weight_attr=unit_rows(dim))
        self.gain = dim**0.5

    def forward(self, tokens: Tensor) -> Tensor:
        return self.embedding(tokens) * self.gain


class SinusoidalPositions(nn.Layer):
    def __init__(self, dim: int) -> None:
        super().__init__()
        angles = np.outer(np.arange(POSITIONS), 10000.0 ** (-np.arange(0, dim, 2) / dim))
        table = np.stack([np.sin(angles), np.cos(angles)], axis=-1).reshape(POSITIONS, 1, dim)
        self.register_buffer("pe", paddle.to_tensor(table.astype("float32")))
        self.dropout = nn.Dropout(DROPOUT)

    def forward(self, x: Tensor) -> Tensor:
        return self.dropout(x + self.pe[: x.shape[1], 0].astype(x.dtype))


class CausalAttention(nn.Layer):
    def __init__(self, dim: int) -> None:
        super().__init__()
        self.heads = dim // HEAD_DIM
        self.qkv = nn.Linear(dim, 3 * dim)
        self.out_proj = nn.Linear(dim, dim)

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = split_heads(self.qkv(x), 3, self.heads)
        future = paddle.triu(paddle.full([x.shape[1], x.shape[1]], float("-inf")), diagonal=1)
        return self.out_proj(attend(query * HEAD_DIM**-0.5, key, value, future.astype(query.dtype)))


class CrossAttention(nn.Layer):
    def __init__(self, dim: int) -> None:
        super().__init__()
        self.heads = dim // HEAD_DIM
        self.q = nn.Linear(dim, dim)
        self.kv = nn.Linear(dim, 2 * dim)
        self.out_proj = nn.Linear(dim, dim)

    def forward(self, x: Tensor, memory: Tensor) -> Tensor:
        query = split_heads(self.q(x), 1, self.heads)[0]
        key, value = split_heads(self.kv(memory), 2, self.heads)
        return self.out_proj(attend(query * HEAD_DIM**-0.5, key, value, None))


class DecoderBlock(nn.Layer):
    def __init__(self, dim: int) -> None:
        super().__init__()
        self.self_attn, self.norm1 = CausalAttention(dim), nn.LayerNorm(dim)
        self.cross_attn, self.norm2 = CrossAttention(dim), nn.LayerNorm(dim)
        self.mlp, self.norm3 = feed_forward(dim, 4 * dim, nn.ReLU(), DROPOUT), nn.LayerNorm(dim)
        self.dropout = nn.Dropout(DROPOUT)

    def forward(self, x: Tensor, memory: Tensor) -> Tensor:
        x = self.norm1(x + self.dropout(self.self_attn(x)))
        x = self.norm2(x + self.dropout(self.cross_attn(x, memory)))
        return self.norm3(x + self.dropout(self.mlp(x)))


class NRTRHead(nn.Layer):
    def __init__(self, out_channels: int, nrtr_dim: int = 256, num_decoder_layers: int = 4) -> None:
        super().__init__()
        if nrtr_dim % HEAD_DIM:
            raise ValueError(f"NRTRHead.nrtr_dim is {nrtr_dim}. Set it to a multiple of {HEAD_DIM}.")
        self.out_channels = out_channels + 1  # checkpoints have one class to spare
        self.embedding = TokenEmbedding(self.out_channels, nrtr_dim)
        self.positional_encoding = SinusoidalPositions(nrtr_dim)
        self.decoder = nn.LayerList([DecoderBlock(nrtr_dim) for _ in range(num_decoder_layers)])
        self.tgt_word_prj = nn.Linear(nrtr_dim, self.out_channels, unit_rows(nrtr_dim), bias_attr=False)

    def forward(self, memory: Tensor, targets: Sequence[Tensor]) -> Tensor:
        """Logits for each character of the batch's longest label and for the end token."""
        label, length = targets[0], targets[1]
        # Saves decoding the padding up to max_text_length. The trainer keeps `length` off the GPU for this.
        tokens = label[:, : length.max() + 2][:, :-1]
        x = self.positional_encoding(self.embedding(tokens))
        for block in self.decoder:
            x = block(x, memory)
        return self.tgt_word_prj(x)
