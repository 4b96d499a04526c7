"""Decides which checkpoints are due, and writes them under upstream's names and in its formats."""

from __future__ import annotations

import contextlib
import copy
import logging
import os
import pickle
import shutil
import time
from pathlib import Path
from typing import Any, Sequence

import paddle

from ..causes import Cause
from ..compat import paddlex
from ..compat.families import is_language_model
from ..config import Config
from ..config.reader import dump_config
from ..errors import Diverged
from ..options import Options
from ..runtime import files, watchdog
from ..runtime.ranks import Ranks
from ..runtime.status import Phase, Status
from ..state import BEST, LATEST, Progress
from ..step.gradients import any_non_finite
from ..step.update import Updater
from .folder import RunFolder
from .formats import FORMAT_VERSION, STATE_KEY
from .stored import Checkpoint

logger = logging.getLogger("ppocr")


def saved_dictionary(options: Options) -> Path | None:
    """Where the run keeps its dictionary, relative to its folder."""
    path = options.text.character_dict_path
    return Path("dictionary", Path(path).name) if path and os.path.isfile(path) else None


def recorded_config(config: Config, options: Options, names_saved_dictionary: bool) -> str:
    """The text of the run's config.yml."""
    recorded = copy.deepcopy(config)
    dictionary = saved_dictionary(options)
    if dictionary and names_saved_dictionary:
        recorded["Global"]["character_dict_path"] = str(options.checkpoint.save_model_dir / dictionary)
    return dump_config(recorded)


