"""Gives a PaddleOCR checkout this project's trainer, or takes it out again. Needs only the standard library."""

from __future__ import annotations

import argparse
import contextlib
import hashlib
import itertools
import json
import os
import shutil
import signal
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path, PurePosixPath

# The start of digest() for every version that upstream's main branch has had, from 2.7 to 3.7.
STOCK_DIGESTS = {
    "tools/train.py": """
        06d65df6164007e6 28ea74eada150670 3a9106f4b5b1cb64 5f0aa216d191754c 7039d4d10b80aa4f 83a117a113efb681
        9fe1a8275a482afb bbaaebc969417f31 d049b9c714f36e7b db0414a16fb22c84 dd97050e3166b3ca ed9e30e902ea5aba
        f9b5b9d211080df9 fa081a10a85a783f
    """,
    "tools/program.py": """
        0344b32c45904e5b 036120a9543b1aaa 0d1f280f14e35c0c 18e37846ff8d8bd6 2575c290b166ad36 2efabc4ba81602b2
        2fe2e4c6b580e5b5 47f5b4ba541104a3 4c49ec1f0800dde0 5dc99b3f284c2183 6133970561ed022f 71d115e091402c56
        7aa53ef4f1b67257 7d39c6ac14d49810 80894be031c6ca33 883359faf4501abf 9ce8437525162530 ab5880c4affb89b4
        ac6435454ce3cb8a af9875f35ae26b00 b062011673a68351 b0edaa07cba64f04 be3535c73a56f967 c318c88f751b9334
        cc2857a14dec57a7 d6b3daaa35d5ea80 d881f4054c3207d7 dd828c165367fe0a e073a4a44762fb00 e9775063216c8aa3
        f7747ad9e54f0a37 fdc84cd734ad1b05 ff2852ace32a7f82
    """,
}
PROJECT = Path(__file__).resolve().parents[1]
DISTRIBUTION = "ppocr-trainer"
SCRIPTS = tuple(STOCK_DIGESTS)
PACKAGE = "ppocr/training"
# The parts of ppocr/ that speed up any model. They go inside the package, to keep out of the checkout's folders.
FAST_PATHS = (
    "modeling/__init__.py",
    "modeling/blocks/__init__.py",
    "modeling/blocks/folding.py",
    "modeling/cpu",
    "modeling/hosted",
)

# Paths are relative to the checkout, with forward slashes.
BACKUP = ".ppocr-trainer"
MANIFEST = f"{BACKUP}/manifest.json"
ORIGINALS = f"{BACKUP}/original"
EDITS = "ppocr-trainer-edits"
WORK = ".ppocr-trainer-work"
JOURNAL = f"{WORK}/journal.json"

EXIT_FAILED = 1
EXIT_REFUSED = 2


class Refusal(Exception):
    """Why nothing was done, and what to do about it."""


def digest(content: bytes) -> str:
    # Git may convert line endings, which is no edit.
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def file_digest(path: Path) -> str | None:
    return digest(path.read_bytes()) if path.is_file() else None


def is_stock(name: str, path: Path) -> bool:
    return (file_digest(path) or "")[:16] in STOCK_DIGESTS.get(name, "").split()


def folders_above(name: str) -> list[str]:
    return [str(parent) for parent in PurePosixPath(name).parents][:-1]


def require_inside(root: Path, name: str) -> None:
    folder = (root / name).parent.resolve()
    if ".." in Path(name).parts or root not in (folder, *folder.parents):
        raise Refusal(
            f"{root / name} leads outside the checkout, to {folder}. Use a checkout that holds its own files."
        )


def remove_empty_folders(root: Path, names: list[str]) -> None:
    for name in sorted(set(names), key=len, reverse=True):
        with contextlib.suppress(OSError):  # Not empty, or gone already.
            (root / name).rmdir()


