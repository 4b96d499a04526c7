"""Works on the nests of lists and dicts that batches and model outputs are."""

from __future__ import annotations

import copy
from typing import Any, Callable, Iterable, List, Sequence

import numpy as np
import paddle

Fields = List[Any]


def map_leaves(function: Callable[[Any], Any], nest: Any) -> Any:
    if isinstance(nest, dict):
        mapped = copy.copy(nest)
        for key, value in nest.items():
            mapped[key] = map_leaves(function, value)
        return mapped
    if type(nest) in (list, tuple):
        return type(nest)(map_leaves(function, value) for value in nest)
    return function(nest)


def leaves(nest: Any) -> list[Any]:
    found: list[Any] = []
    map_leaves(found.append, nest)
    return found


def map_tensors(function: Callable[[paddle.Tensor], Any], nest: Any) -> Any:
    return map_leaves(lambda leaf: function(leaf) if isinstance(leaf, paddle.Tensor) else leaf, nest)


def tensors_in(nest: Any) -> list[paddle.Tensor]:
    return [leaf for leaf in leaves(nest) if isinstance(leaf, paddle.Tensor)]


def with_tensors(nest: Any, replacements: Iterable[Any]) -> Any:
    """`nest` with its tensors replaced, in the order of `tensors_in`."""
    remaining = iter(replacements)
    return map_tensors(lambda _: next(remaining), nest)


def to_tensors(nest: Any, place: Any = None) -> Any:
    def convert(leaf: Any) -> Any:
        is_numeric = isinstance(leaf, np.ndarray) and leaf.dtype.kind in "biuf"
        return paddle.to_tensor(leaf, place=place) if is_numeric else leaf

    return map_leaves(convert, nest)


def to_numpy(nest: Any) -> Any:
    return map_tensors(lambda tensor: tensor.numpy(), nest)


def to_float32(nest: Any) -> Any:
    halves = (paddle.float16, paddle.bfloat16)
    return map_tensors(lambda tensor: tensor.astype("float32") if tensor.dtype in halves else tensor, nest)


def as_leaf(tensor: paddle.Tensor) -> paddle.Tensor:
    """The same values cut from their graph, collecting the gradient that the original would get."""
    leaf = tensor.detach()
    leaf.stop_gradient = tensor.stop_gradient
    return leaf


def view_of(tensor: paddle.Tensor) -> paddle.Tensor:
    """A view that a PyLayer can return. Paddle takes a returned input, even detached, for an operation in place."""
    return tensor.detach().unsqueeze(0).squeeze(0)


class _Alias(paddle.autograd.PyLayer):
    @staticmethod
    def forward(ctx: Any, tensor: paddle.Tensor) -> paddle.Tensor:
        return view_of(tensor)

    @staticmethod
    def backward(ctx: Any, gradient: paddle.Tensor) -> paddle.Tensor:
        return gradient


def aliases(nest: Any) -> Any:
    """The same tensors as new objects in the graph, for layers that set stop_gradient on what they are given."""
    return map_tensors(lambda tensor: tensor.detach() if tensor.stop_gradient else _Alias.apply(tensor), nest)


def backward_from(outputs: Iterable[paddle.Tensor], gradients: Iterable[paddle.Tensor | None]) -> None:
    pairs = [(out, grad) for out, grad in zip(outputs, gradients) if grad is not None and not out.stop_gradient]
    if pairs:
        # One output may feed another or occur twice, and Paddle's engine wants roots of their own.
        paddle.autograd.backward(aliases([out for out, _ in pairs]), [grad for _, grad in pairs])


def flat_copy(tensors: Sequence[paddle.Tensor]) -> tuple[paddle.Tensor, list[paddle.Tensor]]:
    """The tensors' values end to end, and a view of each one's part. One call, where `concat` needs one for each."""
    views, flat = paddle._C_ops.coalesce_tensor(
        list(tensors), tensors[0].dtype, True, False, False, 0.0, False, -1, -1, [], []
    )
    return flat, views


def flatten_in_place(tensors: Sequence[paddle.Tensor]) -> paddle.Tensor:
    """Moves the tensors into the one that is returned, so that changing it in place changes them."""
    flat, views = flat_copy(tensors)
    for tensor, view in zip(tensors, views):
        tensor.get_tensor()._share_data_with(view.get_tensor())
    return flat


def sample_count(fields: Fields) -> int:
    return len(fields[0])


def can_split(fields: Fields) -> bool:
    """Whether every field has one entry for each sample."""
    return all(_has_rows(field) and len(field) == sample_count(fields) for field in fields)


def _has_rows(field: Any) -> bool:
    # A list of anything but texts may be the columns of a nested field.
    return all(isinstance(item, (str, bytes)) for item in field) if isinstance(field, list) else np.ndim(field) > 0


def spans(size: int, most: int | None) -> list[slice]:
    """The fewest micro-batches of at most `most` samples, as even as they can be."""
    count = -(-size // (most or size))
    bounds = [-(-size * index // count) for index in range(count + 1)]
    return [slice(start, stop) for start, stop in zip(bounds, bounds[1:])]


def take(fields: Fields, span: slice) -> Fields:
    return fields if span == slice(0, sample_count(fields)) else [field[span] for field in fields]
