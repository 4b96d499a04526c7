"""What the training loop asks of its data."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Counter, Generator, Protocol, Sequence

from ...causes import Cause

if TYPE_CHECKING:  # loader workers do without Paddle
    from ...runtime.ranks import Ranks


@dataclass
class Batch:
    index: int  # its place among the epoch's batches
    fields: list[Any]  # as upstream's collate functions give them, in NumPy
    sources: list[str]  # one per sample, such as "train.txt:11"; empty if none could be loaded
    labels: list[str] = field(default_factory=list)  # the whole texts, where the metric is to use those

    def __len__(self) -> int:
        return len(self.sources)


class BatchSource(Protocol):
    """One section of a config, `Train` or `Eval`. Each rank asks for its own batches."""

    # Changes when the usable samples do, but not with the batch size, the workers or the data's folder.
    fingerprint: str
    # What was left out or altered before loading.
    left_out: Counter[Cause]
    # What happened while loading this process's batches. The trainer empties it as it counts them.
    incidents: Counter[Cause]

    def batch_sizes(self, epoch: int) -> Sequence[int]:
        """The planned size of each batch. Epochs count from 1, and all have the same number of batches."""

    def batches(self, epoch: int, indices: Sequence[int]) -> Generator[Batch, None, None]:
        """Exactly one batch for each index, in that order. Closing the generator early is fine."""

    def share_findings(self, ranks: Ranks) -> None:
        """Every rank calls this at once, and counts and reports what the others could not load."""

    def close(self) -> None:
        """End the workers."""
