"""What is recomputed at levels 2 and 3 depends on the sizes of the tensors, and changes no gradient."""

import collections
import copy
import itertools
import random

import numpy as np
import pytest

from ppocr.training.build import build_network
from ppocr.training.compat import host
from ppocr.training.config.reader import load_config
from ppocr.training.resolve import resolve
from ppocr.training.runtime.seeding import seed_everything
from ppocr.training.step.memory.choosing import Prices, layers_worth_recomputing
from ppocr.training.step.memory.planner import Plan
from ppocr.training.step.memory.tracing import Traced
from tests.harness import ROOT, SAMPLES
from tests.modeling.probes import switch_off_dropout
from tests.training.step.memory.test_micro_batches import (
    RECIPES,
    built,
    outcome,
    random_batch,
    relative_error,
    set_frozen,
)


def random_call(rng, depth, inputs):
    if not depth:
        return Traced(object(), inputs, rng.choice([1, 5, 20]))
    parts = [random_call(rng, depth - 1, inputs)]
    for _ in range(rng.randint(1, 2) + 2 * (depth == 1)):
        parts.append(random_call(rng, rng.randrange(depth), parts[-1].outputs))
    return Traced(object(), inputs, parts[-1].outputs, parts)


def simulated(call, chosen):
    """What the call keeps, its peak, and the values that it computes again."""
    if not call.parts:
        return call.inputs, call.inputs + 2 * call.outputs, 0
    kept = peak = again = 0
    for part in call.parts:
        part_kept, part_peak, part_again = simulated(part, chosen)
        kept, peak, again = kept + part_kept, max(peak, kept + part_peak), again + part_again
    if call.layer in chosen:
        return call.inputs, peak + 2 * call.outputs, again + sum(each.outputs for each in call.walk() if not each.parts)
    return kept, peak, again


@pytest.mark.parametrize("prices", [Prices(0.3, 0), Prices(0.08, 0.5), Prices(0.02, 1)])
def test_no_other_choice_is_clearly_better(prices):
    for seed in range(30):
        root = random_call(random.Random(seed), 3, 5)
        whole, one_pass = simulated(root, ())[0], simulated(root, [root.layer])[2]

        def total(chosen, root=root, rate=prices.forward_pass * whole / one_pass):
            kept, peak, again = simulated(root, chosen)
            return peak + prices.held * kept + rate * again

        layers = [call.layer for call in root.walk() if call.parts]
        subsets = (each for size in range(len(layers) + 1) for each in itertools.combinations(layers, size))
        assert total(layers_worth_recomputing(root, prices, lambda layer: True)) <= 1.02 * min(map(total, subsets))
        assert layers_worth_recomputing(root, prices, lambda layer: False) == ()


@pytest.mark.parametrize("name, size", [("ctc+nrtr", 3), ("db", 5)])
def test_the_recipes_own_models_get_the_whole_batchs_gradient_in_float32(name, size):
    config = copy.deepcopy(load_config(ROOT / "configs" / RECIPES[name]))
    config["Global"]["character_dict_path"] = str(SAMPLES / "rec" / "dict.txt")
    for head in config["Architecture"]["Head"].get("head_list", ()):
        head.get("NRTRHead", {}).update(nrtr_dim=32, num_decoder_layers=1)
    seed_everything(1)
    model, _ = build_network(resolve(config, (), None)[0])
    switch_off_dropout(model)
    fields = [each.astype("float32") if each.dtype == float else each for each in random_batch(name, size, 0)]
    parts = config, model, host.build_loss(config), fields
    whole = outcome(*parts, Plan())
    for level in (2, 3):
        gradient, terms, statistics = outcome(*parts, Plan(recompute=level))
        # A few of DB's ReLU inputs and hard negatives round to the other side.
        assert relative_error(gradient, whole[0]) < (1e-2 if name == "db" else 1e-4)
        assert terms == pytest.approx(whole[1], rel=1e-4)
        np.testing.assert_allclose(statistics, whole[2], rtol=1e-4, atol=1e-6)


def test_a_detection_heads_costly_first_convolution_runs_once_on_the_whole_batch(monkeypatch):
    parts, seen = built("db"), collections.defaultdict(list)
    set_frozen(parts[1], False)
    for name in ("conv1", "conv2"):
        layer = getattr(parts[1].head.thresh, name)

        def noted(x, name=name, forward=layer.forward):
            seen[name].append(len(x))
            return forward(x)

        monkeypatch.setitem(vars(layer), "forward", noted)
    outcome(*parts, random_batch("db", 4, 0), Plan(recompute=2))
    assert seen == {"conv1": [2, 4], "conv2": [2, *[1] * 16]}  # the trace comes first
