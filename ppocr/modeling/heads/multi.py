"""A CTC head trained beside an attention decoder that guides it (GTC, Hu et al., 2020)."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

import paddle.nn.functional as F
from paddle import Tensor, nn

from ppocr.modeling.blocks.transformer import to_image
from ppocr.modeling.heads.ctc import CTCHead
from ppocr.modeling.heads.nrtr import NRTRHead
from ppocr.modeling.heads.sar import SARHead
from ppocr.modeling.necks.sequence import SequenceEncoder
from ppocr.registry import construct, look_up, named_entries


class StepProjection(nn.Layer):
    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.fc = nn.Linear(in_channels, out_channels, bias_attr=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.fc(x.transpose([0, 2, 1]))


class LearnedPositions(nn.Layer):
    def __init__(self, dim: int, steps: int = 80) -> None:
        super().__init__(name_scope="add_pos")  # its name in optimizer checkpoints
        initializer = nn.initializer.TruncatedNormal(std=0.02)
        self.dec_pos_embed = self.create_parameter([1, steps, dim], default_initializer=initializer)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.dec_pos_embed[:, : x.shape[1]]


def class_count(out_channels_list: Mapping[str, int], decoder: str) -> int:
    if decoder not in out_channels_list:
        raise ValueError(f"Head.out_channels_list has no {decoder}. Each head in head_list needs its loss in Loss.")
    return out_channels_list[decoder]


class MultiHead(nn.Layer):
    def __init__(
        self,
        in_channels: int,
        out_channels_list: Mapping[str, int],
        head_list: list[dict[str, Any]],
        use_pool: bool = False,
        use_pos: bool = False,
    ) -> None:
        super().__init__()
        self.in_channels, self.use_pool, self.use_pos = in_channels, use_pool, use_pos
        entries = named_entries("Head.head_list", head_list)
        builders = {"CTCHead": self._add_ctc, "SARHead": self._add_sar, "NRTRHead": self._add_nrtr}
        for name, options in entries:
            look_up("MultiHead branch", name, builders)(options, out_channels_list)
        names = [name for name, _ in entries]
        if "CTCHead" not in names or len(set(names)) < 2:
            raise ValueError("Head.head_list needs a CTCHead and either a SARHead or an NRTRHead.")
        self.guided_by_nrtr = "NRTRHead" in names

    def _add_ctc(self, options: dict[str, Any], classes: Mapping[str, int]) -> None:
        construct(self._add_ctc_parts, options, {"classes": classes}, "MultiHead's CTCHead")

    def _add_ctc_parts(self, classes: Mapping[str, int], Neck: dict[str, Any], Head: dict[str, Any] | None) -> None:
        self.ctc_encoder = SequenceEncoder(self.in_channels, Neck.pop("name", None), Neck)
        sizes = {"in_channels": self.ctc_encoder.out_channels, "out_channels": class_count(classes, "CTCLabelDecode")}
        self.ctc_head = construct(CTCHead, Head, sizes)

    def _add_sar(self, options: dict[str, Any], classes: Mapping[str, int]) -> None:
        sizes = {"in_channels": self.in_channels, "out_channels": class_count(classes, "SARLabelDecode")}
        self.sar_head = construct(SARHead, options, sizes)

    def _add_nrtr(self, options: dict[str, Any], classes: Mapping[str, int]) -> None:
        dim = options.get("nrtr_dim", 256)
        positions = [LearnedPositions(dim)] if self.use_pos else []
        self.before_gtc = nn.Sequential(nn.Flatten(2), StepProjection(self.in_channels, dim), *positions)
        self.gtc_head = construct(NRTRHead, options, {"out_channels": class_count(classes, "NRTRLabelDecode")})

    def forward(self, x: Tensor, targets: Sequence[Tensor] | None = None) -> Tensor | dict[str, Tensor]:
        if self.use_pool:  # SVTRNet hands over its three rows as one sequence
            x = F.avg_pool2d(to_image(x, 3, -1), [3, 2])
        if x.ndim != 4:
            raise ValueError("MultiHead got a sequence. Set SVTRNet's last_stage, or the head's use_pool, to true.")
        sequence = self.ctc_encoder(x)
        ctc = self.ctc_head(sequence)
        if not self.training:
            return ctc
        if targets is None:
            raise ValueError(
                "MultiHead needs the labels in training. Set Architecture.algorithm to SVTR_LCNet or SVTR_HGNet."
            )
        if self.guided_by_nrtr:
            return {"ctc": ctc, "ctc_neck": sequence, "gtc": self.gtc_head(self.before_gtc(x), targets[1:])}
        return {"ctc": ctc, "ctc_neck": sequence, "sar": self.sar_head(x, targets[1:])}
