"""Writes checkpoints under upstream's names and in its formats."""

from __future__ import annotations

import contextlib
import dataclasses
import logging
import os
import pickle
import shutil
import zlib
from pathlib import Path
from typing import Any, Sequence

import paddle

from ..compat import paddlex
from ..compat.families import is_language_model
from ..errors import Diverged
from ..parts import Parts
from ..runtime import files
from ..state import Progress
from ..step.gradients import any_non_finite
from .folder import BEST, RunFolder
from .stored import FORMAT_VERSION, STATE_KEY

logger = logging.getLogger("ppocr")


def position_of(parts: Parts, progress: Progress) -> dict[str, Any]:
    """The place in the data, in terms that still mean something if the batch size changes."""
    sizes = list(map(int, parts.train.batch_sizes(progress.epoch)))
    return {
        "samples": sum(sizes[: len(parts.epoch.batches_of(0, progress.update))]),
        "epoch_is_done": progress.update >= parts.epoch.updates,
        "batching": zlib.crc32(repr((sizes, parts.epoch.batches_per_update)).encode()),
        "data": parts.train.fingerprint,
        "seed": parts.options.seed,
    }


def saved_dictionary(parts: Parts) -> Path | None:
    """Where the run keeps its dictionary, relative to its folder."""
    path = parts.options.character_dict_path
    return Path("dictionary", Path(path).name) if path and os.path.isfile(path) else None


class Saver:
    def __init__(self, parts: Parts, folder: RunFolder, launch_id: str) -> None:
        self._parts, self._folder, self._launch_id = parts, folder, launch_id

    def prefix(self, name: str) -> Path:
        return self._folder.path / self._relative_prefix(name)

    def _relative_prefix(self, name: str) -> Path:
        return Path(name, name) if self._parts.options.uniform_output_enabled else Path(name)

    def save(self, names: Sequence[str], progress: Progress, memory: dict[str, Any], is_done: bool = False) -> None:
        """Saves the present state under all of `names` in one commit. Raises OSError if nothing could be saved."""
        parts = self._parts
        with contextlib.ExitStack() as stack:
            raw = stack.enter_context(parts.average.applied()) if parts.average else None
            self._require_finite(raw, progress)
            staging = stack.enter_context(self._folder.transaction())
            first = staging / self._relative_prefix(names[0])
            written = self._write_set(first, raw, self._states(progress, memory))
            for name in names[1:]:
                _copy_set(written, first, staging / self._relative_prefix(name))
            if BEST in names:
                best = staging / self._relative_prefix(BEST)
                _copy_set(written, first, best.parent / "best_model" / "model")
            if is_language_model(parts.config):
                self._write_language_model(staging, names, progress)
            if parts.options.uniform_output_enabled:
                paddlex.stage(parts, self._folder.path, staging, names, progress, is_done)
            dictionary = saved_dictionary(parts)
            if dictionary:
                files.copy(Path(str(parts.options.character_dict_path)), staging / dictionary)
        for name in names:
            logger.info("save best model is to %s" if name == BEST else "save model in %s", self.prefix(name))
        self._tidy(names)

    def _require_finite(self, raw: dict[str, Any] | None, progress: Progress) -> None:
        tensors = [*self._parts.model.state_dict().values(), *(raw or {}).values()]
        floats = [tensor.detach() for tensor in tensors if tensor.is_floating_point()]
        if any_non_finite(floats).numpy().item():
            raise Diverged(f"the weights are not finite at step {progress.global_step}, so they were not saved")

    def _states(self, progress: Progress, memory: dict[str, Any]) -> dict[str, Any]:
        parts = self._parts
        own = {
            "format": FORMAT_VERSION,
            "launch": self._launch_id,
            "progress": {**vars(progress), "skipped": dict(progress.skipped)},
            "position": position_of(parts, progress),
            "evaluation_data": parts.evaluation and parts.evaluation.fingerprint,
            "epoch_num": parts.options.epoch_num,
            "learning_rate": float(parts.optimizer.get_lr()),
            "loss_scale": dataclasses.asdict(parts.precision.scale),
            "has_average": parts.average is not None,
            "memory": memory,
        }
        return {**_upstream_states(parts, progress), STATE_KEY: own}

    def _write_set(self, prefix: Path, raw: dict[str, Any] | None, states: dict[str, Any]) -> list[Path]:
        parts = self._parts
        contents = {".pdparams": parts.model.state_dict(), ".pdopt": parts.optimizer.state_dict()}
        if parts.average and raw:
            contents[".pdema"] = parts.average.state(raw)
        for suffix, content in contents.items():
            paddle.save(content, f"{prefix}{suffix}")
            files.sync(Path(f"{prefix}{suffix}"))
        _write_states(Path(f"{prefix}.states"), states)
        return [Path(f"{prefix}{suffix}") for suffix in (*contents, ".states")]

    def _write_language_model(self, staging: Path, names: Sequence[str], progress: Progress) -> None:
        """Upstream's scripts load these through PaddleNLP, from a folder."""
        model = self._parts.model
        inner = getattr(model, "Student", model).backbone.model
        for name in names:
            folder = staging / self._relative_prefix(name)
            folder.mkdir(parents=True, exist_ok=True)
            inner.save_pretrained(str(folder))
            _write_states(folder / "metric.states", _upstream_states(self._parts, progress))
            if name == BEST:
                shutil.copytree(folder, folder.parent / "best_model", dirs_exist_ok=True)

    def _tidy(self, names: Sequence[str]) -> None:
        with contextlib.suppress(OSError):  # the checkpoint is safe, and the next save tries again
            if self._parts.average is None:
                for name in names:
                    Path(f"{self.prefix(name)}.pdema").unlink(missing_ok=True)
            keep = self._parts.options.keep_checkpoints
            epochs = self._folder.saved_epochs()
            for epoch in epochs[: max(len(epochs) - keep, 0)] if keep is not None else ():
                self._folder.remove(f"iter_epoch_{epoch}")


def _upstream_states(parts: Parts, progress: Progress) -> dict[str, Any]:
    best = progress.best or {parts.metric.main_indicator: 0}
    return {"best_model_dict": dict(best), "epoch": progress.epoch, "global_step": progress.global_step}


def _write_states(path: Path, states: dict[str, Any]) -> None:
    with files.durable(path) as file:
        pickle.dump(states, file, protocol=2)


def _copy_set(written: Sequence[Path], prefix: Path, other: Path) -> None:
    for path in written:
        files.copy(path, Path(f"{other}{path.name[len(prefix.name) :]}"))
