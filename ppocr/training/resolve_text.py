"""Settles a recogniser's dictionary, space, reading order and scoring in a config. It is a part of `resolve`."""

from __future__ import annotations

import logging
import unicodedata
from typing import Collection

from .checkpoint.stored import Checkpoint
from .compat import upstream_dictionaries
from .config import Config
from .data.labels import dictionary as files
from .data.labels.reading import RunLabels
from .data.section import Section
from .errors import Refusal
from .options import Options
from .pretrained.characters import has_space_class
from .pretrained.sources import ModelSource, locate
from .pretrained.trained_with import reading_order_of
from .pretrained.weights import dictionary_of_weights
from .text.bidi_order import to_display
from .text.dictionary import DISPLAY, KEY, LOGICAL, REORDERING_MODELS, REVERSED, Dictionary
from .text.direction import has_alphabet, has_right_to_left, require_bidi
from .text.normal_form import name_of, normalize

logger = logging.getLogger("ppocr")


def resolve_text_for_training(
    config: Config, overridden: Collection[str], checkpoint: Checkpoint | None, labels: RunLabels
) -> None:
    options = Options.read(config["Global"])
    named = files.named_in(config)
    is_fine_tuning = bool(options.fine_tuning.fine_tune)
    source = None
    if checkpoint:
        source = ModelSource(str(checkpoint.prefix), checkpoint)
        if is_fine_tuning:
            _adopt_dictionary(config, (), source, source.dictionary())
            config["Global"]["new_characters"] = (checkpoint.own_state() or {}).get("new_characters")
    elif options.pretrained.pretrained_model:
        source = locate(options.pretrained.pretrained_model, "Global.pretrained_model")
        upstream_dictionaries.remember(source.dictionary() or [])
        if is_fine_tuning:
            _extend_dictionary(config, overridden, source, labels)
    files.prepare_dictionary(config, checkpoint.prefix.parent if checkpoint else None, labels)
    _choose_reading_order(config, named, reading_order_of(source) if source and is_fine_tuning else None)


def resolve_text_for_inference(config: Config, overridden: Collection[str], source: ModelSource | None) -> None:
    """A model's own dictionary and reading order win over the recipe's."""
    options = Options.read(config["Global"])
    named = files.named_in(config)
    if source:
        # A run's config.yml has this key too, but for the model that the run started from.
        is_stated = "Global.pretrained_dict_path" in overridden and not options.checkpoint.checkpoints
        own = dictionary_of_weights(source, options.pretrained) if is_stated else source.dictionary()
        if own and f"Global.{KEY}" in overridden and named not in ("", "auto"):
            _require_same_entries(config, own, source)
        _adopt_dictionary(config, overridden, source, own)
    files.prepare_dictionary(config, source.checkpoint.prefix.parent if source and source.checkpoint else None)
    _choose_reading_order(config, named, reading_order_of(source) if source else None)
    _name_for_paddleocr(config, overridden)


def prepare_text_for_fine_tuning(config: Config, overridden: Collection[str]) -> None:
    """Under `fine_tune`, a line is right only if it is read as it is labelled, spaces and all.

    It comes before the recipe is adapted. Like that, it replaces what the file says and keeps what `-o` says.
    """
    fine_tune = Options.read(config["Global"]).fine_tuning.fine_tune
    if fine_tune is True and "Global.reading_order" not in overridden:
        config["Global"].pop("reading_order", None)
    metric = config.get("Metric") or {}
    if not fine_tune or "RecMetric" not in (metric.get("name"), metric.get("base_metric_name")):
        return
    if metric.get("main_indicator") == "cer":
        raise Refusal("The best model has the highest Metric.main_indicator, so it cannot be cer. Use norm_edit_dis.")
    for key in ("ignore_space", "is_filter") if fine_tune is True else ():
        if f"Metric.{key}" not in overridden:
            metric.pop(key, None)
    metric.setdefault("ignore_space", False)


