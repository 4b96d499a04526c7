"""Reduces a graph to blocks: the largest affine expressions with at most one kernel on each path.

Merging layers for inference changes a graph's operators but not its blocks, so two forms of a model have the same ones.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Sequence

import numpy as np

from . import affine, graph
from .activations import Activation, activations_in
from .affine import Expression
from .graph import Graph, Operator, Weight

_INPUT = Expression(affine.INPUT)


@dataclass(eq=False)
class Block:
    expression: Expression
    parents: frozenset[Block]  # the nearest blocks that its input depends on
    activations: list[Activation] = field(default_factory=list)  # between it and the next blocks


@dataclass(eq=False)
class _Node:
    """An operator on activations, after copies and reshaped weights have been resolved."""

    operator: Operator
    inputs: list[_Node] = field(default_factory=list)
    weights: list[Weight] = field(default_factory=list)


def blocks_of(network: Graph) -> list[Block]:
    """The graph's blocks, with parents before their children."""
    nodes = _nodes_of(network)
    activations = activations_in(network)
    readers = Counter(source for node in nodes for source in node.inputs)
    blocks: list[Block] = []
    nearest: dict[_Node, frozenset[Block]] = {}
    growing: dict[_Node, tuple[Expression, _Node]] = {}  # expressions that may yet grow, each with its input

    def finish(node: _Node) -> frozenset[Block]:
        if node in growing:
            expression, source = growing.pop(node)
            blocks.append(Block(expression, finish(source)))
            nearest[node] = frozenset(blocks[-1:])
        return nearest[node]

    def as_expression(node: _Node) -> tuple[Expression, _Node]:
        return growing[node] if node in growing and readers[node] == 1 else (_INPUT, node)

    for node in nodes:
        kind = node.operator.kind
        operands = [as_expression(source) for source in node.inputs]
        if node.weights and len(operands) == 1 and kind in (graph.ADD, graph.MULTIPLY, graph.BATCH_NORM):
            grown = _elementwise(node, operands[0][0]), operands[0][1]
        elif kind == graph.ADD and len(operands) == 2 and _are_branches(*operands):
            grown = affine.summed(operands[0][0], operands[1][0]), operands[0][1]
        elif node.weights and len(operands) == 1 and kind in (*affine.KERNELS, graph.LAYER_NORM):
            grown = _starting(node), node.inputs[0]
            operands = []
        else:
            nearest[node] = frozenset().union(*map(finish, node.inputs))
            for block in nearest[node] if id(node.operator) in activations else ():
                block.activations.append(activations[id(node.operator)])
            if node.weights:
                blocks.append(Block(Expression(kind, (), tuple(node.weights)), nearest[node]))
                nearest[node] = frozenset(blocks[-1:])
            continue
        for source, (expression, _) in zip(node.inputs, operands):
            if expression is not _INPUT:
                del growing[source]
        growing[node] = grown
    for node in list(growing):
        finish(node)
    return blocks


def _nodes_of(network: Graph) -> list[_Node]:
    values: dict = {name: [weight] for name, weight in network.weights.items() if _is_learnt(weight)}
    nodes = []
    for operator in network.operators:
        inputs = [each for name in operator.inputs for each in values.get(name, ())]
        weights = [each for each in inputs if isinstance(each, Weight)]
        if operator.kind == graph.SHAPE:
            outputs = []
        elif operator.kind == graph.COPY or (len(weights) == len(inputs) and operator.kind not in ("data", "feed")):
            outputs = list(dict.fromkeys(inputs))
        else:
            outputs = [_Node(operator, [each for each in inputs if isinstance(each, _Node)], weights)]
            nodes += outputs
        values.update(dict.fromkeys(operator.outputs, outputs))
    return nodes


def _is_learnt(weight: Weight) -> bool:
    """Whether a stored tensor is a weight, and not an attention mask, an index or an LSTM's dropout state."""
    return weight.values.dtype.kind == "f" and not np.isneginf(weight.values).any()


def _are_branches(left: tuple[Expression, _Node], right: tuple[Expression, _Node]) -> bool:
    return left[1] is right[1] and (left[0] is not _INPUT or right[0] is not _INPUT)


def _elementwise(node: _Node, operand: Expression) -> Expression:
    kind = {graph.ADD: affine.SHIFT, graph.MULTIPLY: affine.SCALE}.get(node.operator.kind, graph.BATCH_NORM)
    epsilon = node.operator.attributes.get("epsilon", 1e-5) if kind == graph.BATCH_NORM else 0.0
    return Expression(kind, (operand,), tuple(node.weights), epsilon=epsilon)


def _starting(node: _Node) -> Expression:
    """A kernel or a LayerNorm, with its bias if the operator takes one."""
    kind = node.operator.kind
    weight, *bias = node.weights
    expression = Expression(affine.SCALE if kind == graph.LAYER_NORM else kind, (_INPUT,), (weight,))
    if kind in (graph.CONV, graph.CONV_TRANSPOSE):
        strides, dilations = (_pair(node.operator.attributes.get(name, ())) for name in ("strides", "dilations"))
        expression = replace(expression, strides=strides, dilations=dilations)
    return Expression(affine.SHIFT, (expression,), tuple(bias)) if bias else expression


def _pair(sizes: Sequence[int]) -> tuple[int, ...]:
    return (1, 1, *sizes)[-2:]
