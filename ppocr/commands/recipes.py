"""Lists the included recipes, and copies one out to be edited."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import NoReturn

from ppocr.training.config import shipped
from ppocr.training.config.reader import ConfigError, find_config
from ppocr.training.errors import Refusal


def main() -> NoReturn:
    parser = argparse.ArgumentParser(description="List the included recipes, or copy one out.")
    parser.add_argument("name", nargs="?", help="the recipe to copy, such as PP-OCRv6_small_rec")
    parser.add_argument(
        "target", nargs="?", type=Path, default=Path(), help="a file or a folder (default: this folder)"
    )
    parser.add_argument("--version", action="version", version=shipped.VERSION)
    args = parser.parse_args()
    try:
        print(_copy(args.name, args.target) if args.name else _listing())
    except (ConfigError, Refusal) as error:
        parser.exit(Refusal.exit_code, f"{error}\n")
    sys.exit(0)


def _listing() -> str:
    """Each under the shortest name that `-c` takes."""
    paths = list(shipped.recipes())
    rows = []
    for path in paths:
        parts = path.rpartition(".")[0].split("/")
        names = ("/".join(parts[-count:]) for count in range(1, len(parts) + 1))
        unique = (name for name in names if sum(each.rpartition(".")[0].endswith(f"/{name}") for each in paths) == 1)
        rows.append((next(unique, path), path))
    width = max(len(name) for name, _ in rows)
    return "\n".join(f"{name:{width}}  {path}" for name, path in rows)


def _copy(name: str, target: Path) -> str:
    source = find_config(name)
    is_folder = target.is_dir() or target.suffix not in (".yml", ".yaml")
    path = target / source.name if is_folder else target
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "xb") as file:
            file.write(source.read_bytes())
    except OSError as error:
        raise Refusal(f"{path} was not written: {error.strerror}. Name another file.") from error
    return f"Wrote {path}"