@dataclass
class Manifest:
    """What has been done to a checkout, so that it can be undone."""

    digests: dict[str, str] = field(default_factory=dict)
    replaced: list[str] = field(default_factory=list)
    created_folders: list[str] = field(default_factory=list)
    earlier_bytecode: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, root: Path) -> Manifest | None:
        if not (root / BACKUP).exists():
            return None
        try:
            manifest = cls(**json.loads((root / MANIFEST).read_bytes()))
            for name in [*manifest.digests.keys(), *manifest.replaced, *manifest.created_folders]:
                if name not in (*SCRIPTS, PACKAGE) and not name.startswith(f"{PACKAGE}/"):
                    raise ValueError(f"{name} is not part of the trainer")
                require_inside(root, name)
        except (OSError, ValueError, TypeError, AttributeError) as error:
            raise Refusal(
                f"Cannot read {root / MANIFEST} ({error}). Copy the files in {root / ORIGINALS} back by hand, "
                f"then delete {root / BACKUP} and {root / PACKAGE}."
            ) from error
        return manifest


class Change:
    """A list of renames onto free names, which is why any part of it can be reversed."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.moves: list[tuple[str, str]] = []
        self.staged: dict[str, tuple[bytes, Path]] = {}
        self.folders_to_prune: list[str] = []
        self.actions: list[str] = []
        self.notes: list[str] = []
        numbered = (f"{EDITS}/{number}" for number in itertools.count(1))
        self.edits_folder = next(name for name in numbered if not os.path.lexists(root / name))

    def move(self, source: str, target: str) -> None:
        self.moves.append((source, target))

    def discard(self, name: str) -> None:
        if os.path.lexists(self.root / name):
            self.move(name, f"{WORK}/old-{len(self.moves)}")

    def write(self, name: str, content: bytes) -> None:
        staged = f"{WORK}/new-{len(self.moves)}"
        self.staged[staged] = content, self.root / name
        self.move(staged, name)

    def keep(self, source: str, name: str, reason: str) -> None:
        self.move(source, f"{self.edits_folder}/{name}")
        self.notes.append(f"{name} {reason}. Your version is kept as {self.root / self.edits_folder / name}")

    def check(self) -> None:
        for name in {name for move in self.moves for name in move}:
            require_inside(self.root, name)
            nearest = next(folder for folder in (self.root / name).parents if os.path.lexists(folder))
            if not nearest.is_dir():
                raise Refusal(f"{nearest} is in the way: it has to be a folder. Move it elsewhere.")
            require_writable(nearest)
            if name in SCRIPTS and (self.root / name).exists():
                require_writable(self.root / name)

    def apply(self) -> None:
        targets = (folder for _, target in self.moves for folder in folders_above(target))
        new_folders = [folder for folder in targets if not (self.root / folder).exists()]
        (self.root / WORK).mkdir()
        try:
            for name, (content, predecessor) in self.staged.items():
                (self.root / name).write_bytes(content)
                if predecessor.is_file():
                    shutil.copymode(predecessor, self.root / name)
            draft = self.root / f"{JOURNAL}.draft"
            draft.write_text(json.dumps({"moves": self.moves, "new_folders": new_folders}), encoding="utf-8")
            draft.replace(self.root / JOURNAL)
            for source, target in self.moves:
                (self.root / target).parent.mkdir(parents=True, exist_ok=True)
                os.replace(self.root / source, self.root / target)
            (self.root / JOURNAL).unlink()
            remove_empty_folders(self.root, self.folders_to_prune)
        finally:
            roll_back(self.root)


def roll_back(root: Path) -> None:
    """Reverses whatever the journal says was begun. A finished change has no journal, only scratch files."""
    if (root / JOURNAL).exists():
        journal = json.loads((root / JOURNAL).read_bytes())
        for name in [*itertools.chain(*journal["moves"]), *journal["new_folders"]]:
            require_inside(root, name)
        for source, target in reversed(journal["moves"]):
            if os.path.lexists(root / target) and not os.path.lexists(root / source):
                os.replace(root / target, root / source)
        (root / JOURNAL).unlink()
        remove_empty_folders(root, journal["new_folders"])
    shutil.rmtree(root / WORK)


def require_writable(path: Path) -> None:
    # The superuser may write anywhere, but a missing write bit still says what the owner wants.
    if not os.access(path, os.W_OK) or not path.stat().st_mode & 0o222:
        raise Refusal(f"{path} is read-only. Make it writable, or work on a copy of the checkout.")


def require_checkout(root: Path, manifest: Manifest | None) -> None:
    if root == PROJECT or all((root / name).exists() for name in ("tools/vendor.py", "ppocr/registry.py")):
        raise Refusal(f"{root} is a copy of this project, which has the trainer. Name a PaddleOCR checkout.")
    needed = ["ppocr/data", "ppocr/modeling", *(() if manifest else SCRIPTS)]
    missing = [name for name in needed if not (root / name).exists()]
    if missing:
        raise Refusal(
            f"{root} is not a PaddleOCR checkout: it has no {', '.join(missing)}. "
            "Name the folder that holds PaddleOCR's tools/ and ppocr/."
        )


def files_in(name: str) -> list[str]:
    """The project's file of that name, or those in that folder."""
    paths = [PROJECT / name, *sorted((PROJECT / name).rglob("*"))]
    names = [path.relative_to(PROJECT) for path in paths if path.is_file()]
    return [name.as_posix() for name in names if not any(p == "__pycache__" or p[0] == "." for p in name.parts)]


