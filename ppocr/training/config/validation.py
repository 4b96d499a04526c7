"""Finds mistakes in a config before anything is built."""

from __future__ import annotations

import argparse
import difflib
import logging
import re
from typing import Any, Iterable, Iterator

import yaml
from rapidfuzz.distance import Levenshtein

from ..errors import Refusal
from ..option_kinds import COUNT, NOT_NEGATIVE, PATH, Kind, is_unset
from ..options import RETIRED_KEYS, SECTION_KEYS, TRAINING_SECTIONS, Options, known_keys
from . import Config
from .advice import as_overrides
from .reader import ConfigError, holder_of, load_config, merge_config

logger = logging.getLogger("ppocr")

# PaddleOCR does not look at these while their switch is off.
_READ_ONLY_WITH = {
    "use_amp": ("amp_level", "amp_dtype", "amp_custom_black_list", "amp_custom_white_list", "scale_loss"),
    "use_ema": ("ema_decay", "ema_gamma", "ema_decay_type"),
}
_SECTION = Kind("a section of keys and values", lambda value: isinstance(value, dict))
_TRANSFORMS = Kind(
    'a list with one transform to an item, such as "- RecAug:"',
    lambda value: isinstance(value, list) and all(isinstance(item, dict) and len(item) == 1 for item in value),
)


def read_command_line(
    parser: argparse.ArgumentParser, argv: list[str] | None = None, required: Iterable[str] = TRAINING_SECTIONS
) -> tuple[argparse.Namespace, Config, Options]:
    """The arguments, the checked config that they describe, and its options."""
    try:
        args = parser.parse_args(argv)
        config = load_config(args.config)
        _warn_of_misspelt_keys(config, args.config)
        for key, value in args.opt.items():
            _refuse_misspelt_override(config, key)
            merge_config(config, {key: value})
    except (ConfigError, OSError) as error:
        raise Refusal(str(error)) from error
    except yaml.YAMLError as error:
        raise Refusal(_explain_yaml_error(error)) from error
    config["profiler_options"] = args.profiler_options
    config.overridden = tuple(args.opt)
    return args, config, check(config, required)


def check(config: Config, required: Iterable[str] = TRAINING_SECTIONS) -> Options:
    """Refuses wrong types and ranges, and brings the lenient forms of a value into the one that builders take."""
    for name in required:
        if not config.get(name):
            raise Refusal(f"The config has no {name} section, which this command needs.")
        _SECTION.read(name, config[name])
    section = config["Global"]
    if "Train" in required and is_unset(section.get("epoch_num")):
        raise Refusal("Global.epoch_num is not set. Give the number of epochs to train.")
    _drop_unread_mistakes(section)
    options = Options.read(section)
    checked = options.by_key()
    for name, value in section.items():
        # Components read the section too: give them 5 for 5.0, and the default for an empty value.
        is_lenient = name in checked and (isinstance(value, (int, float)) or is_unset(value))
        if is_lenient and not isinstance(checked[name], tuple):
            section[name] = checked[name]
    for name, remedy in RETIRED_KEYS.items():
        if section.get(name):
            advice = remedy.format(as_overrides({"Global.pretrained_model": str(section[name])}))
            logger.warning("Global.%s comes from an old version of PaddleOCR and does nothing. %s", name, advice)
    for mode in ("Train", "Eval"):
        if config.get(mode):
            _check_data_section(mode, _SECTION.read(mode, config[mode]))
    for place, values in _sections(config):
        for key, value in values.items():
            kind = SECTION_KEYS.get(_generic(place), {}).get(key)
            if kind and value is not None:
                values[key] = kind.read(f"{place}.{key}", value)
    return options


def _drop_unread_mistakes(section: Config) -> None:
    for switch, names in _READ_ONLY_WITH.items():
        for name in names if not section.get(switch) else ():
            try:
                Options.read({name: section.get(name)})
            except Refusal as refusal:
                logger.warning("%s It is ignored, since Global.%s is off.", refusal, switch)
                del section[name]


