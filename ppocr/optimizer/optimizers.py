"""Optimizers by name. `common` holds the arguments that all of Paddle's take."""

from __future__ import annotations

from typing import Any, Callable

from paddle import nn, optimizer


def adam(
    common: dict[str, Any], beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-8, lazy_mode: bool = False
) -> optimizer.Adam:
    return optimizer.Adam(beta1=beta1, beta2=beta2, epsilon=float(epsilon), lazy_mode=lazy_mode, **common)


def adamw(
    common: dict[str, Any],
    model: nn.Layer,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    multi_precision: bool = False,
    no_weight_decay_name: str | None = None,
    one_dim_param_no_weight_decay: bool = False,
) -> optimizer.AdamW:
    fragments = (no_weight_decay_name or "").split()
    exempt = {
        parameter.name
        for key, parameter in model.named_parameters()
        if any(fragment in key for fragment in fragments) or (one_dim_param_no_weight_decay and parameter.ndim == 1)
    }
    decay = 0.01 if common["weight_decay"] is None else common["weight_decay"]
    return optimizer.AdamW(
        beta1=beta1,
        beta2=beta2,
        epsilon=float(epsilon),
        multi_precision=multi_precision,
        apply_decay_param_fun=lambda name: name not in exempt,
        **{**common, "weight_decay": decay},
    )


def with_momentum(common: dict[str, Any], momentum: float) -> optimizer.Momentum:
    return optimizer.Momentum(momentum=momentum, **common)


def rmsprop(
    common: dict[str, Any], momentum: float = 0.0, rho: float = 0.95, epsilon: float = 1e-6
) -> optimizer.RMSProp:
    return optimizer.RMSProp(momentum=momentum, rho=rho, epsilon=float(epsilon), **common)


def adadelta(common: dict[str, Any], rho: float = 0.95, epsilon: float = 1e-8) -> optimizer.Adadelta:
    return optimizer.Adadelta(rho=rho, epsilon=float(epsilon), **common)


OPTIMIZERS: dict[str, Callable[..., optimizer.Optimizer]] = {
    "Adam": adam,
    "AdamW": adamw,
    "Momentum": with_momentum,
    "RMSProp": rmsprop,
    "Adadelta": adadelta,
}