def trainer_files() -> dict[str, bytes]:
    shared = [f"ppocr/{name}" for name in FAST_PATHS]
    missing = [name for name in (*SCRIPTS, f"{PACKAGE}/__init__.py", *shared) if not files_in(name)]
    if missing:
        raise Refusal(f"{PROJECT} has no {', '.join(missing)}. Run this script from a whole clone of the project.")
    sources = {name: name for name in files_in(PACKAGE)}
    sources.update({name.replace("ppocr", PACKAGE, 1): name for part in shared for name in files_in(part)})
    sources.update({name: name for name in SCRIPTS})
    return {name: (PROJECT / source).read_bytes() for name, source in sources.items()}


def bytecode_of(root: Path, name: str) -> list[str]:
    source = root / name
    caches = source.parent.glob(f"__pycache__/{source.stem}.*.pyc") if source.suffix == ".py" else ()
    return sorted(cache.relative_to(root).as_posix() for cache in caches)


def back_up(change: Change, manifest: Manifest, name: str) -> None:
    path = change.root / name
    change.move(name, f"{ORIGINALS}/{name}")
    manifest.replaced.append(name)
    manifest.earlier_bytecode += bytecode_of(change.root, name)
    if not is_stock(name, path):
        change.notes.append(
            f"{name} matches no version of PaddleOCR from 2.7 to 3.7, so it was probably edited. The new trainer "
            f"does not have those edits. Your version is kept as {change.root / ORIGINALS / name}"
        )


def clear_vendored_file(change: Change, manifest: Manifest, name: str) -> None:
    known = {manifest.digests[name], file_digest(change.root / ORIGINALS / name)} - {None}
    if os.path.lexists(change.root / name) and file_digest(change.root / name) not in known:
        change.keep(name, name, "has changed since it was vendored")
    else:
        change.discard(name)


def withdraw(change: Change, manifest: Manifest, name: str) -> None:
    original = f"{ORIGINALS}/{name}"
    for cache in bytecode_of(change.root, name):
        if cache not in manifest.earlier_bytecode:
            change.discard(cache)
            change.folders_to_prune.append(folders_above(cache)[0])
    change.folders_to_prune += folders_above(original)
    if name not in manifest.replaced:
        clear_vendored_file(change, manifest, name)
        change.actions.append(f"remove   {name}")
        return
    if not os.path.lexists(change.root / original):
        raise Refusal(f"The backup {change.root / original} is gone. Put PaddleOCR's {name} there and try again.")
    manifest.replaced.remove(name)
    if is_stock(name, change.root / name) and file_digest(change.root / name) != file_digest(change.root / original):
        # The checkout has moved to another version, which the old file would not fit.
        change.keep(original, name, "is already PaddleOCR's own, from another version, and stays")
        return
    clear_vendored_file(change, manifest, name)
    change.move(original, name)
    change.actions.append(f"restore  {name}")


def install(change: Change, manifest: Manifest, name: str, content: bytes) -> None:
    path = change.root / name
    if path.is_dir():
        raise Refusal(f"{path} is in the way: it has to be a file. Move it elsewhere.")
    if name in manifest.digests:
        if file_digest(path) == digest(content):
            return
        clear_vendored_file(change, manifest, name)
    elif os.path.lexists(path):
        back_up(change, manifest, name)
    change.write(name, content)
    change.actions.append(f"{'replace' if os.path.lexists(path) else 'add':9}{name}")


