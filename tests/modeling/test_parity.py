"""Our models, losses and optimizers against numbers that PaddleOCR 3.7's code gave for the same weights and batch."""

import json
from unittest import mock

import numpy as np
import pytest

from ppocr.modeling.cpu import bridge, layers
from tests.modeling import cases, probes
from tests.modeling.record_reference import REFERENCE

EXPECTED = json.loads(REFERENCE.read_text(encoding="utf-8"))


def errors(arrays, expected):
    assert sorted(arrays) == sorted(expected)
    return {
        name: np.abs(np.subtract(probes.fingerprint(name, arrays[name]), numbers)).max() / max(numbers[0], 1e-9)
        for name, numbers in expected.items()
    }


def above(limit, errors):
    return {name: error for name, error in errors.items() if not error <= limit}


def assert_as_recorded(name):
    recipe, size = cases.model_case(name)
    expected = EXPECTED[f"model {name}"]
    _, facts, spread, arrays = probes.measure_model(recipe, *size)
    assert facts == expected["facts"]
    assert spread == pytest.approx(expected["spread"], abs=0.01)
    assert above(1e-5, errors(arrays, expected["arrays"])) == {}


@pytest.mark.parametrize("name", cases.MODELS)
def test_model_on_the_cpu_kernels(name, monkeypatch):
    """What a CPU runs. The kernels would otherwise leave float64, and images this small, to Paddle."""
    monkeypatch.setattr(bridge, "DTYPE", "float64")
    monkeypatch.setattr(layers, "MIN_PIXELS", 0)
    monkeypatch.setattr(layers, "MIN_VALUES", 0)
    monkeypatch.setattr(bridge, "empty", mock.Mock(wraps=bridge.empty))
    assert_as_recorded(name)
    assert bridge.empty.called


@pytest.mark.parametrize("name", ["v3_rec", "v5_mobile_rec", "v6_tiny_rec", "repsvtr", "v5_mobile_det", "v6_tiny_det"])
def test_model_on_paddles_kernels(name):
    """What a GPU runs. Between them these models reach every operation that has a CPU kernel."""
    assert_as_recorded(name)


@pytest.mark.parametrize("name", ["lite_rec", "v3_rec", "v5_mobile_rec", "v6_tiny_rec", "mv3_det", "v5_mobile_det"])
def test_model_in_float32(name):
    recipe, size = cases.model_case(name)
    arrays = probes.measure_model(recipe, *size, dtype="float32")[3]
    found = errors(arrays, EXPECTED[f"model {name}"]["arrays"])
    assert above(3e-4, {key: error for key, error in found.items() if not key.startswith("gradient")}) == {}
    assert above(5e-2, found) == {}


@pytest.mark.parametrize("name", cases.LOSSES)
def test_loss(name):
    assert above(1e-4, errors(probes.measure_loss(*cases.LOSSES[name]), EXPECTED[f"loss {name}"])) == {}


@pytest.mark.parametrize("name", cases.OPTIMIZERS)
def test_optimizer(name):
    found, expected = probes.measure_optimizer(cases.OPTIMIZERS[name]), EXPECTED[f"optimizer {name}"]
    assert found["rates"] == pytest.approx(expected["rates"], rel=1e-6, abs=1e-12)
    assert found["weights"] == pytest.approx(expected["weights"], abs=1e-4)