def _extend_dictionary(config: Config, overridden: Collection[str], source: ModelSource, labels: RunLabels) -> None:
    """The pretrained model's dictionary, then the characters of the training labels that it lacks."""
    section = config["Global"]
    known = dictionary_of_weights(source, Options.read(section).pretrained)
    is_named = files.named_in(config) not in ("", "auto")
    if known is None and not is_named:
        raise Refusal(
            f"{source.name} came without its dictionary, so the characters that it knows cannot be kept. "
            "Give the one that it was trained with as Global.pretrained_dict_path."
        )
    entries = known
    if entries is None or (is_named and f"Global.{KEY}" in overridden):
        entries = files.read_dictionary(str(files.prepare_dictionary(config)))
    if known is None:  # a run's config.yml names a dictionary that has been extended already
        known = [entry for entry in entries if entry not in set(section.get("new_characters") or "")]
    found = _characters_to_learn(Section(config, "Train"), labels)
    dictionary = Dictionary(tuple(entries), has_space=True)
    added = sorted(
        character for character in found if not dictionary.characters.issuperset(dictionary.spell(character))
    )
    files.use_entries(config, [*entries, *added])

    had_space = has_space_class(source, known) if _is_ctc(config) else None
    if had_space is not None and "Global.use_space_char" not in overridden:
        section["use_space_char"] = had_space or (" " in found and " " not in entries)
    gained = [*added, *" " * bool(had_space is False and section.get("use_space_char"))]
    if gained:
        names = " ".join(map(name_of, gained[:100]))
        logger.info("The labels have %d characters that the dictionary lacks: %s", len(gained), names)
    section["new_characters"] = "".join(sorted({*entries, *gained} - set(known))) or None


def _characters_to_learn(section: Section, labels: RunLabels) -> set[str]:
    found = files.characters_in_labels(section, labels, normalize)
    mirrored = "".join(filter(unicodedata.mirrored, found))
    if mirrored and has_right_to_left("".join(found)):  # an opening bracket is displayed as a closing one
        require_bidi()
        found.update(to_display(f"\u05d0{mirrored}")[:-1])
    return found


def _adopt_dictionary(
    config: Config, overridden: Collection[str], source: ModelSource, entries: list[str] | None
) -> None:
    """Uses the dictionary that came with the model, if one did, and a space if the model has a class for it."""
    if not entries:
        return
    files.use_entries(config, entries)
    has_space = has_space_class(source, entries) if _is_ctc(config) else None
    if has_space is not None and "Global.use_space_char" not in overridden:
        config["Global"]["use_space_char"] = has_space


def _require_same_entries(config: Config, own: list[str], source: ModelSource) -> None:
    """Weights fit any dictionary of their size, and then read wrong characters. A run may have extended the file."""
    named = files.named_in(config)
    given = files.read_dictionary(str(files.prepare_dictionary(config)))
    for line, entry in enumerate(given):
        if own[line : line + 1] != [entry]:
            then = f"whose entry {line + 1} is {own[line]!r}" if line < len(own) else f"of {len(own):,} entries"
            raise Refusal(
                f"{source.name} came with its own dictionary, {then}. In {named}, entry {line + 1} is {entry!r}. "
                f"Leave out -o Global.{KEY}. If that file is the right one, give the model as "
                "Global.pretrained_model and the file as Global.pretrained_dict_path."
            )


def _choose_reading_order(config: Config, named: str, inherited: str | None) -> None:
    """`named` is the dictionary as the user gave it: copies have other paths, and PaddleOCR goes by the path."""
    section = config["Global"]
    options = Options.read(section)
    dictionary = files.dictionary_of(config)
    if not has_right_to_left("".join(dictionary.entries)):
        section.pop("reading_order", None)
        return
    reads_them = has_alphabet(dictionary.entries) or has_right_to_left("".join(dictionary.new))
    if options.text.reading_order:
        order = options.text.reading_order
    elif _is_ctc(config) and reads_them and options.fine_tuning.fine_tune:
        order = LOGICAL
    else:
        order = inherited or (REVERSED if "arabic" in named else DISPLAY)
    section["reading_order"] = order
    if order == LOGICAL:
        require_bidi()
    if order != DISPLAY and dictionary.path and "arabic" not in dictionary.path.name:
        # PaddleOCR's own prediction scripts have only the name to go by.
        files.use_entries(config, dictionary.entries, f"arabic_{dictionary.path.name}")


def _name_for_paddleocr(config: Config, overridden: Collection[str]) -> None:
    """An export takes its name from the config, and `paddleocr` reorders readings by that name alone."""
    section = config["Global"]
    # PaddleX loads an export by the name that it gave, and a distillation post-process has its own use for the key.
    is_fixed = "Global.model_name" in overridden or section.get("uniform_output_enabled")
    is_single = "Models" not in config["Architecture"]
    is_named = section.get("model_name") in REORDERING_MODELS
    if section.get("reading_order") == LOGICAL and is_single and not (is_fixed or is_named):
        section["model_name"] = REORDERING_MODELS[0]


def _is_ctc(config: Config) -> bool:
    return "CTC" in str((config.get("PostProcess") or {}).get("name"))
