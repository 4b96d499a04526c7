"""The schema against its page, and the config once it is resolved."""

import copy
import dataclasses
import operator
import pickle
import re

import pytest
import yaml

from ppocr.training.config import dump_config, load_config
from ppocr.training.options import Options
from ppocr.training.resolve import resolve
from tests.harness import ROOT, SAMPLES


def documented_defaults():
    text = (ROOT / "docs" / "options.md").read_text(encoding="utf-8")
    tables = "".join(re.findall(r"^\| Key \| Default \| Meaning \|\n(?:\|.*\n)+", text, re.MULTILINE))
    return re.findall(r"^\| `(\w+)` \| (.+?) \|", tables, re.MULTILINE)


def test_the_page_lists_every_option_once():
    assert sorted(key for key, _ in documented_defaults()) == sorted(each.name for each in dataclasses.fields(Options))


def test_the_pages_defaults_are_the_schemas():
    for key, default in documented_defaults():
        if default == "none":
            assert getattr(Options(), key) in (None, ()), key
        elif default != "required":
            assert Options.read({key: yaml.safe_load(default.strip("`"))}) == Options(), key


@pytest.fixture
def config():
    draft = load_config(ROOT / "configs" / "sample" / "rec.yml")
    draft["Global"]["character_dict_path"] = str(SAMPLES / "rec" / "dict.txt")
    return resolve(draft, (), None)[0]


@pytest.mark.parametrize(
    "change",
    [
        lambda config: config.pop("Eval"),
        lambda config: config["Global"].update(seed=1),
        lambda config: operator.setitem(config["Architecture"]["Head"], "out_channels", 1),
        lambda config: config["Train"]["dataset"]["transforms"].append({"RecAug": None}),
        lambda config: config["Train"]["dataset"]["transforms"][0]["DecodeImage"].clear(),
    ],
)
def test_a_resolved_config_cannot_be_changed_but_a_copy_can(config, change):
    before = dump_config(copy.deepcopy(config))
    with pytest.raises(TypeError, match="read-only"):
        change(config)
    for duplicate in (copy.deepcopy(config), pickle.loads(pickle.dumps(config))):
        change(duplicate)
        assert duplicate != config
    assert dump_config(config) == before
