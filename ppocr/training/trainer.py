"""One run from start to end: claim the folder, build or resume, train, and close everything in order."""

from __future__ import annotations

import contextlib
import copy
import logging
from pathlib import Path
from typing import Any, Callable, Iterator

from .build import refuse_what_cannot_be_honoured
from .checkpoint import resuming
from .checkpoint.folder import RunFolder
from .checkpoint.lock import claimed
from .checkpoint.saving import saved_dictionary
from .checkpoint.stored import Checkpoint
from .compat.host import Config
from .compat.log_softmax import quick_log_softmax
from .compat.warp_ctc import surviving_warp_ctc
from .config import dump_config
from .errors import Refusal, Stopped, exit_code_of
from .keeper import Keeper
from .loop import Loop
from .options import Options
from .parts import Parts
from .reporting.history import History
from .reporting.profiling import Profiling
from .reporting.trackers import CallersWriter, Trackers
from .runtime import files, logs, watchdog
from .runtime.ranks import Ranks
from .runtime.signals import StopRequest, name_of
from .runtime.status import Status
from .runtime.tensors import leaves
from .state import Progress
from .step.update import Updater

logger = logging.getLogger("ppocr")

Builder = Callable[[Ranks, "Checkpoint | None", contextlib.ExitStack], Parts]


class Run:
    def __init__(self, config: Config, options: Options, status: Status, stop: StopRequest) -> None:
        self._config, self._options, self._status, self._stop = config, options, status, stop
        self._folder = RunFolder(Path(options.save_model_dir))
        self._ranks = Ranks.join()
        logs.limit_to_ranks(self._ranks.rank, options.log_ranks)

    def conduct(self, build: Builder, log_writer: Any = None, epochs_done: int = 0) -> None:
        """The last two are for a script that has its own log writer, or has loaded a checkpoint itself."""
        config, options, ranks = self._config, self._options, self._ranks
        refuse_what_cannot_be_honoured(config, options, ranks)
        profiling = Profiling(config["profiler_options"]) if config.get("profiler_options") else None
        with contextlib.ExitStack() as closing:
            ranks.decide(lambda: closing.enter_context(self._own_folder()))
            origin = ranks.decide(lambda: resuming.choose(config, options, self._folder, self._status.launch))
            parts = build(ranks, origin, closing)
            progress = resuming.restore(parts, origin) if origin else resuming.after_epoch(parts, epochs_done)
            ranks.decide(lambda: self._move_in(parts, origin, is_fresh=not progress.global_step))
            closing.enter_context(surviving_warp_ctc())
            closing.enter_context(quick_log_softmax())
            self._train(parts, progress, origin, profiling, log_writer)

    @contextlib.contextmanager
    def _own_folder(self) -> Iterator[None]:
        with claimed(self._folder.path):
            try:
                self._folder.recover()
                yield
            finally:
                logs.write_to(self._folder.path / "train.log")  # of a run that was refused, too

    def _move_in(self, parts: Parts, origin: Checkpoint | None, is_fresh: bool) -> None:
        """Only now that nothing can refuse the run is anything of an earlier one moved."""
        folder = self._folder.path
        is_own = origin.run_folder.resolve() == folder.resolve() if origin else not is_fresh
        config = copy.deepcopy(parts.config)
        dictionary = saved_dictionary(parts)
        if dictionary and parts.options.character_dict_path != self._options.character_dict_path:
            config["Global"]["character_dict_path"] = str(folder / dictionary)  # rather than a path in the cache
        try:
            if not is_own:
                self._folder.set_aside(_files_named_in(parts.config, self._options))
            files.write_text(folder / "config.yml", dump_config(config))
        except OSError as error:
            raise Refusal(f"Global.save_model_dir: cannot write to {folder} ({error.strerror}).") from error
        logs.write_to(folder / "train.log")
        self._status.note(log=str(folder.resolve() / "train.log"), can_resume=origin is not None)

    def _train(
        self, parts: Parts, progress: Progress, origin: Checkpoint | None, profiling: Profiling | None, log_writer: Any
    ) -> None:
        status, stop, trackers = self._status, self._stop, Trackers()
        # One crash may be chance, and recomputing leaves the result as it is; after a second, save in earnest.
        head_start = max(3 * status.launch.crashes_in_step - 2, 0)
        updater = Updater(parts, head_start, lambda phase: status.note(phase=phase))
        keeper = Keeper(parts, progress, updater, self._folder, origin, trackers, status, stop)
        try:
            stop.defer()
            if self._ranks.is_first:
                self._open_trackers(trackers, parts, progress, log_writer)
            ending = Loop(parts, progress, updater, keeper, trackers, status, stop, profiling).run()
        except BaseException as error:
            trackers.finish(exit_code_of(error))
            keeper.close()
            if isinstance(error, Stopped):
                advice = watchdog.how_to_resume() if keeper.latest else "There was nothing to save yet."
                error.message = f"Stopped by {name_of(error.signal_number)} after step {progress.global_step}. {advice}"
            raise
        trackers.finish(0)
        logger.info("Finished after step %d: %s.", progress.global_step, ending)
        keeper.close()

    def _open_trackers(self, trackers: Trackers, parts: Parts, progress: Progress, log_writer: Any) -> None:
        trackers.add(
            History.name, lambda: History(self._folder.path, parts.metric.main_indicator, progress.global_step)
        )
        trackers.add_configured(parts.config, parts.options, self._status.launch.id)
        if log_writer is not None:
            trackers.add(CallersWriter.name, lambda: CallersWriter(log_writer))


def _files_named_in(config: Config, options: Options) -> list[Path]:
    named = []
    for text in (leaf for leaf in [*leaves(config), options.character_dict_path] if isinstance(leaf, str) and leaf):
        with contextlib.suppress(OSError, ValueError, RuntimeError, Refusal):  # most texts are not paths
            named += [Path(text)] if Path(text).is_file() else [Path(f"{Checkpoint.at(text, '').prefix}.pdparams")]
    return named
