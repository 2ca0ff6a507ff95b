"""Removes the transposes that a channels-first model leaves behind."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from radarc.ir.graph import Array, Graph, Node, Tensor
from radarc.ops import Conv, Reshape, Transpose, Unary


def _moves_only(node: Node | None) -> bool:
    return node is not None and isinstance(node.op, Reshape | Transpose)


def _is_dense(node: Node | None) -> bool:
    return (
        node is not None
        and isinstance(node.op, Conv)
        and node.input.shape[1:3] == node.op.size == node.op.weights.shape[1:3] == (1, 1)
    )


def _origin(producers: Mapping[Tensor, Node], tensor: Tensor) -> tuple[Tensor, Array]:
    """The tensor before a run of reshapes and transposes, and where each value was in it."""
    run = []
    while _moves_only(producers.get(tensor)):
        run.append(producers[tensor].op)
        tensor = producers[tensor].input
    places = np.arange(tensor.size).reshape(tensor.shape)
    for op in reversed(run):
        places = op.run_float(places)
    return tensor, places.ravel()


def _in_order(places: Array) -> bool:
    return bool(np.all(places[1:] > places[:-1]))


def sink_layout(graph: Graph) -> Graph:
    """Moves float activations ahead of transposes, so that the transposes meet and cancel."""
    made: dict[Tensor, Node] = {}
    for node in graph.nodes:
        before = made.get(node.input)
        if isinstance(node.op, Unary) and before and isinstance(before.op, Transpose):
            early = Node.of(node.op, f"{node.output.name}.nhwc", before.input)
            made[early.output] = early
            node = Node(before.op, (early.output,), node.output)
        made[node.output] = node
    return graph.with_nodes(made.values())


def merge_layout(graph: Graph) -> Graph:
    """A run that keeps the order of values becomes one reshape, or nothing."""
    same: dict[Tensor, Tensor] = {}
    nodes = []
    for node in graph.nodes:
        if _moves_only(node):
            source, places = _origin(graph.producers, node.output)
            if _in_order(places):
                node = Node(Reshape(node.output.shape), (source,), node.output)
                if source.shape == node.output.shape and node.output not in graph.outputs:
                    same[node.output] = source
        nodes.append(replace(node, inputs=tuple(same.get(t, t) for t in node.inputs)))
    return _name_outputs_directly(graph.with_nodes(nodes))


def _name_outputs_directly(graph: Graph) -> Graph:
    """Drops a reshape whose only use is to give an output its name."""
    nodes = []
    for node in graph.nodes:
        before = graph.producers.get(node.input)
        renames = isinstance(node.op, Reshape) and node.input.shape == node.output.shape
        if renames and before and graph.sole_consumer(node.input):
            node = replace(before, output=node.output)
        nodes.append(node)
    return graph.with_nodes(nodes)


def fold_layout_into_dense(graph: Graph) -> Graph:
    """Flattening in another order is a permutation of the dense layer's weights."""
    made: dict[Tensor, Node] = {}

    def add(node: Node) -> Tensor:
        made[node.output] = node
        return node.output

    for node in graph.nodes:
        if _is_dense(node):
            assert isinstance(node.op, Conv)
            source, places = _origin(made, node.input)
            if not _in_order(places):
                flat = add(Node.of(Reshape(node.input.shape), f"{node.output.name}.flat", source))
                op = replace(node.op, weights=node.op.weights[..., np.argsort(places)])
                node = Node(op, (flat,), node.output)
        elif _moves_only(node) and not _moves_only(graph.sole_consumer(node.output)):
            source, places = _origin(ChainMap({node.output: node}, made), node.output)
            dense = made.get(source)
            if dense and _is_dense(dense) and not _in_order(places):
                assert isinstance(dense.op, Conv)
                op = replace(dense.op, weights=dense.op.weights[places], bias=dense.op.bias[places])
                ordered = add(Node.of(op, f"{source.name}.nhwc", dense.input))
                node = Node(Reshape(node.output.shape), (ordered,), node.output)
        add(node)
    return graph.with_nodes(made.values())
