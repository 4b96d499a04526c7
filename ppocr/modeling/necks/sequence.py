"""Turns one row of image features into the sequence that a CTC head reads."""

from __future__ import annotations

from typing import Any, Callable, Mapping

from paddle import Tensor, nn

from ppocr.modeling.blocks.linear import decayed_linear
from ppocr.modeling.blocks.transformer import to_sequence
from ppocr.modeling.necks.svtr import LightSVTREncoder, SVTREncoder
from ppocr.registry import construct, look_up


class NoEncoder(nn.Identity):
    def __init__(self, in_channels: int) -> None:
        super().__init__()
        self.out_channels = in_channels


class LinearEncoder(nn.Sequential):
    def __init__(self, in_channels: int, hidden_size: int = 48) -> None:
        super().__init__(("fc", decayed_linear(in_channels, hidden_size, 1e-5)))
        self.out_channels = hidden_size


class LSTMEncoder(nn.Layer):
    def __init__(self, in_channels: int, hidden_size: int = 48) -> None:
        super().__init__()
        self.lstm = nn.LSTM(in_channels, hidden_size, num_layers=2, direction="bidirectional")
        self.out_channels = 2 * hidden_size

    def forward(self, x: Tensor) -> Tensor:
        return self.lstm(x)[0]


ENCODERS: dict[str, Callable[..., nn.Layer]] = {
    "reshape": NoEncoder,
    "fc": LinearEncoder,
    "rnn": LSTMEncoder,
    "svtr": SVTREncoder,
    "lightsvtr": LightSVTREncoder,
}


class SequenceEncoder(nn.Layer):
    def __init__(self, in_channels: int, encoder_type: str, encoder_options: Mapping[str, Any]) -> None:
        super().__init__()
        encoder = look_up("sequence encoder", encoder_type, ENCODERS)
        name = f"The {encoder_type} encoder"
        self.encoder = construct(encoder, encoder_options, {"in_channels": in_channels}, name, ["hidden_size"])
        self.reads_image = isinstance(self.encoder, (SVTREncoder, LightSVTREncoder))
        self.out_channels = self.encoder.out_channels

    def forward(self, x: Tensor) -> Tensor:
        rows = x.shape[2]
        if isinstance(rows, int) and rows > 1:
            raise ValueError(
                f"The backbone leaves {rows} rows of features, and the sequence encoder reads one. "
                "Use the image height that the recipe was written for (32 or 48), or change the backbone's strides."
            )
        return to_sequence(self.encoder(x)) if self.reads_image else self.encoder(to_sequence(x))