class Saver:
    def __init__(
        self, config: Config, options: Options, ranks: Ranks, status: Status, updater: Updater, main_indicator: str
    ) -> None:
        self._config = config
        self._options = options
        self._ranks = ranks
        self._status = status
        self._updater = updater
        self._main_indicator = main_indicator
        self.folder = RunFolder(Path(options.checkpoint.save_model_dir))
        self.saved_step = 0
        self.problem = ""  # why the last save failed
        self.obstacle = ""  # why the last save that worked is not in its place
        # Taken now, since the dictionary may be edited, or vanish with the folder, while the run lasts.
        dictionary = saved_dictionary(options)
        self._dictionary = {dictionary: Path(str(options.text.character_dict_path)).read_bytes()} if dictionary else {}
        self._config_text = recorded_config(config, options, names_saved_dictionary=True)
        self._has_warned_of_export = False
        self._saved_at = time.monotonic()

    @property
    def unsaved_seconds(self) -> float:
        return time.monotonic() - self._saved_at

    def prefix(self, name: str) -> Path:
        return self.folder.path / self._relative_prefix(name)

    def on_disk(self, name: str) -> Path | None:
        """The prefix of that checkpoint's files, wherever they are now."""
        checkpoint = Checkpoint.named(self.folder.path, name)
        weights = checkpoint.file(".pdparams") if checkpoint else None
        return weights.with_suffix("") if weights else None

    def names_due(self, progress: Progress, is_epoch_done: bool, is_ending: bool, is_best: bool) -> list[str]:
        """The checkpoints to write after this update, if any."""
        options = self._options.checkpoint
        is_overdue = 0 < options.save_interval_minutes * 60 <= self.unsaved_seconds and not progress.skip_streak
        names = [LATEST] * (is_epoch_done or is_ending or is_best or is_overdue) + [BEST] * is_best
        if is_epoch_done and options.save_epoch_step and progress.epoch % options.save_epoch_step == 0:
            names.append(f"iter_epoch_{progress.epoch}")
        return names

    def save(self, names: Sequence[str], progress: Progress, state: dict[str, Any], is_done: bool) -> str:
        """Returns what went wrong, if anything: a full disk may have room again by the next save."""
        self._saved_at = time.monotonic()
        if not self._ranks.is_first:
            return ""
        self._status.note(phase=Phase.SAVE)
        own = {"format": FORMAT_VERSION, "launch": self._status.launch.id, "progress": progress.state(), **state}
        try:
            self._commit(names, progress, {**self._upstream_states(progress), STATE_KEY: own}, is_done)
        except (OSError, MemoryError) as error:
            self.problem = files.explain(error, self.folder.path) if isinstance(error, OSError) else "Out of memory."
            logger.warning("Could not save %s: %s %s", " and ".join(names), self.problem, self.what_is_on_disk())
            progress.skipped[Cause.FAILED_SAVE] += 1
            return self.problem
        self.saved_step = progress.global_step
        self.problem = ""
        self.obstacle = self.folder.publish()
        self._status.note(can_resume=True)
        if self.obstacle:
            logger.warning("Saved step %d, but %s", self.saved_step, self.obstacle)
            return ""
        for name in names:
            logger.info("save best model is to %s" if name == BEST else "save model in %s", self.prefix(name))
        with contextlib.suppress(OSError):  # the checkpoint is safe, and the next save tries again
            self._remove_outdated(names, progress.epoch)
            self._warn_of_outdated_export(names)
        return ""

    def what_is_on_disk(self) -> str:
        if self.on_disk(LATEST):
            return f"The checkpoint of step {self.saved_step} is intact."
        return f"{self.folder.path} holds no checkpoint of this run."

    def after_a_stop(self, progress: Progress) -> str:
        """What was saved, and how to go on."""
        how_to_resume = watchdog.how_to_resume() if self.on_disk(LATEST) else ""
        if self._ranks.is_first and self.saved_step < progress.global_step and (how_to_resume or self.problem):
            words = ["That step was not saved.", self.problem, self.what_is_on_disk(), how_to_resume]
        else:
            words = [self.obstacle, how_to_resume or "There was nothing to save yet."]
        return " ".join(filter(None, words))

    def _relative_prefix(self, name: str) -> Path:
        return Path(name, name) if self._options.checkpoint.uniform_output_enabled else Path(name)

    def _commit(self, names: Sequence[str], progress: Progress, states: dict[str, Any], is_done: bool) -> None:
        """Writes all of `names`, or none."""
        config = self._config
        options = self._options
        model = self._updater.model
        with self._updater.averaged_weights() as raw:
            _require_finite([*model.state_dict().values(), *(raw or {}).values()], progress)
            with self.folder.transaction() as staging:
                first = staging / self._relative_prefix(names[0])
                suffixes = self._write_set(first, raw, states)
                copies = [staging / self._relative_prefix(name) for name in names[1:]]
                if BEST in names:
                    copies.append((staging / self._relative_prefix(BEST)).parent / "best_model" / "model")
                for other in copies:
                    for suffix in suffixes:
                        files.copy(Path(f"{first}{suffix}"), Path(f"{other}{suffix}"))
                if is_language_model(config):
                    self._write_language_model(staging, names, progress)
                if options.checkpoint.uniform_output_enabled:
                    paddlex.stage(config, options, model, staging, names, progress, is_done, self.folder.current)
                self._write_records(staging)

    def _write_records(self, staging: Path) -> None:
        """What the weights cannot be used without, where the folder lacks it."""
        for name, content in self._dictionary.items():
            if not self.folder.current(name).is_file() or self.folder.current(name).read_bytes() != content:
                with files.durable(staging / name) as file:
                    file.write(content)
        if not self.folder.current("config.yml").is_file():
            logger.warning("%s has been removed or emptied, and is made again.", self.folder.path)
            files.write_text(staging / "config.yml", self._config_text)

    def _write_set(self, prefix: Path, raw: dict[str, Any] | None, states: dict[str, Any]) -> list[str]:
        """Returns the suffixes of the files."""
        updater = self._updater
        contents = {".pdparams": updater.model.state_dict(), ".pdopt": updater.optimizer.state_dict()}
        if updater.average and raw:
            contents[".pdema"] = updater.average.state(raw)
        for suffix, content in contents.items():
            paddle.save(content, f"{prefix}{suffix}")
            files.sync(Path(f"{prefix}{suffix}"))
        _write_states(Path(f"{prefix}.states"), states)
        return [*contents, ".states"]

    def _write_language_model(self, staging: Path, names: Sequence[str], progress: Progress) -> None:
        """Upstream's scripts load these through PaddleNLP, from a folder."""
        model = self._updater.model
        inner = getattr(model, "Student", model).backbone.model
        for name in names:
            folder = staging / self._relative_prefix(name)
            folder.mkdir(parents=True, exist_ok=True)
            inner.save_pretrained(str(folder))
            _write_states(folder / "metric.states", self._upstream_states(progress))
            if name == BEST:
                shutil.copytree(folder, folder.parent / "best_model", dirs_exist_ok=True)

    def _upstream_states(self, progress: Progress) -> dict[str, Any]:
        best = progress.best or {self._main_indicator: 0}
        return {"best_model_dict": dict(best), "epoch": progress.epoch, "global_step": progress.global_step}

    def _remove_outdated(self, names: Sequence[str], epoch: int) -> None:
        if self._updater.average is None:
            for name in names:
                Path(f"{self.prefix(name)}.pdema").unlink(missing_ok=True)
        # After a resume from an earlier epoch, later ones are not this run's newest. Each stays until it is replaced.
        keep = self._options.checkpoint.keep_checkpoints
        epochs = [each for each in self.folder.saved_epochs() if each <= epoch]
        for outdated in epochs[: max(len(epochs) - keep, 0)] if keep is not None else ():
            self.folder.remove(f"iter_epoch_{outdated}")

    def _warn_of_outdated_export(self, names: Sequence[str]) -> None:
        exported = self.folder.exported_model()
        if exported and BEST in names and not self._has_warned_of_export:
            self._has_warned_of_export = True
            logger.warning("%s is older than this best model. Export again when the run has ended.", exported)


def _require_finite(tensors: Sequence[paddle.Tensor], progress: Progress) -> None:
    if any_non_finite([tensor.detach() for tensor in tensors if tensor.is_floating_point()]).numpy().item():
        raise Diverged(f"the weights are not finite at step {progress.global_step}, so they were not saved")


def _write_states(path: Path, states: dict[str, Any]) -> None:
    with files.durable(path) as file:
        pickle.dump(states, file, protocol=2)
