"""One network: an optional transform, a backbone, an optional neck and a head."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

from paddle import Tensor, nn

from ppocr.modeling.backbones import build_backbone
from ppocr.modeling.heads import HEADS
from ppocr.modeling.necks import build_neck
from ppocr.modeling.transforms import TRANSFORMS
from ppocr.registry import build_named, construct

# Read by the trainer or by DistillationModel.
OUTER_KEYS = ["name", "algorithm", "pretrained", "freeze_params"]


def by_stage(key: str, output: Any) -> dict[str, Any]:
    """A stage's output as entries of the `return_all_feats` dictionary."""
    if not isinstance(output, dict):
        return {key: output}
    return {"neck_out": output["ctc_neck"], key: output} if "ctc_neck" in output else output


class BaseModel(nn.Layer):
    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__()
        construct(self._assemble, config, name="Architecture", inert=OUTER_KEYS)

    def _assemble(
        self,
        model_type: str,
        Backbone: Mapping[str, Any],
        Head: Mapping[str, Any],
        Neck: Mapping[str, Any] | None = None,
        Transform: Mapping[str, Any] | None = None,
        in_channels: int = 3,
        return_all_feats: bool = False,
    ) -> None:
        self.use_transform = bool(Transform)
        self.use_neck = bool(Neck)
        self.return_all_feats = return_all_feats
        if Transform:
            self.transform = build_named("Architecture.Transform", Transform, TRANSFORMS, in_channels=in_channels)
        self.backbone = build_backbone(Backbone, model_type, in_channels)
        channels = self.backbone.out_channels
        if Neck:
            self.neck = build_neck(Neck, channels)
            channels = self.neck.out_channels
        self.head = build_named("head", Head, HEADS, in_channels=channels)

    def forward(self, x: Tensor, data: Sequence[Tensor] | None = None) -> Any:
        features = self.backbone(self.transform(x) if self.use_transform else x)
        encoded = self.neck(features) if self.use_neck else features
        output = self.head(encoded, targets=data)
        if not self.return_all_feats:
            return output
        if not self.training:
            return by_stage("head_out", output)
        stages = {"backbone_out": features}
        if self.use_neck:
            stages.update(by_stage("neck_out", encoded))
        stages.update(by_stage("head_out", output))
        return stages
