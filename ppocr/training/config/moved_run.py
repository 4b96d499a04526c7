"""A run's config.yml names the folder that it was written to. Read from elsewhere, it means the folder it is in."""

from __future__ import annotations

import logging
import os
import posixpath
import re
from pathlib import Path
from typing import Any

logger = logging.getLogger("ppocr")

_OUTPUTS = ("save_model_dir", "save_inference_dir", "save_res_path")


def follow_moved_run(config: dict[str, Any], path: Path) -> None:
    """Rewrites the paths into the run's folder, if that has been moved, copied or set aside."""
    folder = path.parent
    section = config.get("Global")
    old = section.get("save_model_dir") if isinstance(section, dict) else None
    if path.name != "config.yml" or not isinstance(old, str) or not _holds_checkpoints(folder):
        return
    if os.path.realpath(old) != os.path.realpath(folder) and not _is_edited(old, folder):
        logger.info("This run was made in %s and is now in %s, so its files are read and written there.", old, folder)
        _rewrite(config, _portable(old), folder)


def _holds_checkpoints(folder: Path) -> bool:
    return any(any(folder.glob(pattern)) for pattern in ("*.pdparams", "latest/*.pdparams", "best_*/*.pdparams"))


def _is_edited(save_model_dir: str, folder: Path) -> bool:
    """Whether the run saved under another name, in which case the user has since chosen this folder for a new run."""
    if not (folder / "train.log").is_file():
        return False
    with open(folder / "train.log", encoding="utf-8", errors="replace") as log:
        saves = {_portable(line.partition("save model in ")[2].strip()) for line in log if "save model in " in line}
    return bool(saves) and not any(_inside(save, _portable(save_model_dir)) for save in saves)


def _portable(path: str) -> str:
    """A run may move between Windows and Linux."""
    return posixpath.normpath(path.replace("\\", "/"))


def _inside(path: str, folder: str) -> str:
    """`path` relative to `folder`, or nothing if it is outside."""
    if folder == ".":
        return "" if re.match(r"/|\.\.|\w:", path) else path
    return "." if path == folder else path[len(folder) + 1 :] * path.startswith(f"{folder}/")


def _rewrite(node: Any, old: str, folder: Path) -> None:
    for key, value in list(node.items() if isinstance(node, dict) else enumerate(node)):
        if isinstance(value, (dict, list)):
            _rewrite(value, old, folder)
        elif isinstance(value, str) and value:
            rest = _inside(_portable(value), old)
            saved = folder / "dictionary" / posixpath.basename(_portable(value))
            if key == "character_dict_path" and saved.is_file():
                node[key] = str(saved)
            # Data that the old folder held may not have come along.
            elif rest and (
                key in _OUTPUTS or any(os.path.exists(f"{folder / rest}{end}") for end in ("", ".pdparams"))
            ):
                node[key] = str(folder / rest)
