"""Where a command's results go when the user names no place."""

from __future__ import annotations

from pathlib import Path

from ppocr.training.checkpoint.folder import RunFolder
from ppocr.training.checkpoint.stored import Checkpoint
from ppocr.training.options import Options


def results_folder(options: Options, checkpoint: Checkpoint | None) -> Path:
    """`save_model_dir`, unless one run's results would replace another's there. Then they stay with their own run."""
    folder = Path(options.checkpoint.save_model_dir)
    is_from_a_run = checkpoint and (checkpoint.run_folder / "config.yml").is_file()
    return checkpoint.run_folder if checkpoint and is_from_a_run and RunFolder(folder).holds_a_run() else folder
