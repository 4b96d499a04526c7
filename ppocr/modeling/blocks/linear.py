"""Linear layers with the initial values that the recipes were tuned with."""

from __future__ import annotations

from paddle import ParamAttr, nn
from paddle.regularizer import L2Decay


def fan_in_uniform(fan_in: int) -> nn.initializer.Uniform:
    return nn.initializer.Uniform(-(fan_in**-0.5), fan_in**-0.5)


def decayed_linear(in_features: int, out_features: int, decay: float) -> nn.Linear:
    """A linear layer with its own weight decay, which replaces the optimizer's."""
    weight, bias = (
        ParamAttr(initializer=fan_in_uniform(in_features), regularizer=L2Decay(float(decay))) for _ in range(2)
    )
    return nn.Linear(in_features, out_features, weight, bias)


def initialise_linears(model: nn.Layer, initializer: nn.initializer.Initializer) -> None:
    for layer in model.sublayers():
        if isinstance(layer, nn.Linear):
            initializer(layer.weight)