def _check_data_section(mode: str, section: Config) -> None:
    dataset = _SECTION.read(f"{mode}.dataset", section.get("dataset"))
    loader = _SECTION.read(f"{mode}.loader", section.get("loader"))
    COUNT.read(f"{mode}.loader.batch_size_per_card", loader.get("batch_size_per_card"))
    _TRANSFORMS.read(f"{mode}.dataset.transforms", dataset.get("transforms"))
    if "label_file_list" in dataset:
        listed = dataset["label_file_list"]
        paths = listed if isinstance(listed, list) else [listed]
        dataset["label_file_list"] = [PATH.read(f"{mode}.dataset.label_file_list", path) for path in paths]
    ratios = dataset.get("ratio_list")
    for ratio in ratios if isinstance(ratios, list) else [ratios or 1]:
        NOT_NEGATIVE.read(f"Each of {mode}.dataset.ratio_list", ratio)


def _sections(config: Config, place: str = "") -> Iterator[tuple[str, Config]]:
    yield place, config
    for key, value in config.items():
        if isinstance(value, dict):
            yield from _sections(value, f"{place}.{key}".lstrip("."))


def _generic(place: str) -> str:
    return re.sub(r"^(Train|Eval)\.", "", place)


def _likely_meant(key: str, place: str, present: Iterable[Any] = ()) -> str | None:
    known = {*known_keys(_generic(place)), *map(str, present)}
    if key in known or key in RETIRED_KEYS:
        return None
    # weight_2 beside weight_1 is another key, not a slip.
    others = {name.lower(): name for name in known if name.rstrip("0123456789") != key.rstrip("0123456789")}
    close = difflib.get_close_matches(key.lower(), others, n=1, cutoff=0.8)
    if close:
        return f"{place}.{others[close[0]]}".lstrip(".")
    longer = sorted(name for name in known if name.startswith(f"{key}_") and "_" in key)
    if longer:
        return f"{place}.{longer[0]}"
    return f"Global.{key}" if not place and key in known_keys("Global") else None


def _warn_of_misspelt_keys(config: Config, path: str) -> None:
    for place, values in _sections(config):
        for key in values:
            meant = _likely_meant(str(key), place)
            if meant and meant.rpartition(".")[2] not in set(values) - {key}:
                name = f"{place}.{key}".lstrip(".")
                logger.warning("%s: the trainer does not know %s. Did you mean %s?", path, name, meant)


def _refuse_misspelt_override(config: Config, key: str) -> None:
    place, _, name = key.rpartition(".")
    holder = holder_of(config, key)
    if not isinstance(holder, dict) or name in holder:
        return
    meant = _likely_meant(name, place, holder)
    if meant and not _is_slip(name, meant.rpartition(".")[2]):
        logger.warning("-o %s: the config has no such key, and it may be ignored. Did you mean %s?", key, meant)
    elif meant:
        raise Refusal(
            f"-o {key}: there is no such key. Did you mean {meant}? "
            "If your own code reads this key, add it to the YAML file."
        )
    elif place == "Global" and name not in (*known_keys(place), *RETIRED_KEYS):
        logger.warning("-o %s: the trainer does not know this key, and only passes it on to the components.", key)


def _is_slip(typed: str, known: str) -> bool:
    """A key that only resembles another may be one that PaddleOCR ignores, and its command must still run."""
    return known.startswith(typed) or Levenshtein.distance(typed.lower(), known.lower()) <= 2


def _explain_yaml_error(error: yaml.YAMLError) -> str:
    mark = getattr(error, "problem_mark", None)
    if mark is None:
        return f"The config is not valid YAML: {' '.join(str(error).split())}"
    problem = getattr(error, "problem", "")
    remedy = "Check the indentation and the colons there."
    if "escape" in problem:
        remedy = "Write a Windows path with forward slashes, or without double quotes."
    elif "\\t" in problem:
        remedy = "Indent with spaces, not tabs."
    elif "tag" in problem:
        remedy = "A config holds plain values only."
    return f"{mark.name}:{mark.line + 1}: this is not valid YAML: {problem}. {remedy}"
