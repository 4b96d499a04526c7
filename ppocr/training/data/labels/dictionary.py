"""Decides which character dictionary is in force. Encoders open the file themselves, so it must be a clean one."""

from __future__ import annotations

import hashlib
import io
import itertools
import logging
import os
import re
import unicodedata
from pathlib import Path
from typing import Callable, Iterable, Iterator

from ...compat import host, upstream_dictionaries
from ...config import Config
from ...errors import Refusal
from ...runtime import downloads, files
from ...text.dictionary import KEY, Dictionary
from ...text.normal_form import LOST_CHARACTER, drop_invisible
from ..section import LABEL_FILE_DATASETS, Section, sections_of
from .options import TextOptions
from .reading import RunLabels
from .text_files import TextFile, open_text, unquote

logger = logging.getLogger("ppocr")

AUTO_NAME = "dict.txt"
# An entry that stands for a class of its own, and so is no title: <unk>, [PAD], blank.
TOKEN = re.compile(r"[<\[].*[>\]]|blank|unk|pad|sos|eos|space", re.IGNORECASE)


def prepare_dictionary(config: Config, saved_with: Path | None = None, labels: RunLabels | None = None) -> Path | None:
    """Rewrites each `character_dict_path` in the config to a clean file, and returns the one in force."""
    holders = [holder for holder in _holders(config) if holder.get(KEY)]
    resolved: dict[str, Path] = {}
    # YAML anchors can put one mapping in two places, so all names are read before any is rewritten.
    for holder, name in [(holder, str(holder[KEY])) for holder in holders]:
        if name not in resolved:
            resolved[name] = (
                _automatic(config, saved_with, labels or RunLabels())
                if name == "auto"
                else _cleaned(find_dictionary(name), config)
            )
        if resolved[name] != Path(name):
            holder[KEY] = str(resolved[name])
    return Path(named_in(config)) if holders else None


def named_in(config: Config) -> str:
    """The dictionary's path as the config has it. A recipe may name it in its transforms alone."""
    return next((str(holder[KEY]) for holder in _holders(config) if holder.get(KEY)), "")


def dictionary_of(config: Config) -> Dictionary:
    """Of a config whose dictionary has been prepared."""
    holder = next((holder for holder in _holders(config) if holder.get(KEY)), {})
    return Dictionary.of({**holder, **config["Global"], KEY: holder.get(KEY)})


def read_dictionary(path: str | Path) -> list[str]:
    """One entry for each class, as label encoders see them. A file that they cannot read is normalised first."""
    entries = _as_encoders_read(Path(path))
    if entries and not entries[0].startswith("\ufeff") and not any("\r" in entry or "\0" in entry for entry in entries):
        return entries
    return _normalised(_open(Path(path), {"Global": {}}), is_characters=True)[0]


def compose(text: str) -> str:
    """Joins letters with their accents. NFC also swaps and reorders characters, which would change good labels."""
    composed = unicodedata.normalize("NFC", text)
    return composed if len(composed) < len(text) else text


def _holders(config: Config) -> Iterator[Config]:
    yield config["Global"]
    yield config.get("PostProcess") or {}
    for section in sections_of(config):
        for transform in section.dataset.get("transforms") or []:
            yield from (arguments for arguments in transform.values() if isinstance(arguments, dict))


def find_dictionary(name: str, setting: str = f"Global.{KEY}") -> Path:
    """A path or a URL. Upstream's own are downloaded if they are not there."""
    if downloads.is_url(name):
        return downloads.fetch(name)
    portable = name.replace("\\", "/")
    for path in (Path(name), Path(portable), host.ROOT / portable):
        if path.is_file():
            return path
    # Upstream has moved some dictionaries between its two folders, so only the file's name is compared.
    known = [entry for entry in upstream_dictionaries.SHA256 if Path(entry).name == Path(portable).name]
    if not known or upstream_dictionaries.FOLDER not in portable:
        raise Refusal(
            f"The dictionary {name} does not exist (looked from {os.getcwd()}). Point {setting} at a file with one "
            "character on each line"
            + ", or set it to auto to build one from the training labels" * (KEY in setting)
            + "."
        )
    return upstream_dictionaries.fetch(known[0])


def use_entries(config: Config, entries: Iterable[str], name: str = AUTO_NAME) -> None:
    """Makes these the dictionary, line for line, since weights depend on each of them."""
    path = _cached(list(entries), name)
    for holder in [config["Global"], *(holder for holder in _holders(config) if holder.get(KEY))]:
        holder[KEY] = str(path)
    config["Global"]["normalize_dictionary"] = False


def _cleaned(path: Path, config: Config) -> Path:
    # Upstream's own have oddities, and published weights depend on each of their lines.
    if not TextOptions.read(config["Global"]).normalize_dictionary or _is_upstreams(_content_of(path)):
        return path
    text = _open(path, config)
    is_characters = any(section.text_encoder for section in sections_of(config))
    entries, changes = _normalised(text, is_characters)
    if not entries or (len(entries) == 1 and len(entries[0]) > 1):
        raise Refusal(f"The dictionary {path} has {len(entries)} lines. It needs one character on each line.")
    words = [entry for entry in entries if len(entry) > 1 and not TOKEN.fullmatch(entry)]
    if words and is_characters:
        logger.warning(
            "The dictionary %s has %d lines of more than one character, such as %r. Labels are looked up one "
            "character at a time, so those will never be read.",
            path,
            len(words),
            words[0][:40],
        )
    as_read = _as_encoders_read(path)
    if entries == as_read:
        return path
    copy = _cached(entries, path.name)
    logger.info("The dictionary %s has %s. Using a clean copy, %s", path, ", ".join(changes or ["CR endings"]), copy)
    if as_read and len(as_read) > len(entries):
        logger.warning(
            "The clean dictionary has %d entries, not %d. Weights that another trainer made with %s as it is need "
            "-o Global.normalize_dictionary=false.",
            len(entries),
            len(as_read),
            path,
        )
    return copy


