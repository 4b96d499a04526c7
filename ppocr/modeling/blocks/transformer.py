"""The transformer blocks of SVTR and NRTR. Sequences are [batch, steps, channels]."""

from __future__ import annotations

from typing import Callable

import paddle
import paddle.nn.functional as F
from paddle import Tensor, nn


def to_sequence(image: Tensor) -> Tensor:
    return image.flatten(2).transpose([0, 2, 1])


def to_image(sequence: Tensor, height: int, width: int) -> Tensor:
    return sequence.reshape([0, height, width, sequence.shape[2]]).transpose([0, 3, 1, 2])


def split_heads(x: Tensor, parts: int, heads: int) -> list[Tensor]:
    """Splits a joint projection into `parts` tensors of [batch, heads, steps, channels]."""
    channels = x.shape[2] // (parts * heads)
    if paddle.in_dynamic_mode() and paddle.is_grad_enabled() and not x.stop_gradient:
        # With indexing, the gradient of each part would be a tensor as large as them all.
        return [part.reshape([0, 0, heads, channels]).transpose([0, 2, 1, 3]) for part in x.split(parts, axis=2)]
    x = x.reshape([0, 0, parts, heads, channels]).transpose([2, 0, 3, 1, 4])
    return [x[part] for part in range(parts)]


def attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, dropout: nn.Layer | None = None) -> Tensor:
    """Dot-product attention of an already scaled query, with the heads joined again. `mask` is added to the scores."""
    scores = paddle.matmul(query, key, transpose_y=True)
    weights = F.softmax(scores if mask is None else scores + mask)
    if dropout is not None:
        weights = dropout(weights)
    return paddle.matmul(weights, value).transpose([0, 2, 1, 3]).flatten(2)


class SelfAttention(nn.Layer):
    def __init__(
        self,
        dim: int,
        heads: int,
        qkv_bias: bool,
        scale: float | None,
        weight_drop: float,
        drop: float,
        mask: Tensor | None = None,
    ) -> None:
        super().__init__()
        if dim % heads:
            raise ValueError(f"Attention over {dim} channels cannot have {heads} heads. Set num_heads to a divisor.")
        self.heads = heads
        self.scale = scale or (dim // heads) ** -0.5
        self.qkv = nn.Linear(dim, 3 * dim, bias_attr=None if qkv_bias else False)
        self.attn_drop = nn.Dropout(weight_drop)
        self.proj = nn.Linear(dim, dim)
        self.proj_drop = nn.Dropout(drop)
        self.mask = mask

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = split_heads(self.qkv(x), 3, self.heads)
        return self.proj_drop(self.proj(attend(query * self.scale, key, value, self.mask, self.attn_drop)))


def feed_forward(dim: int, hidden: int, act: nn.Layer, drop: float) -> nn.Sequential:
    return nn.Sequential(
        ("fc1", nn.Linear(dim, hidden)),
        ("act", act),
        ("drop1", nn.Dropout(drop)),
        ("fc2", nn.Linear(hidden, dim)),
        ("drop2", nn.Dropout(drop)),
    )


class DropPath(nn.Layer):
    """Drops a residual branch for whole samples."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.keep = 1.0 - rate

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or self.keep == 1.0:
            return x
        kept = paddle.floor(paddle.rand([x.shape[0]] + [1] * (x.ndim - 1)) + self.keep)
        return x * (kept / self.keep).astype(x.dtype)


class MixingBlock(nn.Layer):
    """A mixer across steps, then a feed-forward layer, each on a residual branch."""

    def __init__(
        self,
        dim: int,
        mixer: nn.Layer,
        mlp_ratio: float,
        act: Callable[[], nn.Layer],
        drop: float,
        drop_path: float,
        epsilon: float,
        norm_after: bool = False,
    ) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(dim, epsilon)
        self.mixer = mixer
        self.norm2 = nn.LayerNorm(dim, epsilon)
        self.mlp = feed_forward(dim, int(dim * mlp_ratio), act(), drop)
        self.drop_path = DropPath(drop_path)
        self.norm_after = norm_after

    def forward(self, x: Tensor) -> Tensor:
        return self._residual(self._residual(x, self.mixer, self.norm1), self.mlp, self.norm2)

    def _residual(self, x: Tensor, branch: nn.Layer, norm: nn.Layer) -> Tensor:
        if self.norm_after:
            return norm(x + self.drop_path(branch(x)))
        return x + self.drop_path(branch(norm(x)))
