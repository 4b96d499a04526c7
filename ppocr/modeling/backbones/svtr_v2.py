"""SVTRv2 (Du et al., 2024): convolutions mix the strokes, then attention mixes the characters. It reads any width."""

from __future__ import annotations

from typing import Iterator, Sequence

import numpy as np
import paddle.nn.functional as F
from paddle import Tensor, nn

from ppocr.modeling.backbones.svtr import patch_layers
from ppocr.modeling.blocks.conv import Size, conv2d
from ppocr.modeling.blocks.linear import initialise_linears
from ppocr.modeling.blocks.transformer import MixingBlock, SelfAttention, to_image, to_sequence
from ppocr.registry import choose, require_length

MIXERS = (("Conv",) * 3, ("Conv",) * 3 + ("Global",) * 3, ("Global",) * 3)


class LocalBlock(MixingBlock):
    """A block whose mixer is a convolution, so it takes and returns an image."""

    def forward(self, x: Tensor) -> Tensor:
        mixed = self.norm1(to_sequence(x + self.drop_path(self.mixer(x))))
        return to_image(self._residual(mixed, self.mlp, self.norm2), x.shape[2], -1)


class ToSequence(nn.Layer):
    def forward(self, x: Tensor) -> Tensor:
        return to_sequence(x)


class Downsample(nn.Layer):
    def __init__(self, in_dim: int, out_dim: int, stride: Size) -> None:
        super().__init__()
        self.conv = conv2d(in_dim, out_dim, 3, stride, bias=True, init=nn.initializer.KaimingNormal())
        self.norm = nn.LayerNorm(out_dim)

    def forward(self, x: Tensor) -> Tensor:
        x = self.conv(x)
        return to_image(self.norm(to_sequence(x)), x.shape[2], -1)


class Stage(nn.Layer):
    """Its convolutional blocks, then its attention blocks. It takes and returns an image."""

    def __init__(self, dim: int, heads: int, kinds: Sequence[str], mlp_ratio: float, drop_paths: Iterator[float]):
        super().__init__()
        local = list(kinds).count("Conv")
        if list(kinds) != ["Conv"] * local + ["Global"] * (len(kinds) - local):
            raise ValueError(f"Backbone.mixer has the stage {list(kinds)}. List its Conv blocks, then its Global ones.")

        def block(kind: type[MixingBlock], mixer: nn.Layer) -> MixingBlock:
            return kind(dim, mixer, mlp_ratio, nn.GELU, 0.0, next(drop_paths), 1e-6, norm_after=True)

        self.blocks, self.attends = nn.Sequential(), local < len(kinds)
        for index in range(local):
            conv = conv2d(dim, dim, 5, groups=heads, bias=True, init=nn.initializer.KaimingNormal())
            self.blocks.add_sublayer(str(index), block(LocalBlock, conv))
        if self.attends:
            self.blocks.add_sublayer("to_sequence", ToSequence())
        for index in range(local, len(kinds)):
            # Checkpoints skip one number between the two kinds of block.
            name = str(index + bool(local))
            self.blocks.add_sublayer(name, block(MixingBlock, SelfAttention(dim, heads, True, None, 0.0, 0.0)))
        self.downsample: nn.Layer = nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        mixed = self.blocks(x)
        return self.downsample(to_image(mixed, x.shape[2], -1) if self.attends else mixed)


class SVTRv2(nn.Layer):
    """Returns one row of features with `use_pool`, all rows with `feat2d`, and otherwise the rows as one sequence."""

    def __init__(
        self,
        in_channels: int = 3,
        dims: Sequence[int] = (64, 128, 256),
        depths: Sequence[int] = (3, 6, 3),
        num_heads: Sequence[int] = (2, 4, 8),
        mixer: Sequence[Sequence[str]] = MIXERS,
        sub_k: Sequence[Size] = ((1, 1), (2, 1), (1, 1)),
        mlp_ratio: float = 4,
        drop_path_rate: float = 0.1,
        use_pool: bool = False,
        feat2d: bool = False,
        use_pos_embed: bool = False,
        last_stage: bool = False,
    ) -> None:
        super().__init__()
        for option, value in (("use_pos_embed", use_pos_embed), ("last_stage", last_stage)):
            choose(f"SVTRv2's Backbone.{option}", value, {False: None})
        for option, values in (("dims", dims), ("num_heads", num_heads), ("mixer", mixer), ("sub_k", sub_k)):
            require_length(f"Backbone.{option}", values, len(depths))
        self.pope = nn.Sequential(("patch_embed", patch_layers(in_channels, dims[0])))
        self.stages = nn.Sequential()
        drop_paths = iter(np.linspace(0, drop_path_rate, sum(depths)).tolist())
        for index, (dim, depth, heads, kinds) in enumerate(zip(dims, depths, num_heads, mixer)):
            require_length(f"Stage {index + 1} of Backbone.mixer", kinds[:depth], depth)
            stage = self.stages.add_sublayer(str(index), Stage(dim, heads, kinds[:depth], mlp_ratio, drop_paths))
            if index + 1 < len(dims):
                stage.downsample = Downsample(dim, dims[index + 1], sub_k[index])
        self.out_channels, self.use_pool, self.feat2d = dims[-1], use_pool, feat2d
        initialise_linears(self, nn.initializer.TruncatedNormal(std=0.02))

    def forward(self, x: Tensor) -> Tensor:
        x = self.stages(self.pope(x))
        if self.use_pool:
            return F.avg_pool2d(x, [x.shape[2], 2])
        return x if self.feat2d else to_sequence(x)
