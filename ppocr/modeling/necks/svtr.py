"""The attention necks of PP-OCRv3 to v6. Both take and return an image of features."""

from __future__ import annotations

import paddle
from paddle import Tensor, nn

from ppocr.modeling.blocks.conv import ConvNorm, Size, Swish, batch_norm, conv2d
from ppocr.modeling.blocks.linear import initialise_linears
from ppocr.modeling.blocks.transformer import MixingBlock, SelfAttention, to_image, to_sequence


def conv_swish(in_channels: int, out_channels: int, kernel: Size = 1) -> ConvNorm:
    conv = conv2d(in_channels, out_channels, kernel, init=nn.initializer.KaimingUniform())
    return ConvNorm(conv, batch_norm(out_channels), Swish(), names=("conv", "norm"))


def attention_stack(
    dim: int,
    depth: int,
    heads: int,
    qkv_bias: bool,
    scale: float | None,
    mlp_ratio: float,
    drop: float,
    weight_drop: float,
    drop_path: float,
) -> nn.Sequential:
    stack = nn.Sequential()
    for index in range(depth):
        mixer = SelfAttention(dim, heads, qkv_bias, scale, weight_drop, drop)
        stack.add_sublayer(str(index), MixingBlock(dim, mixer, mlp_ratio, Swish, drop, drop_path, epsilon=1e-5))
    initialise_linears(stack, nn.initializer.TruncatedNormal(std=0.02))
    return stack


class SVTREncoder(nn.Layer):
    """With `use_guide`, only the attention head trains the backbone: no gradient goes back through this neck."""

    def __init__(
        self,
        in_channels: int,
        dims: int = 64,
        depth: int = 2,
        hidden_dims: int = 120,
        kernel_size: Size = 3,
        use_guide: bool = False,
        num_heads: int = 8,
        qkv_bias: bool = True,
        qk_scale: float | None = None,
        mlp_ratio: float = 2.0,
        drop_rate: float = 0.1,
        attn_drop_rate: float = 0.1,
        drop_path: float = 0.0,
    ) -> None:
        super().__init__()
        narrow = in_channels // 8
        self.conv1 = conv_swish(in_channels, narrow, kernel_size)
        self.conv2 = conv_swish(narrow, hidden_dims)
        self.svtr_block = attention_stack(
            hidden_dims, depth, num_heads, qkv_bias, qk_scale, mlp_ratio, drop_rate, attn_drop_rate, drop_path
        )
        self.norm = nn.LayerNorm(hidden_dims, 1e-6)
        self.conv3 = conv_swish(hidden_dims, in_channels)
        self.conv4 = conv_swish(2 * in_channels, narrow, kernel_size)
        self.conv1x1 = conv_swish(narrow, dims)
        self.use_guide = use_guide
        self.out_channels = dims

    def forward(self, x: Tensor) -> Tensor:
        if self.use_guide and self.training:
            x = x.detach()
        context = self.norm(self.svtr_block(to_sequence(self.conv2(self.conv1(x)))))
        context = self.conv3(to_image(context, 1, -1))
        return self.conv1x1(self.conv4(paddle.concat([x, context], axis=1)))


class LightSVTREncoder(nn.Layer):
    def __init__(
        self,
        in_channels: int,
        dims: int = 64,
        depth: int = 1,
        local_kernel: int = 7,
        use_guide: bool = False,
        num_heads: int = 8,
        qkv_bias: bool = True,
        qk_scale: float | None = None,
        mlp_ratio: float = 4.0,
        drop_rate: float = 0.1,
        attn_drop_rate: float = 0.1,
        drop_path: float = 0.0,
    ) -> None:
        super().__init__()
        self.conv_reduce = conv_swish(in_channels, dims)
        local = conv2d(dims, dims, (1, local_kernel), groups=dims, init=nn.initializer.KaimingNormal())
        self.local_conv = ConvNorm(local, batch_norm(dims), Swish(), names=("0", "1"))
        self.svtr_block = attention_stack(
            dims, depth, num_heads, qkv_bias, qk_scale, mlp_ratio, drop_rate, attn_drop_rate, drop_path
        )
        self.norm = nn.LayerNorm(dims, 1e-6)
        self.skip_conv = conv_swish(in_channels, dims)
        self.use_guide = use_guide
        self.out_channels = dims

    def forward(self, x: Tensor) -> Tensor:
        if self.use_guide and self.training:
            x = x.detach()
        reduced = self.conv_reduce(x)
        context = self.norm(self.svtr_block(to_sequence(reduced + self.local_conv(reduced))))
        return to_image(context, 1, -1) + self.skip_conv(x)
