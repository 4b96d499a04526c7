"""`prepare_data`: reads, splits and cuts labelled photos, for a recipe that the user runs."""

from __future__ import annotations

import hashlib
import logging
import re
from pathlib import Path
from typing import Sequence

from ppocr.training.checkpoint.lock import locked
from ppocr.training.data.labels.folders import OUR_REPORT, PREPARED_RECORD
from ppocr.training.errors import Refusal
from ppocr.training.runtime import files

from . import datasets, out_folder
from .overrides import parse_overrides
from .split import read_and_split

logger = logging.getLogger("ppocr")

_OUR_NAMES = re.compile(rf"(det|rec)_(train|tune|val)\.txt|{OUR_REPORT}|crops/(train|tune|val)/[\d_]+\.png")


def prepare_data(photos: Sequence[Path], out: Path, val: Sequence[Path], overrides: Sequence[str], seed: int) -> None:
    out_folder.require_usable(out, [*photos, *val], PREPARED_RECORD)
    _earlier_files(out)
    split = read_and_split(photos, val, seed, parse_overrides(overrides))
    used = [*photos, *val, *(Path(photo.path) for part in split.parts.values() for photo in part)]
    with locked(out, "--out"), out_folder.writing_to(out):
        earlier = _earlier_files(out)
        for path in set(map(Path.resolve, earlier)).intersection(map(Path.resolve, used)):
            raise Refusal(f"--out {out} holds {path}, which is being read. Name a new or empty folder.")
        # Label files go first and come last, so that none ever lists another run's crops.
        for path in sorted(earlier, key=lambda path: path.suffix != ".txt"):
            path.unlink()
        with open(out / PREPARED_RECORD, "wb") as record:

            def write(name: str, content: bytes) -> None:
                # Recorded first, so that the next run can prove that it is ours. A name alone proves nothing.
                record.write(f"{hashlib.sha256(content).hexdigest()} {name}\n".encode())
                record.flush()
                (out / name).parent.mkdir(parents=True, exist_ok=True)
                partial = out / f"{PREPARED_RECORD}{files.PARTIAL_SUFFIX}"
                partial.write_bytes(content)
                files.replace(partial, out / name)

            write(OUR_REPORT, "\n".join(split.report).encode("utf-8", "backslashreplace"))
            lists = {f"rec_{name}.txt": datasets.cut_crops(write, name, part) for name, part in split.parts.items()}
            if not split.are_crops:
                lists.update({f"det_{name}.txt": datasets.photo_list(part) for name, part in split.parts.items()})
            for name, text in lists.items():
                write(name, text.encode())
    logger.info("The label files are in %s. Give that folder as data_dir.", out)


def _earlier_files(out: Path) -> list[Path]:
    """Those that an earlier run wrote, as it wrote them. Refuses a folder in which any other would be replaced."""
    with out_folder.writing_to(out):
        record = out / PREPARED_RECORD
        recorded = set(record.read_text(encoding="ascii", errors="replace").splitlines() if record.exists() else ())
        paths = {path.relative_to(out).as_posix(): path for path in (*out.glob("*"), *out.glob("crops/*/*"))}
        ours = {name: path for name, path in paths.items() if _OUR_NAMES.fullmatch(name.lower())}
        changed = [name for name, path in ours.items() if f"{files.sha256_of(path)} {name}" not in recorded]
    if changed:
        raise Refusal(
            f"--out {out} holds {', '.join(sorted(changed)[:4])}, which this command did not write or someone has "
            "edited since, and which it would replace. Name a new or empty folder."
        )
    return list(ours.values())
