"""Removes the reshapes and transposes that importing leaves behind."""

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from radarc.ir.graph import Array, Graph, Node, Tensor
from radarc.ops import Constant, Conv, Reshape, Transpose, Unary
from radarc.passes.rewriter import Rewriter

_MOVES = (Reshape, Transpose)


def _run_before(
    producers: Mapping[Tensor, Node], tensor: Tensor, kinds: tuple[type, ...]
) -> tuple[Tensor, list[Node]]:
    """The nodes of these kinds that lead to `tensor`, and the tensor that they start from."""
    run: list[Node] = []
    while tensor in producers and isinstance(producers[tensor].op, kinds):
        run.insert(0, producers[tensor])
        tensor = run[0].input
    return tensor, run


def _shuffle(source: Tensor, run: list[Node]) -> Array | None:
    """Where in `source` each value was, unless the run keeps their order."""
    if not any(isinstance(node.op, Transpose) for node in run):
        return None
    places = np.arange(source.size).reshape(source.shape)
    for node in run:
        if isinstance(node.op, _MOVES):
            places = node.op.run_float(places)
    places = places.ravel()
    return None if np.all(places[1:] > places[:-1]) else places


def fold_constants(graph: Graph) -> Graph:
    rewriter = Rewriter(graph)
    for node in rewriter:
        sources = [rewriter.made.get(tensor) for tensor in node.inputs]
        values = [s.op.values for s in sources if s and isinstance(s.op, Constant)]
        if values and len(values) == len(sources):
            rewriter.put(Constant(node.run(*values)), (), node.output)
    return rewriter.result()


def merge_layout(graph: Graph) -> Graph:
    """A run that keeps the order of values becomes one reshape, or nothing."""
    same: dict[Tensor, Tensor] = {}
    nodes = []
    for node in graph.nodes:
        if isinstance(node.op, _MOVES):
            source, run = _run_before(graph.producers, node.output, _MOVES)
            if _shuffle(source, run) is not None:
                source, run = _run_before(graph.producers, node.output, (Reshape,))
            if run:
                node = Node(Reshape(node.output.shape), (source,), node.output)
                if source.shape == node.output.shape and node.output not in graph.outputs:
                    same[node.output] = source
        nodes.append(replace(node, inputs=tuple(same.get(t, t) for t in node.inputs)))
    return _name_outputs_directly(graph.with_nodes(nodes))


def _name_outputs_directly(graph: Graph) -> Graph:
    """Drops a reshape whose only use is to give an output its name."""
    nodes = []
    for node in graph.nodes:
        if isinstance(node.op, Reshape) and node.input.shape == node.output.shape:
            before = graph.producers.get(node.input)
            if before and graph.sole_consumer(node.input):
                node = replace(before, output=node.output)
        nodes.append(node)
    return graph.with_nodes(nodes)


def _dense(node: Node | None) -> Conv | None:
    return node.op if node and isinstance(node.op, Conv) and node.op.is_dense(node) else None


def fold_layout_into_dense(graph: Graph) -> Graph:
    """Flattening in another order is a permutation of the dense layer's weights."""
    rewriter = Rewriter(graph)

    def activated(tensor: Tensor, run: list[Node]) -> Tensor:
        for node in run:
            if isinstance(node.op, Unary):
                tensor = rewriter.add(node.op, (tensor,), node.output)
        return tensor

    for node in rewriter:
        if op := _dense(node):
            source, run = _run_before(rewriter.made, node.input, (*_MOVES, Unary))
            if (places := _shuffle(source, run)) is not None:
                flat = rewriter.shaped(activated(source, run), node.input.shape)
                op = replace(op, weights=op.weights[..., np.argsort(places)])
                rewriter.put(op, (flat,), node.output)
        elif isinstance(node.op, Transpose):
            producers = ChainMap({node.output: node}, rewriter.made)
            source, run = _run_before(producers, node.output, (*_MOVES, Unary))
            op = _dense(producers.get(source))
            private = all(graph.sole_consumer(step.input) for step in run)
            if op and private and (places := _shuffle(source, run)) is not None:
                scales = None if op.weight_scales is None else op.weight_scales[places]
                op = replace(
                    op, weights=op.weights[places], bias=op.bias[places], weight_scales=scales
                )
                # Recipes name float layers, and the interpreters' tensors are compared by name.
                if source.quantization:
                    source = rewriter.add(op, producers[source].inputs, source)
                else:
                    rewriter.put(op, producers[source].inputs, source)
                ordered = activated(source, run)
                rewriter.put(Reshape(node.output.shape), (ordered,), node.output)
    return rewriter.result()