def plan_vendoring(root: Path) -> Change:
    earlier = Manifest.read(root)
    require_checkout(root, earlier)
    manifest = Manifest.read(root) or Manifest()
    change = Change(root)
    files = trainer_files()
    for name in sorted(manifest.digests.keys() - files.keys()):
        withdraw(change, manifest, name)
    change.folders_to_prune += manifest.created_folders
    for name, content in files.items():
        install(change, manifest, name, content)
    new_folders = {folder for name in files for folder in folders_above(name) if not (root / folder).exists()}
    manifest.created_folders = sorted({*manifest.created_folders, *(new_folders - {"tools"})})
    manifest.digests = {name: digest(content) for name, content in files.items()}
    if manifest != earlier:
        change.discard(MANIFEST)
        change.write(MANIFEST, json.dumps(asdict(manifest), indent=1).encode())
    return change


def plan_undo(root: Path) -> Change:
    manifest = Manifest.read(root)
    change = Change(root)
    if manifest is None:
        raise Refusal(f"Nothing to undo: {root} has no {BACKUP} folder. Name the checkout that was vendored.")
    for name in manifest.digests:
        withdraw(change, manifest, name)
    change.discard(MANIFEST)
    change.folders_to_prune += [BACKUP, *manifest.created_folders]
    if PACKAGE in manifest.created_folders:
        moved = {source for source, _ in change.moves}
        for path in sorted((root / PACKAGE).rglob("*")):
            name = path.relative_to(root).as_posix()
            if path.name == "__pycache__":
                change.folders_to_prune.append(name)
            elif path.is_file() and name not in moved:
                if path.parent.name == "__pycache__":
                    change.discard(name)
                else:
                    change.notes.append(f"{name} is yours, and stays")
    return change


def warn_if_installed() -> None:
    from importlib import metadata  # Slower to import than the whole of an undo.

    with contextlib.suppress(metadata.PackageNotFoundError):
        metadata.distribution(DISTRIBUTION)
        print(
            f"Warning: {DISTRIBUTION} is installed for {sys.executable}, and its ppocr package can shadow the "
            f"checkout's. Train from another environment, or run: pip uninstall {DISTRIBUTION}",
            file=sys.stderr,
        )


def recover(root: Path, dry_run: bool) -> None:
    if not (root / WORK).exists():
        return
    if dry_run:
        raise Refusal(f"An earlier run on {root} was cut short. Run without --dry-run, which reverses it first.")
    roll_back(root)
    print("Reversed an earlier run that was cut short.")


def conclusion(change: Change, options: argparse.Namespace) -> str:
    if not change.moves:
        return f"{change.root} is up to date."
    if options.dry_run:
        return "Dry run: nothing was changed."
    if options.undo:
        return f"{change.root} has its own trainer again."
    return f"{change.root} has the trainer. The files that it replaced are in {ORIGINALS}; --undo puts them back."


def run(root: Path, options: argparse.Namespace) -> None:
    if not root.is_dir():
        raise Refusal(f"{root} is not a folder. Name the root of a PaddleOCR checkout.")
    recover(root, options.dry_run)
    change = plan_undo(root) if options.undo else plan_vendoring(root)
    change.check()
    if change.moves and not options.dry_run:
        change.apply()
    lines = [*change.actions, *(f"Note: {note}" for note in change.notes), conclusion(change, options)]
    encoding = sys.stdout.encoding or "utf-8"  # A path that the console cannot show must not fail a finished run.
    print("\n".join(lines).encode(encoding, "backslashreplace").decode(encoding))
    if not options.undo:
        warn_if_installed()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="the root of the PaddleOCR checkout")
    parser.add_argument("--undo", action="store_true", help="put the checkout's own files back")
    parser.add_argument("--dry-run", action="store_true", help="list what would change, and change nothing")
    options = parser.parse_args()
    root = options.path.resolve()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        run(root, options)
    except Refusal as refusal:
        print(f"Error: {refusal}", file=sys.stderr)
        return EXIT_REFUSED
    except (OSError, KeyboardInterrupt) as error:
        unfinished = os.path.lexists(root / WORK)
        state = f"Keep {root / WORK}: the next run repairs from it" if unfinished else "The checkout is as it was"
        print(f"Error: {str(error) or 'interrupted'}. {state}.", file=sys.stderr)
        return EXIT_FAILED
    return 0


if __name__ == "__main__":
    sys.exit(main())
