"""Adam's step in a few calls for the whole model, where Paddle makes up to six for each parameter.

It works on the optimizer's own tensors, so checkpoints are the same. Paddle's `use_multi_tensor` would not do: it still
clips and decays each gradient by itself, and mismatches its lists when a parameter has no gradient.
"""

from __future__ import annotations

import collections
import functools
from typing import Any, Callable, Sequence

import paddle

from ..errors import RestartNeeded, describe
from ..runtime.tensors import flat_copy, flatten_in_place

_DECAYS = (paddle.regularizer.L1Decay, paddle.regularizer.L2Decay, type(None))


def suits(optimizer: Any, parameters: Sequence[Any]) -> bool:
    if type(optimizer) is not paddle.optimizer.Adam or "step" in vars(optimizer):
        return False
    return (
        not isinstance(optimizer._parameter_list[0], dict)
        and not getattr(optimizer, "_amsgrad", False)
        and all(isinstance(each, (int, float)) for each in (optimizer._beta1, optimizer._beta2, optimizer._epsilon))
        and type(optimizer._grad_clip) in (paddle.nn.ClipGradByGlobalNorm, type(None))
        and all(
            each.dtype == paddle.float32 and each.need_clip and type(_decay_of(each, optimizer)) in _DECAYS
            for each in parameters
        )
    )


def _decay_of(parameter: Any, optimizer: Any) -> Any:
    return parameter.regularizer or optimizer.regularization


@paddle.no_grad()
def prepare(optimizer: Any, parameters: Sequence[Any]) -> Callable[[], None]:
    """Clips and decays the gradients in place. Returns the one call that changes the weights and the optimizer."""
    used = [parameter for parameter in parameters if parameter._grad_ivar() is not None]
    if not used:
        return lambda: None
    _clip_and_decay(optimizer, used)
    optimizer._create_global_learning_rate()
    factors = [parameter.optimize_attr.get("learning_rate", 1.0) for parameter in used]
    rates = {factor: optimizer._global_learning_rate() * factor for factor in set(factors)}
    first, second, *powers = (
        [optimizer._get_accumulator_master(kind, parameter) for parameter in used]
        for kind in ("moment1", "moment2", "beta1_pow_acc", "beta2_pow_acc")
    )
    tensors = [used, [each._grad_ivar() for each in used], [rates[factor] for factor in factors], first, second]
    settings = [optimizer._beta1, optimizer._beta2, optimizer._epsilon, False, False]
    if hasattr(optimizer, "_amsgrad"):  # Paddle 3's kernel takes its tensors and its switch
        return functools.partial(_apply, *tensors, None, *powers, None, *settings, False)
    return functools.partial(_apply, *tensors, *powers, None, *settings)


def _clip_and_decay(optimizer: Any, parameters: Sequence[Any]) -> None:
    by_decay = collections.defaultdict(list)
    for parameter in parameters:
        decay = _decay_of(parameter, optimizer)
        by_decay[(type(decay), decay._coeff) if decay and decay._coeff else None].append(parameter)
    if not optimizer._grad_clip:
        by_decay.pop(None, None)
    flat = {key: flatten_in_place([each._grad_ivar() for each in group]) for key, group in by_decay.items()}
    if optimizer._grad_clip:
        limit = paddle.full([1], optimizer._grad_clip.clip_norm, "float32")
        norm = paddle.add_n([paddle._C_ops.squared_l2_norm(each) for each in flat.values()]).sqrt()
        factor = limit / paddle.fmax(norm, limit)  # fmax passes over NaN, which so stays in the gradient that had it
        for gradients in flat.values():
            gradients.multiply_(factor)
    for key, group in by_decay.items():
        if key:
            weights = flat_copy(group)[0]
            (kind, coefficient) = key
            flat[key].add_((weights.sign() if kind is paddle.regularizer.L1Decay else weights).scale_(coefficient))


@paddle.no_grad()
def _apply(*arguments: Any) -> None:
    try:
        paddle._C_ops.merged_adam_(*arguments)
    except Exception as error:
        raise RestartNeeded(f"The optimizer failed partway through an update. {describe(error)}") from error
