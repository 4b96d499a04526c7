"""Where a command's results go when the user names no place, and which files they may replace."""

from __future__ import annotations

import contextlib
from pathlib import Path

from ppocr.training.checkpoint.folder import RunFolder
from ppocr.training.checkpoint.stored import Checkpoint
from ppocr.training.errors import Refusal
from ppocr.training.options import Options
from ppocr.training.reporting import html


def results_folder(options: Options, checkpoint: Checkpoint | None) -> Path:
    """`save_model_dir`, unless one run's results would replace another's there. Then they stay with their own run."""
    folder = Path(options.checkpoint.save_model_dir)
    is_from_a_run = checkpoint and (checkpoint.run_folder / "config.yml").is_file()
    return checkpoint.run_folder if checkpoint and is_from_a_run and RunFolder(folder).holds_a_run() else folder


def require_page(page: Path, flag: str) -> None:
    """It must be new, or a page that one of our commands wrote."""
    if page.suffix.lower() not in (".html", ".htm"):
        raise Refusal(f"{flag} {page}: name a page that ends in .html.")
    with contextlib.suppress(OSError), open(page, "rb") as file:  # writing it explains any other fault
        if html.render(html.POLICY).encode() not in file.read(1000):
            raise Refusal(f"{flag} {page} is a page that this command did not write. Name another.")
