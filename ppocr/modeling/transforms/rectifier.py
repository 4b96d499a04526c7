"""Straightens a text line with a thin-plate spline through its predicted outline (ASTER, Shi et al., 2018).

Points are (x, y), as shares of the image's width and height.
"""

from __future__ import annotations

from typing import Sequence

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import Tensor, nn

from ppocr.modeling.blocks.conv import ConvNorm, batch_norm, conv2d
from ppocr.registry import choose, require_length

WIDTHS = (32, 64, 128, 256, 256, 256)  # the image is halved between each two
HIDDEN = 512


def outline(points: int, margin_x: float, margin_y: float) -> np.ndarray:
    """Evenly spaced points along the top edge, then along the bottom edge."""
    columns = np.linspace(margin_x, 1 - margin_x, points // 2)
    return np.array([(x, y) for y in (margin_y, 1 - margin_y) for x in columns])


def spline_weights(anchors: np.ndarray, height: int, width: int) -> np.ndarray:
    """[pixel, anchor]. The spline is linear in where the anchors go, so each pixel goes to this mix of those places."""

    def basis(points: np.ndarray) -> np.ndarray:
        squares = np.square(points[:, None] - anchors).sum(axis=2)
        radial = squares * np.log(np.where(squares > 0, squares, 1)) / 2
        return np.column_stack([radial, np.ones(len(points)), points])

    count, at_anchors = len(anchors), basis(anchors)
    system = np.vstack([at_anchors, np.pad(at_anchors[:, count:].T, [(0, 0), (0, 3)])])
    pixels = np.dstack(np.meshgrid(np.linspace(0, 1, width), np.linspace(0, 1, height))).reshape(-1, 2)
    return basis(pixels) @ np.linalg.inv(system)[:, :count]


class OutlineFinder(nn.Layer):
    """Starts by answering with the image's own edges, whatever it is shown."""

    def __init__(self, in_channels: int, points: int, squashed: bool) -> None:
        super().__init__()
        layers: list[nn.Layer] = []
        for channels, width in zip((in_channels, *WIDTHS), WIDTHS):
            conv = conv2d(channels, width, 3, bias=True, init=nn.initializer.Normal(std=(2 / (9 * width)) ** 0.5))
            layers += [ConvNorm(conv, batch_norm(width), nn.ReLU(), names=("0", "1")), nn.MaxPool2D(2)]
        self.stn_convnet = nn.Sequential(*layers[:-1])
        hidden = nn.Linear(2 * WIDTHS[-1], HIDDEN, nn.initializer.Normal(std=0.001))
        self.stn_fc1 = nn.Sequential(hidden, nn.BatchNorm1D(HIDDEN), nn.ReLU())
        edges = outline(points, 0.01, 0.01).ravel()
        start = nn.initializer.Assign((np.log(edges / (1 - edges)) if squashed else edges).astype("float32"))
        self.stn_fc2 = nn.Linear(HIDDEN, 2 * points, nn.initializer.Constant(0.0), start)
        self.points, self.squashed = points, squashed

    def forward(self, x: Tensor) -> Tensor:
        found = self.stn_fc2(0.1 * self.stn_fc1(self.stn_convnet(x).flatten(1)))
        return (F.sigmoid(found) if self.squashed else found).reshape([-1, self.points, 2])


class Rectifier(nn.Layer):
    def __init__(
        self,
        in_channels: int,
        tps_inputsize: Sequence[int],
        tps_outputsize: Sequence[int],
        num_control_points: int,
        tps_margins: Sequence[float],
        stn_activation: str,
    ) -> None:
        super().__init__()
        for option, pair in (("inputsize", tps_inputsize), ("outputsize", tps_outputsize), ("margins", tps_margins)):
            require_length(f"Transform.tps_{option}", pair, 2)
        if (tps_inputsize[0] // 32) * (tps_inputsize[1] // 32) != 2:
            raise ValueError(f"Transform.tps_inputsize is {tps_inputsize}. Set it to [32, 64], which STN_ON reads.")
        if num_control_points < 4 or num_control_points % 2:
            raise ValueError(f"Transform.num_control_points is {num_control_points}. Set it to an even number from 4.")
        squashed = choose("Transform.stn_activation", stn_activation, {"none": False, "sigmoid": True})
        self.stn_head = OutlineFinder(in_channels, num_control_points, squashed)
        weights = spline_weights(outline(num_control_points, *tps_margins), *tps_outputsize)
        self.register_buffer("spline", paddle.to_tensor(weights.astype("float32")), persistable=False)
        self.small_size, self.out_size, self.out_channels = list(tps_inputsize), list(tps_outputsize), in_channels

    def forward(self, x: Tensor) -> Tensor:
        found = self.stn_head(F.interpolate(x, self.small_size, mode="bilinear", align_corners=True))
        sources = paddle.matmul(self.spline.astype(found.dtype), found).astype(x.dtype)
        if x.stop_gradient and (self.training or paddle.in_dynamic_mode()):
            # Paddle's backward pass of grid_sample crashes the process unless the image wants a gradient too.
            x = x.detach()
            x.stop_gradient = False
        return F.grid_sample(x, 2 * sources.clip(0, 1).reshape([-1, *self.out_size, 2]) - 1)
