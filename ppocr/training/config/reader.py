"""Reads a recipe and the command line that overrides it.

`tools/program.py` loads this package by path, so at import it needs only PyYAML and the standard library.
"""

from __future__ import annotations

import argparse
import codecs
import difflib
import logging
import math
import re
from pathlib import Path
from typing import Any, Iterator, Sequence

import yaml

from . import shipped
from .moved_run import follow_moved_run

logger = logging.getLogger("ppocr")

MAX_BYTES = 1 << 20
MAX_VALUES = 100_000  # with every alias written out
MAX_DEPTH = 40

# Values that are text even when they look like YAML: a folder named 2024 or "run #2".
_TEXT_KEY = re.compile(r"(_dir|_path|\.checkpoints|\.pretrained_model|\.pretrained|\.infer_img)$")
# A config has a word or two to go by, so it gets two candidates, and the lines that tell nothing are held back.
# GB2312 stands for GBK, whose rarer characters also match an accent and the letter after it.
_ENCODINGS = ("gb2312", "cp1252")
_ASCII_LINE = re.compile(rb"^[\t -~]*\r?\n", re.MULTILINE)
_QUOTING = 'If a value has a space in it, put quotes around the whole item: -o "Global.eval_batch_step=[0, 200]".'


class ConfigError(ValueError):
    """The config or an override cannot be read."""


class Recipe(dict):
    """A config that remembers where its file repeats a `Global` value through an alias."""

    aliases: dict[str, list[tuple[Any, ...]]]
    overridden: tuple[str, ...] = ()  # the keys that the command line gave

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class _Loader(yaml.SafeLoader):
    """Safe, and reads 1e-3 as the number that YAML 1.2 says it is."""


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), list("-+0123456789.")
)
_Loader.add_constructor("tag:yaml.org,2002:python/tuple", _Loader.yaml_constructors["tag:yaml.org,2002:seq"])
for _dumper in (yaml.SafeDumper, yaml.Dumper):
    _dumper.add_representer(Recipe, yaml.representer.SafeRepresenter.represent_dict)


class ArgsParser(argparse.ArgumentParser):
    def __init__(self, **parser_options: Any) -> None:
        super().__init__(**parser_options)
        self.add_argument("-c", "--config", required=True, help="the recipe: a YAML file, or an included one's name")
        self.add_argument(
            "-o", "--opt", nargs="+", action="extend", metavar="KEY=VALUE", help="overrides, such as Global.epoch_num=5"
        )
        self.add_argument("-p", "--profiler_options", help='profile some updates, such as "batch_range=[10,20]"')
        self.add_argument("--version", action="version", version=shipped.VERSION)

    def parse_args(self, argv: Sequence[str] | None = None) -> argparse.Namespace:  # type: ignore[override]
        args = super().parse_args(argv)
        args.opt = self._parse_opt(args.opt)
        return args

    def _parse_opt(self, opts: Sequence[str] | None) -> dict[str, Any]:
        overrides = {}
        for item in opts or ():
            key, equals, text = item.strip().partition("=")
            if not (key and equals):
                raise ConfigError(f"-o {item}: expected KEY=VALUE. {_QUOTING}")
            overrides[key.strip()] = _parse_value(key.strip(), text.strip())
        return overrides


def _parse_value(key: str, text: str) -> Any:
    if _TEXT_KEY.search(key) and text.lower() not in ("", "null", "~", "true", "false") and text[0] not in "'\"":
        return text
    try:
        return _parse(text, f"-o {key}")[0]
    except yaml.MarkedYAMLError as error:
        if isinstance(error, yaml.constructor.ConstructorError):
            raise
        raise ConfigError(f"-o {key}={text}: the value is not valid YAML ({error.problem}). {_QUOTING}") from error


def load_config(file_path: str | Path) -> Recipe:
    path = find_config(file_path)
    if path.stat().st_size > MAX_BYTES:
        raise ConfigError(f"{path} is larger than {MAX_BYTES >> 20} MB, so it is not a recipe. Check -c.")
    content, places = _parse(_decode(path), str(path))
    if not isinstance(content, dict):
        raise ConfigError(f"{path} is not a recipe: it has no sections such as Global and Architecture. Check -c.")
    follow_moved_run(content, path)
    shipped.find_sample_data(content)
    recipe = Recipe(content)
    recipe.aliases = {
        place[1]: group for group in places.values() for place in group if place[:-1] == ("Global",) and len(group) > 1
    }
    return recipe


def find_config(name: str | Path) -> Path:
    """The file itself, or the included recipe of that path or name."""
    path = Path(name)
    if path.is_file():
        return path
    # det.yml is more likely the user's own file in another folder, and must not become a recipe silently.
    is_name = path.parts[:1] == ("configs",) or path.suffix not in (".yml", ".yaml")
    named = shipped.recipes_named(path.as_posix())
    if is_name and len(named) == 1:
        return next(iter(named.values()))
    neighbours = [*map(str, path.parent.glob("*.y*ml")), *shipped.recipes()]
    names = [recipe.stem for recipe in shipped.recipes().values()] * is_name
    close = [" or ".join(named)] if named else difflib.get_close_matches(str(path), neighbours + names, n=1)
    raise ConfigError(f"There is no config file {path} (looking from {Path.cwd()})." + did_you_mean(close))


def did_you_mean(close: Sequence[str]) -> str:
    return f" Did you mean {close[0]}?" if close else ""


