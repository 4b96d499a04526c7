"""The numbers of a fine-tuning recipe. benchmarks/fine_tuning.py chose recognition's."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Defaults:
    learning_rate: float
    backbone_lr_scale: float
    pretrained_share: float
    epochs_at_300: int
    batch_size: int = 8
    gradient_limit: float = 1.0

    def epochs(self, samples: int) -> int:
        """More data trains for longer, in fewer epochs."""
        return min(max(round(self.epochs_at_300 * (300 / max(samples, 1)) ** 0.25), 1), 2 * self.epochs_at_300)


RECOGNITION = Defaults(learning_rate=3e-4, backbone_lr_scale=0.04, pretrained_share=0.4, epochs_at_300=6)
DETECTION = Defaults(learning_rate=1e-4, backbone_lr_scale=0.3, pretrained_share=0.0, epochs_at_300=6)

# New characters start from nothing, so their outputs learn at a rate of their own.
NEW_CHARACTER_RATE = 1e-2
