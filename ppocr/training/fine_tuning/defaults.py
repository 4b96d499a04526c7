"""The numbers that a fine-tuning recipe starts from."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Defaults:
    learning_rate: float
    backbone_lr_scale: float
    epochs_at_300: int
    epoch_decay: float  # below 1, so that more data trains for longer, in fewer epochs
    evaluations: int
    pretrained_share: float = 0.0
    beta2: float = 0.999
    batch_size: int = 8
    gradient_limit: float = 1.0

    def epochs(self, samples: int) -> int:
        epochs = round(self.epochs_at_300 * (300 / max(samples, 1)) ** self.epoch_decay)
        return min(max(epochs, 1), 2 * self.epochs_at_300)


RECOGNITION = Defaults(1e-3, backbone_lr_scale=0.2, epochs_at_300=10, epoch_decay=0.5, evaluations=1, beta2=0.99)
# Under another loss than CTC alone, only mixing in the starting weights keeps what the model knew.
WITHOUT_REPLAY = Defaults(
    3e-4, backbone_lr_scale=0.04, epochs_at_300=6, epoch_decay=0.25, evaluations=4, pretrained_share=0.4
)
DETECTION = Defaults(3e-4, backbone_lr_scale=0.3, epochs_at_300=3, epoch_decay=0.4, evaluations=4)
