"""The schema against its page."""

import re

import yaml

from ppocr.training.options import Options
from tests.harness import ROOT


def documented_defaults():
    text = (ROOT / "docs" / "options.md").read_text(encoding="utf-8")
    tables = "".join(re.findall(r"^\| Key \| Default \| Meaning \|\n(?:\|.*\n)+", text, re.MULTILINE))
    return re.findall(r"^\| `(\w+)` \| (.+?) \|", tables, re.MULTILINE)


def test_the_page_lists_every_option_once():
    keys = [key for group in vars(Options()).values() for key in vars(group)]
    assert sorted(key for key, _ in documented_defaults()) == sorted(keys)


def test_the_pages_defaults_are_the_schemas():
    for key, default in documented_defaults():
        if default == "none":
            assert Options().by_key()[key] in (None, ()), key
        elif default != "required":
            assert Options.read({key: yaml.safe_load(default.strip("`"))}) == Options(), key
