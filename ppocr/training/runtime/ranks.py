"""The processes that `paddle.distributed.launch` started. With a single one, nothing is exchanged."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable, Sequence, TypeVar

import paddle
import paddle.distributed as dist

from ..errors import Explained, TrainingFailed, describe

T = TypeVar("T")


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    count: int = 1

    @classmethod
    def join(cls) -> Ranks:
        if dist.get_world_size() == 1:
            return cls()
        if not dist.is_initialized():
            dist.init_parallel_env()
        return cls(dist.get_rank(), dist.get_world_size())

    @property
    def is_first(self) -> bool:
        return self.rank == 0

    def share(self, indices: range) -> range:
        return indices[self.rank :: self.count]

    def gather(self, value: T) -> list[T]:
        if self.count == 1:
            return [value]
        values: list[T] = []
        dist.all_gather_object(values, value)
        return values

    def decide(self, action: Callable[[], T]) -> T:
        """Runs `action` on the first rank. All get its result, or its refusal."""
        if self.count == 1:
            return action()
        outcome: T | Explained | None = None
        if self.is_first:
            try:
                outcome = action()
            except Explained as error:
                outcome = error
            except Exception as error:
                self.gather(TrainingFailed(f"The first rank failed. {describe(error)}"))
                raise
        outcome = self.gather(outcome)[0]
        if isinstance(outcome, Explained):
            raise outcome
        return outcome  # type: ignore[return-value]

    def copy_from_first(self, tensors: Sequence[paddle.Tensor]) -> None:
        if self.count > 1:
            with paddle.no_grad():
                for tensor in tensors:
                    dist.broadcast(tensor, src=0)
