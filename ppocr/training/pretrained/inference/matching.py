"""Pairs a file's blocks with a model's, and gives the model's weights the values that compute the same."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import Hashable, Sequence

from ...compat.paddle_files import Arrays
from . import affine, graph
from .affine import Expression
from .blocks import Block, blocks_of
from .graph import Graph, UnusableModel


class OtherArchitecture(UnusableModel):
    def __init__(self, difference: str) -> None:
        super().__init__(f"is a model of another architecture than this config's: {difference}.")


@dataclass(frozen=True)
class Restored:
    arrays: Arrays  # under the model's keys. The last layer has as many outputs as the file's
    folded_norms: frozenset[str]  # the BatchNorm layers that the file had merged away, whose statistics are made up


def restore(stored: Graph, model: Graph) -> Restored:
    arrays: Arrays = {}
    folded_norms: set[str] = set()
    used = set()
    for their_block, our_block in _pairs(blocks_of(stored), blocks_of(model)):
        _require_same_activations(their_block, our_block)
        theirs = their_block.expression
        ours = our_block.expression
        used.update(theirs.all_weights())
        if theirs.layout() == ours.layout():
            arrays.update(_copied(theirs, ours))
        else:
            arrays.update(_converted(theirs, ours))
            norms = (part for part in ours.walk() if part.kind == graph.BATCH_NORM)
            folded_norms.update(norm.weights[0].name.rpartition(".")[0] for norm in norms)
    read = {name for operator in stored.operators for name in operator.inputs}
    for value, weight in stored.weights.items():
        if value in read and weight not in used and weight.values.dtype.kind == "f" and weight.values.min() > -1e30:
            raise OtherArchitecture(f"this model has no place for its tensor {weight.name}")
    return Restored(arrays, frozenset(folded_norms))


def _pairs(stored: Sequence[Block], model: Sequence[Block]) -> list[tuple[Block, Block]]:
    """Pairs the blocks that have the same shape, and the same shapes before and after them."""
    numbers: dict[Hashable, int] = {}
    their_pasts, their_places = _places(stored, numbers)
    our_pasts, our_places = _places(model, numbers)
    if sorted(their_places) != sorted(our_places):
        raise OtherArchitecture(_first_difference(dict(zip(stored, their_pasts)), dict(zip(model, our_pasts))))
    # Blocks in equal places are interchangeable, apart from the order in which they are concatenated.
    theirs, ours = (
        [blocks[index] for index in sorted(range(len(blocks)), key=places.__getitem__)]
        for blocks, places in ((stored, their_places), (model, our_places))
    )
    return list(zip(theirs, ours))


def _require_same_activations(theirs: Block, ours: Block) -> None:
    def unmatched(block: Block, other: Block) -> str:
        return next((str(each) for each in block.activations if not any(map(each.is_like, other.activations))), "")

    extra = unmatched(theirs, ours)
    lacking = unmatched(ours, theirs)
    if extra or lacking:
        other = f"{lacking} with other constants" if lacking == extra else lacking
        raise OtherArchitecture(
            f"its activation function after {_describe(ours)} is {extra or 'none'}, "
            f"and this model's is {other or 'none'}"
        )


def _places(blocks: Sequence[Block], numbers: dict[Hashable, int]) -> tuple[list[int], list[int]]:
    """For each block, a number for its shape with all that precedes it, and one that covers what follows too."""
    children = defaultdict(list)
    for block in blocks:
        for parent in block.parents:
            children[parent].append(block)
    past: dict[Block, int] = {}
    place: dict[Block, int] = {}
    for block in blocks:
        key = (
            _shape_of(block.expression, is_last=not children[block]),
            tuple(sorted(map(past.__getitem__, block.parents))),
        )
        past[block] = numbers.setdefault(key, len(numbers))
    for block in reversed(blocks):
        place[block] = numbers.setdefault((past[block], *sorted(map(place.__getitem__, children[block]))), len(numbers))
    return [past[block] for block in blocks], [place[block] for block in blocks]


def _shape_of(expression: Expression, is_last: bool = False) -> Hashable:
    """What two paired blocks must share. The last layer's number of outputs follows the dictionary, and may differ."""
    widest = expression.widest_kernel()
    if widest is None:
        return tuple(sorted(weight.values.size for weight in expression.all_weights()))
    outputs, inputs = widest.kernel().shape[:2]
    return (
        widest.kind,
        None if is_last and widest.kind == graph.LINEAR else outputs,
        inputs,
        widest.reach(),
        widest.strides,
    )


def _first_difference(stored: dict[Block, int], model: dict[Block, int]) -> str:
    theirs = next((block for block, past in stored.items() if past not in model.values()), None)
    ours = next((block for block, past in model.items() if past not in stored.values()), None)
    if theirs and ours:
        return f"it has {_describe(theirs)} where this model has {_describe(ours)}"
    if theirs or ours:
        return f"this model lacks its {_describe(theirs)}" if theirs else f"it lacks {_describe(ours)}"
    return f"it has {len(stored)} layers and this model {len(model)}, connected in another way"


def _describe(block: Block | None) -> str:
    assert block
    widest = block.expression.widest_kernel()
    weight = (widest or block.expression).all_weights()[0]
    stride = f" with stride {list(widest.strides)}" if widest and max(widest.strides) > 1 else ""
    return f"{weight.name} {list(weight.values.shape)}{stride}"


def _copied(theirs: Expression, ours: Expression) -> Arrays:
    arrays = {}
    for source, target in zip(theirs.all_weights(), ours.all_weights()):
        values = source.values.astype("float32")
        arrays[target.name] = values.reshape(target.values.shape) if values.size == target.values.size else values
    return arrays


def _converted(theirs: Expression, ours: Expression) -> Arrays:
    their_kernel = theirs.widest_kernel()
    our_kernel = ours.widest_kernel()
    if their_kernel is None or our_kernel is None or their_kernel.kernel().shape != our_kernel.kernel().shape:
        raise OtherArchitecture(f"its {theirs.all_weights()[0].name} is not built like {ours.all_weights()[0].name}")
    return affine.unfold(ours, affine.fold(theirs, our_kernel.kernel().shape))
