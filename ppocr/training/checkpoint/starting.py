"""Makes `save_model_dir` this run's: locked while the run lasts, and cleared of another run's files."""

from __future__ import annotations

import contextlib
import logging
from pathlib import Path
from typing import Iterator

from ..config import Config
from ..errors import Refusal
from ..options import Options
from ..runtime import files, logs
from ..runtime.ranks import Ranks
from ..runtime.status import Status
from ..runtime.tensors import leaves
from ..state import Progress
from .folder import COMMITTED, RunFolder
from .lock import locked
from .saving import recorded_config
from .stored import Checkpoint

logger = logging.getLogger("ppocr")

_EXPORTED_KINDS = ("json", "pdmodel", "pdiparams", "yml")


@contextlib.contextmanager
def locked_folder(options: Options, ranks: Ranks) -> Iterator[None]:
    """The first rank holds the lock, and all get its refusal."""
    folder = RunFolder(Path(options.checkpoint.save_model_dir))

    def lock() -> None:
        held.enter_context(locked(folder.path))
        held.callback(logs.write_to, folder.path / "train.log")  # of a run that is refused, too
        obstacle = folder.publish()
        if obstacle:
            logger.warning("%s", obstacle)

    logs.limit_to_ranks(ranks.rank, options.reporting.log_ranks)
    with contextlib.ExitStack() as held:
        ranks.decide(lock)
        yield


def prepare_folder(
    config: Config, options: Options, given: Options, checkpoint: Checkpoint | None, progress: Progress, status: Status
) -> None:
    """Call this once nothing can refuse the run. `given` are the options as they were before they were resolved."""
    folder = Path(options.checkpoint.save_model_dir)
    is_own = checkpoint.run_folder.resolve() == folder.resolve() if checkpoint else progress.global_step > 0
    obstacle = RunFolder(folder).publish() if not is_own and (folder / COMMITTED).is_dir() else ""
    if obstacle:
        raise Refusal(f"{obstacle} Close that program, or choose another Global.save_model_dir.")
    if not is_own:
        exported = [f"{options.pretrained.pretrained_model}/inference.{kind}" for kind in _EXPORTED_KINDS]
        with _writing_to(folder):
            RunFolder(folder).set_aside(_files_named([*leaves(config), given.text.character_dict_path, *exported]))
    record_config(config, options, given)
    logs.write_to(folder / "train.log")
    status.note(log=str(folder.resolve() / "train.log"), can_resume=checkpoint is not None)


def record_config(config: Config, options: Options, given: Options) -> None:
    """Writes the run's config.yml."""
    folder = Path(options.checkpoint.save_model_dir)
    is_derived = options.text.character_dict_path != given.text.character_dict_path  # and so is a path in the cache
    with _writing_to(folder):
        files.write_text(folder / "config.yml", recorded_config(config, options, names_saved_dictionary=is_derived))


@contextlib.contextmanager
def _writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Refusal(f"Global.save_model_dir: cannot write to {folder}. {files.explain(error, folder)}") from error


def _files_named(values: list[object]) -> list[Path]:
    named = []
    for text in (value for value in values if isinstance(value, str) and value):
        with contextlib.suppress(OSError, ValueError, RuntimeError, Refusal):  # most texts are not paths
            named += [Path(text)] if Path(text).is_file() else [Path(f"{Checkpoint.at(text, '').prefix}.pdparams")]
    return named
