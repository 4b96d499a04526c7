"""The optimizer's own tensors: made before the first step, and matched to a checkpoint's by parameter."""

from __future__ import annotations

from typing import Any, Iterator, Mapping

import numpy as np
import paddle

from ..errors import RestartNeeded, describe
from ..runtime import device

_MASTER = "_fp32_master_0"


def allocate(optimizer: Any) -> None:
    """Paddle waits for the first update, and then the first batch's fit says nothing about the second's."""
    block = paddle.base.framework.default_main_program().global_block()
    optimizer.helper = paddle.base.layer_helper.LayerHelper(type(optimizer).__name__)
    optimizer._create_accumulators(block, trained_parameters(optimizer))


def trained_parameters(optimizer: Any) -> list[paddle.Tensor]:
    listed = optimizer._parameter_list
    flat = [each for group in listed for each in group["params"]] if isinstance(listed[0], dict) else listed
    return [parameter for parameter in flat if not parameter.stop_gradient]


def step(optimizer: Any) -> None:
    """An error that leaves here as it came has changed no parameter, so the whole update can be tried again."""
    update = optimizer._append_optimize_op
    done = 0

    def update_one(*arguments: Any) -> Any:
        nonlocal done
        try:
            result = update(*arguments)
        except Exception as error:
            if not (done and device.is_out_of_memory(error)):
                raise
            device.release_memory()
            result = update(*arguments)
        done += 1
        return result

    optimizer._append_optimize_op = update_one
    try:
        optimizer.step()
    except Exception as error:
        if done:
            raise RestartNeeded(f"The optimizer failed partway through an update. {describe(error)}") from error
        raise
    finally:
        del optimizer._append_optimize_op


def _tensors_of(optimizer: Any, parameter: paddle.Tensor) -> Iterator[tuple[str, paddle.Tensor]]:
    master = getattr(optimizer, "_master_weights", {}).get(parameter.name)
    owner = parameter.name if master is None else master.name
    for kind, by_owner in optimizer._accumulators.items():
        if owner in by_owner:
            yield kind, by_owner[owner]


def restore(optimizer: Any, model: Any, saved: Mapping[str, Any], saved_names: Mapping[str, str]) -> int:
    """Returns how many parameters found no state.

    The file's keys are built on Paddle's automatic names (conv2d_3.w_0), which depend on what else its process
    built. `saved_names` leads to them from the names in the model's state_dict.
    """
    missing = 0
    for key, parameter in model.named_parameters():
        name = saved_names.get(key, parameter.name)
        is_complete = True
        for kind, tensor in _tensors_of(optimizer, parameter):
            value = saved.get(f"{name}_{kind}_0", saved.get(f"{name}{_MASTER}_{kind}_0"))
            is_complete &= _assign(tensor, value)
        missing += not is_complete
        master = getattr(optimizer, "_master_weights", {}).get(parameter.name)
        if master is not None and not _assign(master, saved.get("master_weights", {}).get(name)):
            paddle.assign(parameter.detach().astype("float32"), master)
    return missing


def _assign(tensor: paddle.Tensor, value: Any) -> bool:
    if not isinstance(value, np.ndarray) or value.size != tensor.size:
        return False
    tensor.set_value(paddle.to_tensor(value.reshape(tensor.shape)).astype(tensor.dtype).numpy())
    return True
