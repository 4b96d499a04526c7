"""Makes `--out` one job's, and remembers which of its steps are done."""

from __future__ import annotations

import contextlib
import json
import os
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence

from ppocr.training.checkpoint.folder import RunFolder
from ppocr.training.checkpoint.lock import LOCK_FILE, locked
from ppocr.training.errors import Refusal
from ppocr.training.runtime import files

STATE_FILE, FORMAT = "steps.json", 1
_LEFT_BY_SYSTEMS = (LOCK_FILE, ".DS_Store", "desktop.ini", "Thumbs.db", ".ipynb_checkpoints")


def require_usable(out: Path, inputs: Sequence[Path | None], own_file: str = STATE_FILE) -> None:
    """It must be new, empty, or one that the command made, which `own_file` shows."""
    for folder in filter(None, inputs):
        if folder.is_dir() and folder.resolve() in (out.resolve(), *out.resolve().parents):
            raise Refusal(f"--out {out} is inside {folder}, which is never written to. Choose a folder outside it.")
    if os.path.lexists(out) and not out.is_dir():
        raise Refusal(f"--out {out} is a file. Name a new or empty folder.")
    names = sorted(path.name for path in out.glob("*") if not path.name.endswith((*_LEFT_BY_SYSTEMS, ".partial")))
    if names and own_file not in names:
        raise Refusal(f"--out {out} holds something else ({', '.join(names[:4])}). Name a new or empty folder.")


@contextlib.contextmanager
def writing_to(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno is None:  # Paddle's own errors
            raise
        raise Refusal(f"--out: cannot write to {out}. {files.explain(error, out)}") from error


class Steps:
    def __init__(self, out: Path, inputs: dict[str, Any]) -> None:
        """`inputs` are what the job cannot go on with others of, under the words for them."""
        self._path, self._inputs = out / STATE_FILE, inputs
        self._done: dict[str, Any] = {}
        if self._path.exists():
            stored = self._read()
            changed = [name for name, value in inputs.items() if stored["inputs"].get(name) != value]
            if changed and any(RunFolder(out / task).holds_a_run() for task in ("det", "rec")):
                raise Refusal(
                    f"--out {out} holds a run that was begun with other {changed[0]}. Give those again to go on with "
                    "it, or name a new --out."
                )
            self._done = {} if changed else stored["steps"]
        self._write()

    def run(
        self, name: str, work: Callable[[], Any], key: Callable[[], Any] = list, leaves: Sequence[Path] = ()
    ) -> Any:
        """Skips a step that is done, unless its `key` has changed or a file that it `leaves` is gone."""
        done = self._done.get(name)
        if not (done and done["key"] == key() and all(path.exists() for path in leaves)):
            result = work()
            done = self._done[name] = json.loads(json.dumps({"key": key(), "result": result}))
            self._write()
        return done["result"]

    def _read(self) -> dict[str, Any]:
        try:
            stored = json.loads(self._path.read_bytes())
            if stored["format"] > FORMAT:
                raise Refusal(f"{self._path} was written by a newer version of this trainer. Upgrade to go on with it.")
            return {"inputs": dict(stored["inputs"]), "steps": dict(stored["steps"])}
        except (ValueError, LookupError, TypeError) as error:
            raise Refusal(f"{self._path} is damaged, or is not this command's. Name a new --out.") from error

    def _write(self) -> None:
        files.write_text(self._path, json.dumps({"format": FORMAT, "inputs": self._inputs, "steps": self._done}))


@contextlib.contextmanager
def claimed(out: Path, inputs: dict[str, Any]) -> Iterator[Steps]:
    with locked(out, "--out"), writing_to(out):
        yield Steps(out, inputs)
