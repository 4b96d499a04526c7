"""Whatever one thing is changed in a sample recipe, the run finishes or is refused, and check_data says which."""

import functools
import operator

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.harness import ROOT
from tests.in_process import check, refused_by_both, train
from tests.training.diagnosis.edits import shrink_images
from tests.training.shallow import ShallowTrainer

DROP = "drop"
SIZES = ("size", "image_shape", "limit_side_len", "out_channels", "max_text_length", "class_dim")


def places_in(node, place=()):
    if isinstance(node, dict) or place[-1] == "transforms":
        for key, value in node.items() if isinstance(node, dict) else enumerate(node):
            yield (*place, key), value
            yield from places_in(value, (*place, key))


def other_sizes(value):
    if not isinstance(value, list):
        return [0, 1, value + 3, 2 * value]
    one_side = [[*value[:axis], side, *value[axis + 1 :]] for axis, old in enumerate(value) for side in (1, old + 22)]
    return [value[::-1], value[1:], [*value[1:], value[0]], *one_side]


def changes_to(kind):
    """Dropped transforms, dropped keys and altered sizes."""
    config = yaml.safe_load((ROOT / "configs" / "sample" / f"{kind}.yml").read_text(encoding="utf-8"))
    places = list(places_in(config))
    sizes = [(place, other) for place, value in places if place[-1] in SIZES for other in other_sizes(value)]
    if kind == "cls":
        sizes += [(("Global", "label_list"), labels) for labels in (["0"], ["0", "90", "180"], ["180", "0"], [])]
    drops = [[(place, DROP) for place, _ in places if isinstance(place[-1], key_type)] for key_type in (int, str)]
    return [[(kind, *change) for change in group] for group in (*drops, sizes)]


GROUPS = [group for kind in ("rec", "det", "cls") for group in changes_to(kind)]


def outcome_of(trainer, kind, place, value):
    def edit(config):
        config["Global"]["max_steps"] = 2
        shrink_images(config)
        holder = functools.reduce(operator.getitem, place[:-1], config)
        holder.pop(place[-1]) if value == DROP else operator.setitem(holder, place[-1], value)

    config = trainer.recipe(kind, train=4, val=2, batch=2, edit=edit)
    result = train(config)
    if result.code:
        return refused_by_both(config)
    assert "Traceback" not in result.output and "failed" not in result.output
    assert (result.folder / ("latest.pdparams" if place == ("Eval",) else "best_accuracy.pdparams")).is_file()
    check(config).ok()
    return None


@settings(max_examples=30)
@given(st.one_of(*map(st.sampled_from, GROUPS)))
def test_a_changed_recipe_finishes_or_is_refused_and_check_data_agrees(tmp_path_factory, change):
    with ShallowTrainer(tmp_path_factory.mktemp("changed")) as trainer:
        outcome_of(trainer, *change)
