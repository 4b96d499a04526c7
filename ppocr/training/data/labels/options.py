"""The options for texts and their dictionary."""

from __future__ import annotations

from dataclasses import dataclass

from ...option_kinds import COUNT, PATH, SWITCH, OptionGroup, one_of, option, or_word


@dataclass(frozen=True)
class TextOptions(OptionGroup):
    """The dictionary, and the texts that a recogniser can learn."""

    character_dict_path: str | None = option(PATH)
    character_dict_encoding: str | None = option(PATH._replace(expected="the name of an encoding"))
    normalize_dictionary: bool = option(SWITCH, True)
    use_space_char: bool = option(SWITCH, False)
    max_text_length: int | None = option(COUNT)
    reading_order: str | None = option(or_word("auto", one_of("logical", "reversed", "display")))
    label_order: str | None = option(or_word("auto", one_of("logical", "display")))
