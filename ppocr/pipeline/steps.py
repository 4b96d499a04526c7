"""Remembers in `--out` what each stage was made from and what it left, and which part each photo is in."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Iterable

from ppocr.training.errors import Refusal
from ppocr.training.runtime import files

STATE_FILE = "steps.json"
FORMAT = 2


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def digest_of_files(paths: Iterable[Path]) -> str:
    """Of the content of these files and folders, wherever they are."""
    members = ([path / name for name in files.files_in(path)] if path.is_dir() else [path] for path in paths)
    return digest([[[member.name, files.sha256_of(member)] for member in each] for each in members])


@dataclass
class Steps:
    seed: int | None = None
    parts: dict[str, str] = field(default_factory=dict)  # train, tune or val, by a photo's digest
    # By stage: the digests of its "inputs" and "outputs", and its "result". Inputs of None stand for any.
    done: dict[str, dict[str, Any]] = field(default_factory=dict)

    def write(self, out: Path) -> None:
        files.write_text(out / STATE_FILE, json.dumps({"format": FORMAT, **asdict(self)}))


def read(out: Path) -> Steps | dict[str, Any]:
    """A file of format 1 is returned as it is stored."""
    path = out / STATE_FILE
    if not path.exists():
        return Steps()
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT:
            raise Refusal(f"{path} was written by a newer version of this trainer. Upgrade to go on with it.")
        if stored["format"] == 1:
            return {"inputs": dict(stored["inputs"]), "steps": dict(stored["steps"])}
        return Steps(stored["seed"], dict(stored["parts"]), dict(stored["done"]))
    except (ValueError, LookupError, TypeError) as error:
        raise Refusal(f"{path} is damaged, or is not this command's. Name a new --out.") from error