def guess_encoding(content: bytes, candidates: Sequence[str]) -> str | None:
    """Python's name for the encoding: UTF-8, one that a byte-order mark declares, or one of `candidates`."""
    from charset_normalizer import from_bytes

    # Labels and dictionaries are not prose, so no reading is dropped for looking odd. Nor does UTF-8 lose to one that
    # looks better, as it would for Arabic or Cyrillic labels; only NULs speak against it, being the sign of UTF-16.
    isolation = ["utf_8", "utf_16", "utf_32", *candidates]
    readings = from_bytes(content, cp_isolation=isolation, threshold=math.inf, preemptive_behaviour=False)
    best = min(readings, key=lambda each: each.encoding != "utf_8" or b"\0" in content[:64], default=None)
    if best is None:
        return None
    return "utf-8-sig" if best.bom and best.encoding == "utf_8" else codecs.lookup(best.encoding).name


def _decode(path: Path) -> str:
    content = path.read_bytes()
    encoding = guess_encoding(_ASCII_LINE.sub(b"", content), _ENCODINGS)
    if encoding is None:
        raise ConfigError(f"{path} is not text in a known encoding. Save it as UTF-8.")
    encoding = encoding.replace("gb2312", "gbk")
    text = content.decode(encoding, "replace")
    if not encoding.startswith("utf"):
        line = next((line.strip() for line in text.splitlines() if not line.isascii()), "")
        message = "%s is not Unicode and was read as %s, in which a line is %r. If that is wrong, save it as UTF-8."
        logger.warning(message, path, encoding, line)
    return text


def _parse(text: str, name: str) -> tuple[Any, dict[int, list[tuple[Any, ...]]]]:
    """The content, and for each scalar the places where it stands."""
    loader = _Loader(text)
    loader.name = name
    try:
        root = loader.get_single_node()
    except RecursionError:
        raise ConfigError(f"{name} is nested more than {MAX_DEPTH} levels deep.") from None
    if root is None:
        return None, {}
    places: dict[int, list[tuple[Any, ...]]] = {}
    for count, (node, place) in enumerate(_walk(root, (), name)):
        if count > MAX_VALUES:
            raise ConfigError(f"{name} has more than {MAX_VALUES:,} values once its aliases are written out.")
        if isinstance(node, yaml.ScalarNode) and "<<" not in place:
            places.setdefault(id(node), []).append(place)
    try:
        return loader.construct_document(root), places
    except ValueError as error:
        raise ConfigError(f"{name} has a value that cannot be read ({error}). Put quotes around it.") from error


def _walk(node: yaml.Node, place: tuple[Any, ...], name: str) -> Iterator[tuple[yaml.Node, tuple[Any, ...]]]:
    if len(place) > MAX_DEPTH:
        raise ConfigError(f"{name} is nested more than {MAX_DEPTH} levels deep, or has an alias inside its anchor.")
    yield node, place
    if isinstance(node, yaml.SequenceNode):
        for index, child in enumerate(node.value):
            yield from _walk(child, (*place, index), name)
    elif isinstance(node, yaml.MappingNode):
        seen = set()
        for key, child in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise ConfigError(f"{name}:{key.start_mark.line + 1}: a key must be plain text.")
            if key.value in seen and place == ("Global",):
                line = key.start_mark.line + 1
                logger.warning("%s:%d: Global.%s is set twice, and this later value wins.", name, line, key.value)
            seen.add(key.value)
            yield from _walk(child, (*place, key.value), name)


def merge_config(config: dict[str, Any], opts: dict[str, Any]) -> dict[str, Any]:
    for key, value in opts.items():
        *parents, last = key.split(".")
        if parents == ["Global"]:
            _follow_aliases(config, last, value)
        holder = holder_of(config, key)
        if isinstance(holder, list):
            holder, last = _in_list(holder, last, key)
            holder[last] = value
        elif not parents and isinstance(value, dict) and isinstance(holder.get(last), dict):
            holder[last].update(value)
        else:
            holder[last] = value
    return config


def _follow_aliases(config: dict[str, Any], name: str, value: Any) -> None:
    for *parents, last in getattr(config, "aliases", {}).get(name, ()):
        holder: Any = config
        try:
            for part in parents:
                holder = holder[part]
            holder[last] = value
        except (LookupError, TypeError):
            continue  # an earlier override replaced that part of the config


def holder_of(config: dict[str, Any], key: str) -> Any:
    """The section that holds a dotted key. A list is entered by position or by the name of its item."""
    holder: Any = config
    for part in key.split(".")[:-1]:
        step: Any = part
        if isinstance(holder, list):
            holder, step = _in_list(holder, part, key)
        elif part == "wandb" and holder is config:
            holder.setdefault(part, None)
        elif part not in holder:
            close = difflib.get_close_matches(part, [str(name) for name in holder], n=1)
            raise ConfigError(f"-o {key}: the config has no section {part} there." + did_you_mean(close))
        if holder[step] is None:
            holder[step] = {}
        holder = holder[step]
        if not isinstance(holder, (dict, list)):
            raise ConfigError(f"-o {key}: {part} is a value, not a section.")
    return holder


def _in_list(items: list[Any], part: str, key: str) -> tuple[Any, Any]:
    if part.isdecimal() and int(part) < len(items):
        return items, int(part)
    for item in items:
        if isinstance(item, dict) and part in item:
            return item, part
    raise ConfigError(f"-o {key}: that list has no item {part}. Give a name in it, or a position from 0.")


def dump_config(config: dict[str, Any]) -> str:
    return yaml.safe_dump(dict(config), default_flow_style=False, sort_keys=False, allow_unicode=True)
