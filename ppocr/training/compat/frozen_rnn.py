"""Paddle's RNN kernel fails in the backward pass unless every one of its weights takes a gradient."""

from __future__ import annotations

from typing import Any

import paddle


def let_gradients_through(model: Any) -> None:
    """Frozen recurrent layers train on views of their weights, which take the gradients and are then dropped."""
    for layer in model.sublayers(include_self=True):
        weights = vars(layer).get("_all_weights")
        if weights and any(weight.stop_gradient for weight in weights):
            vars(layer)["_real_weights"] = weights
            layer.register_forward_pre_hook(_choose_weights)


def _choose_weights(layer: Any, inputs: tuple[Any, ...]) -> None:
    weights = layer._real_weights
    has_backward = layer.training and not all(tensor.stop_gradient for tensor in (inputs[0], *weights))
    vars(layer)["_all_weights"] = [_view(each) if has_backward and each.stop_gradient else each for each in weights]


def _view(weight: paddle.Tensor) -> paddle.Tensor:
    view = weight.detach()
    view.stop_gradient = False
    return view
