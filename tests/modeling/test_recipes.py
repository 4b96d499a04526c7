"""Every shipped recipe is built from what the parity tests cover, and the generated ones are up to date."""

import copy
import json
import logging
import runpy

import pytest
from paddle import nn

from ppocr.losses import build_loss
from ppocr.modeling.architectures import build_model
from ppocr.optimizer import build_optimizer
from ppocr.registry import warn_once
from tests.modeling import cases, probes

RECIPES = {
    path.relative_to(probes.CONFIGS).as_posix(): probes.read_recipe(path)
    for folder in ("cls", "det", "rec")
    for path in sorted((probes.CONFIGS / folder).rglob("*.y*ml"))
}
GENERATOR = runpy.run_path(str(probes.CONFIGS / "generate_variants.py"))


@pytest.fixture(autouse=True)
def _no_warning_given_yet():
    warn_once.cache_clear()


def network(member):
    return json.dumps([member.get(part) for part in ("Backbone", "Neck", "Head")], sort_keys=True)


def test_every_network_builds_without_a_warning(caplog):
    compared = {network(m) for path, _, changes in cases.MODELS.values() if not changes for m in members_of(path)}
    others = {network(m): m for path in RECIPES for m in members_of(path) if network(m) not in compared}
    for member in others.values():
        assert build_model(member).parameters()
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]


def members_of(path):
    return probes.members(probes.with_classes(RECIPES[path]))


def test_every_loss_and_optimizer_builds_without_a_warning_or_a_change_to_the_recipe(caplog):
    distinct = {json.dumps([r["Loss"], r["Optimizer"]]): r for r in RECIPES.values()}
    for recipe in distinct.values():
        before = copy.deepcopy(recipe)
        build_loss(recipe["Loss"])
        build_optimizer(recipe["Optimizer"], recipe["Global"]["epoch_num"], 10, nn.Linear(1, 1))
        assert recipe == before
    assert not caplog.records


def test_building_a_model_leaves_the_recipe_alone():
    architecture = cases.model_case("v6_tiny_rec")[0]["Architecture"]
    before = copy.deepcopy(architecture)
    build_model(architecture)
    assert architecture == before


def test_generated_recipes_are_up_to_date():
    stale = [
        variant.path
        for variant in GENERATOR["variants"]()
        if (probes.CONFIGS / variant.path).read_text(encoding="utf-8") != GENERATOR["render"](variant)
    ]
    assert stale == [], "run python configs/generate_variants.py"


@pytest.mark.parametrize(
    "path, dictionary",
    [
        ("rec/PP-OCRv3/multi_language/japan_PP-OCRv3_rec.yml", "ppocr/utils/dict/japan_dict.txt"),
        ("rec/PP-OCRv5/multi_language/th_PP-OCRv5_mobile_rec.yaml", "./ppocr/utils/dict/ppocrv5_th_dict.txt"),
        ("rec/multi_language/rec_en_number_lite_train.yml", "ppocr/utils/en_dict.txt"),
    ],
)
def test_a_language_has_its_own_dictionary(path, dictionary):
    assert RECIPES[path]["Global"]["character_dict_path"] == dictionary
