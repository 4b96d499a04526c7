"""SVTR (Du et al., 2022), the teacher of PP-OCRv4's recogniser. It reads images of one fixed size."""

from __future__ import annotations

from typing import Sequence

import numpy as np
import paddle
from paddle import Tensor, nn

from ppocr.modeling.blocks.conv import ConvNorm, batch_norm, conv2d
from ppocr.modeling.blocks.linear import initialise_linears
from ppocr.modeling.blocks.transformer import MixingBlock, SelfAttention, to_image, to_sequence
from ppocr.registry import choose, look_up, require_length


def patch_layers(in_channels: int, dim: int) -> nn.Sequential:
    layers = []
    for sizes in ((in_channels, dim // 2), (dim // 2, dim)):
        conv = conv2d(*sizes, 3, 2, bias=True, init=nn.initializer.KaimingUniform())
        layers.append(ConvNorm(conv, batch_norm(sizes[1]), nn.GELU(), names=("conv", "norm")))
    return nn.Sequential(*layers)


def window_mask(grid: tuple[int, int], window: Sequence[int]) -> Tensor:
    """Hides from each position those outside the window around it."""
    positions = np.indices(grid).reshape(2, -1).T
    near = (np.abs(positions[:, None] - positions[None]) <= np.array(window) // 2).all(axis=2)
    return paddle.to_tensor(np.where(near, 0, -np.inf).astype("float32"))


class ConvMixer(nn.Layer):
    def __init__(self, dim: int, groups: int, grid: tuple[int, int], window: Sequence[int]) -> None:
        super().__init__()
        self.local_mixer = conv2d(dim, dim, window, groups=groups, bias=True, init=nn.initializer.KaimingNormal())
        self.grid = grid

    def forward(self, x: Tensor) -> Tensor:
        return to_sequence(self.local_mixer(to_image(x, *self.grid)))


class HalveRows(nn.Layer):
    def __init__(self, in_dim: int, out_dim: int, grid: tuple[int, int]) -> None:
        super().__init__()
        self.conv = conv2d(in_dim, out_dim, 3, (2, 1), bias=True, init=nn.initializer.KaimingNormal())
        self.norm = nn.LayerNorm(out_dim)
        self.grid = grid

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(to_sequence(self.conv(to_image(x, *self.grid))))


class SVTRNet(nn.Layer):
    """`prenorm: true` puts each LayerNorm after its residual sum, as PaddleOCR's recipes mean it."""

    def __init__(
        self,
        in_channels: int = 3,
        img_size: Sequence[int] = (32, 100),
        embed_dim: Sequence[int] = (64, 128, 256),
        depth: Sequence[int] = (3, 6, 3),
        num_heads: Sequence[int] = (2, 4, 8),
        mixer: Sequence[str] = ("Local",) * 6 + ("Global",) * 6,
        local_mixer: Sequence[Sequence[int]] = ((7, 11),) * 3,
        patch_merging: str = "Conv",
        prenorm: bool = True,
        mlp_ratio: float = 4,
        drop_rate: float = 0.0,
        attn_drop_rate: float = 0.0,
        drop_path_rate: float = 0.1,
        last_stage: bool = True,
        last_drop: float = 0.1,
        out_channels: int = 192,
        out_char_num: int = 25,
    ) -> None:
        super().__init__(name_scope="svtr_net")
        merge = look_up("SVTRNet patch_merging", patch_merging, {"Conv": HalveRows})
        require_length("Backbone.mixer", mixer[: sum(depth)], sum(depth))
        self.img_size, self.out_channels = list(img_size), out_channels
        grid = (img_size[0] // 4, img_size[1] // 4)
        self.patch_embed = nn.Sequential(("proj", patch_layers(in_channels, embed_dim[0])))
        init = nn.initializer.TruncatedNormal(std=0.02)
        self.pos_embed = self.create_parameter([1, grid[0] * grid[1], embed_dim[0]], default_initializer=init)
        self.pos_drop = nn.Dropout(drop_rate)
        plan = iter(zip(mixer, np.linspace(0, drop_path_rate, sum(depth)).tolist()))
        for stage, (dim, heads, window) in enumerate(zip(embed_dim, num_heads, local_mixer)):
            if stage:
                self.add_sublayer(f"sub_sample{stage}", merge(embed_dim[stage - 1], dim, grid))
                grid = (grid[0] // 2, grid[1])
            blocks = []
            for kind, drop_path in (next(plan) for _ in range(depth[stage])):
                mixing = build_mixer(kind, dim, heads, grid, window, attn_drop_rate, drop_rate)
                blocks.append(MixingBlock(dim, mixing, mlp_ratio, nn.GELU, drop_rate, drop_path, 1e-6, prenorm))
            self.add_sublayer(f"blocks{stage + 1}", nn.Sequential(*blocks))
        self.grid, self.last_stage = grid, last_stage
        if last_stage:
            self.avg_pool = nn.AdaptiveAvgPool2D([1, out_char_num])
            self.last_conv = conv2d(embed_dim[2], out_channels)
            self.last_act = nn.Sequential(nn.Hardswish(), nn.Dropout(last_drop, mode="downscale_in_infer"))
        self.norm = nn.Identity() if prenorm else nn.LayerNorm(embed_dim[2], 1e-6)
        initialise_linears(self, init)

    def forward(self, x: Tensor) -> Tensor:
        if paddle.in_dynamic_mode() and list(x.shape[2:]) != self.img_size:
            raise ValueError(
                f"SVTRNet got images of {list(x.shape[2:])}. Resize them to its img_size, {self.img_size}."
            )
        x = self.blocks1(self.pos_drop(to_sequence(self.patch_embed(x)) + self.pos_embed))
        x = self.norm(self.blocks3(self.sub_sample2(self.blocks2(self.sub_sample1(x)))))
        return self.last_act(self.last_conv(self.avg_pool(to_image(x, *self.grid)))) if self.last_stage else x


def build_mixer(
    kind: str, dim: int, heads: int, grid: tuple[int, int], window: Sequence[int], weight_drop: float, drop: float
) -> nn.Layer:
    if not choose("An entry of Backbone.mixer", kind, {"Conv": False, "Local": True, "Global": True}):
        return ConvMixer(dim, heads, grid, window)
    return SelfAttention(
        dim, heads, True, None, weight_drop, drop, window_mask(grid, window) if kind == "Local" else None
    )
