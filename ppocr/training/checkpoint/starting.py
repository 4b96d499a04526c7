"""Makes `save_model_dir` this run's: locked while the run lasts, and cleared of another run's files."""

from __future__ import annotations

import contextlib
import copy
from pathlib import Path
from typing import Iterator

from ..config import Config, dump_config
from ..errors import Refusal
from ..options import Options
from ..runtime import files, logs
from ..runtime.ranks import Ranks
from ..runtime.status import Status
from ..runtime.tensors import leaves
from ..state import Progress
from .folder import RunFolder
from .lock import locked
from .saving import saved_dictionary
from .stored import Checkpoint


@contextlib.contextmanager
def locked_folder(options: Options, ranks: Ranks) -> Iterator[None]:
    """The first rank holds the lock, and all get its refusal."""
    folder = RunFolder(Path(options.save_model_dir))

    def lock() -> None:
        held.enter_context(locked(folder.path))
        held.callback(logs.write_to, folder.path / "train.log")  # of a run that is refused, too
        folder.recover()

    logs.limit_to_ranks(ranks.rank, options.log_ranks)
    with contextlib.ExitStack() as held:
        ranks.decide(lock)
        yield


def prepare_folder(
    config: Config, options: Options, given: Options, checkpoint: Checkpoint | None, progress: Progress, status: Status
) -> None:
    """Call this once nothing can refuse the run. `given` are the options as they were before they were resolved."""
    folder, recorded = Path(options.save_model_dir), copy.deepcopy(config)
    is_own = checkpoint.run_folder.resolve() == folder.resolve() if checkpoint else progress.global_step > 0
    still_needed = _files_named([*leaves(recorded), given.character_dict_path]) if not is_own else []
    dictionary = saved_dictionary(options)
    if dictionary and options.character_dict_path != given.character_dict_path:
        recorded["Global"]["character_dict_path"] = str(folder / dictionary)  # rather than a path in the cache
    try:
        if not is_own:
            RunFolder(folder).set_aside(still_needed)
        files.write_text(folder / "config.yml", dump_config(recorded))
    except OSError as error:
        raise Refusal(f"Global.save_model_dir: cannot write to {folder} ({error.strerror}).") from error
    logs.write_to(folder / "train.log")
    status.note(log=str(folder.resolve() / "train.log"), can_resume=checkpoint is not None)


def _files_named(values: list[object]) -> list[Path]:
    named = []
    for text in (value for value in values if isinstance(value, str) and value):
        with contextlib.suppress(OSError, ValueError, RuntimeError, Refusal):  # most texts are not paths
            named += [Path(text)] if Path(text).is_file() else [Path(f"{Checkpoint.at(text, '').prefix}.pdparams")]
    return named
