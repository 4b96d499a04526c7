"""Turns a component's failure into the config keys that caused it, and warns of mistakes that fail nothing.

No rule here refuses a config by itself, since PaddleOCR might train it.
"""

from __future__ import annotations

import contextlib
import logging
from typing import Any, Callable, Iterable, Iterator

from ..config import Config
from ..data.section import Section, sections_of
from ..errors import ComponentFailed, Refusal
from ..runtime import logs
from . import sections, sizes, transforms

logger = logging.getLogger("ppocr")

Check = Callable[[Any], Iterable[str]]

MODEL_CHECKS = (sections.foreign_parts, sections.foreign_guide, sections.uneven_classes, sections.unknown_members)
DATA_CHECKS = (transforms.out_of_order, transforms.wrong_axis_order, transforms.wrong_fields, sizes.impossible_sizes)
EVALUATION_CHECKS = (transforms.unlike_training, sizes.other_height)


@contextlib.contextmanager
def explaining(config: Config) -> Iterator[None]:
    """For the building and the trial of a trainer."""
    refusal = ""
    try:
        yield
    except ComponentFailed as failure:
        refusal = _explain(config, failure)
        raise Refusal(refusal) from failure
    finally:
        for mistake in mistakes_in(config):
            if mistake not in refusal:
                logger.warning(mistake, extra=logs.HINDERS_LEARNING)


def mistakes_in(config: Config) -> list[str]:
    found = _findings(MODEL_CHECKS, config)
    for section in sections_of(config):
        found += _findings((*DATA_CHECKS, *EVALUATION_CHECKS), section)
    return found


def _explain(config: Config, failure: ComponentFailed) -> str:
    causes = _findings((*MODEL_CHECKS, sections.missing_neck, sections.uneven_neck), config)
    facts = [str(failure)]
    shape = failure.shape
    if shape or "Architecture section" in str(failure):
        facts += _findings([sections.describe_network], config)
    if failure.mode:
        section = Section(config, failure.mode)
        causes += _findings((transforms.missing, *DATA_CHECKS), section)
        if shape and len(shape) == 3:
            causes = causes or _findings([lambda section: sizes.misfit(section, shape)], section)
            facts.append(f"It is given images of {' x '.join(map(str, shape))} from {sizes.origin_of(section)}.")
    return "\n".join([*causes, " ".join(facts)])


def _findings(checks: Iterable[Check], subject: Config | Section) -> list[str]:
    found: list[str] = []
    for check in checks:
        # A value of the wrong type is for its own builder to refuse.
        with contextlib.suppress(TypeError, AttributeError, LookupError):
            found += check(subject)
    return list(dict.fromkeys(found))