def _content_of(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise Refusal(f"The dictionary {path} cannot be read: {error.strerror}.") from error


def _is_upstreams(content: bytes) -> bool:
    forms = (content, content.replace(b"\r\n", b"\n"))  # git on Windows changes the endings
    return any(hashlib.sha256(form).hexdigest() in upstream_dictionaries.SHA256.values() for form in forms)


def _as_encoders_read(path: Path) -> list[str] | None:
    try:
        return [line.decode().strip("\r\n") for line in io.BytesIO(_content_of(path))]
    except UnicodeDecodeError:
        return None


def _open(path: Path, config: Config) -> TextFile:
    encoding = TextOptions.read(config["Global"]).character_dict_encoding
    return open_text(str(path), encoding, "Global.character_dict_encoding")


def _normalised(text: TextFile, is_characters: bool) -> tuple[list[str], list[str]]:
    """The entries, and what had to change. Table and formula dictionaries hold words, and keep every line."""
    entries = []
    for number, line in text.lines():
        if re.search("[\ud800-\udfff]", line):
            raise Refusal(f"{text.path}:{number} is not valid {text.encoding}. Save the dictionary as UTF-8.")
        entries.append(line)
    encodings = {"utf-8": [], "utf-8-sig": ["a byte-order mark"]}
    changes = encodings.get(text.encoding, [f"the encoding {text.encoding}"])
    repairs = {
        "an empty column": _without_empty_column,
        "blank lines": lambda lines: [line for line in lines if len(line) == 1 or line.strip(" \t") not in ("", '""')],
        "spaces around entries": lambda lines: _respelt(lines, lambda line: line.strip(" \t\ufeff") or line[0]),
        "spreadsheet quoting": lambda lines: _respelt(lines, unquote),
        "decomposed accents": lambda lines: _respelt(lines, compose),
        "a header": _without_header,
    }
    for change, repair in repairs.items() if is_characters else ():
        repaired = repair(entries)
        if repaired != entries:
            entries = repaired
            changes.append(change)
    return entries, changes


def _respelt(entries: list[str], respell: Callable[[str], str]) -> list[str]:
    """An entry that is already there in its plain spelling stays, or it would take the other's class."""
    present = set(entries)
    return [entry if respell(entry) in present or not respell(entry) else respell(entry) for entry in entries]


def _without_empty_column(entries: list[str]) -> list[str]:
    has_one = len(entries) > 1 and any(all(entry.endswith(end) for entry in entries) for end in ",;\t")
    return [entry[:-1] for entry in entries] if has_one else entries


def _without_header(entries: list[str]) -> list[str]:
    header = list(itertools.takewhile(lambda entry: len(entry) > 1 and not TOKEN.fullmatch(entry), entries))
    rest = entries[len(header) :]
    is_wordy = all(len(entry) > 3 or re.search("[\u4e00-\u9fff]{2}", entry) for entry in header)
    return rest if is_wordy and len(header) <= 5 and rest and all(len(entry) == 1 for entry in rest) else entries


def _automatic(config: Config, saved_with: Path | None, labels: RunLabels) -> Path:
    for folder in (saved_with, saved_with.parent) if saved_with else ():
        saved = folder / "dictionary" / AUTO_NAME
        if saved.is_file():
            logger.info("Using the dictionary that was saved with the checkpoint, %s", saved)
            return _cached(read_dictionary(saved), AUTO_NAME)
    found = characters_in_labels(Section(config, "Train"), labels, lambda label: compose(drop_invisible(label)))
    entries = sorted(character for character in found if not character.isspace())  # that is for use_space_char
    if not entries:
        problem = f"Global.{KEY} is auto, but Train.dataset.label_file_list has no labels to build it from."
        raise Refusal(f"{problem} {labels.of(Section(config, 'Train')).left_out.commonest()}".rstrip())
    path = _cached(entries, AUTO_NAME)
    logger.info("Built a dictionary of %d characters from the training labels, %s", len(entries), path)
    return path


def characters_in_labels(section: Section, labels: RunLabels, spelt: Callable[[str], str]) -> set[str]:
    has_files = section.mode in section.config and section.dataset.get("name") in LABEL_FILE_DATASETS
    if not (has_files and section.text_encoder):
        raise Refusal(f"Global.{KEY}=auto needs recognition label files in Train.dataset. Name a dictionary instead.")
    return set(itertools.chain.from_iterable(map(spelt, labels.of(section).table.labels()))) - {LOST_CHARACTER}


def _cached(entries: list[str], name: str) -> Path:
    text = "".join(f"{entry}\n" for entry in entries)
    path = downloads.cache_dir() / "dictionaries" / hashlib.sha256(text.encode()).hexdigest()[:16] / name
    try:
        if not path.is_file() or _as_encoders_read(path) != entries:
            files.write_text(path, text)
    except OSError as error:
        raise Refusal(
            f"{path} cannot be written: {error.strerror}. Set PADDLE_OCR_BASE_DIR to a folder that can."
        ) from error
    return path
