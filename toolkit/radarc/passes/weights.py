"""Rewrites of weights."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from radarc.ir.graph import Graph, Node, Tensor
from radarc.ops import ChannelAffine, Linear, Reshape


def fold_batch_norm(graph: Graph) -> Graph:
    """Merges each batch normalisation into the convolution or dense layer before it."""
    made: dict[Tensor, Node] = {}
    for node in graph.nodes:
        if isinstance(node.op, ChannelAffine):
            before = made.get(node.input)
            if before and isinstance(before.op, Reshape):
                before = made.get(before.input)
            if (
                before
                and isinstance(before.op, Linear)
                and len(before.op.bias) == len(node.op.gain)
            ):
                op = replace(
                    before.op,
                    weights=before.op.weights * node.op.gain[:, None, None, None],
                    bias=node.op.run_float(before.op.bias),
                )
                folded = Node.of(op, f"{node.output.name}.folded", before.input)
                made[folded.output] = folded
                node = Node(Reshape(node.output.shape), (folded.output,), node.output)
        made[node.output] = node
    return graph.with_nodes(made.values())


def trim_zero_taps(graph: Graph) -> Graph:
    """Drops kernel borders that are all zero, which is how TFLite files spell other paddings."""

    def trimmed(node: Node) -> Node:
        if not isinstance(node.op, Linear):
            return node
        rows, columns = np.nonzero(node.op.weights.any(axis=(0, 3)))
        if not len(rows):
            return node
        top, left = int(rows.min()), int(columns.min())
        weights = node.op.weights[:, top : rows.max() + 1, left : columns.max() + 1]
        padding = (node.op.padding[0] - top, node.op.padding[1] - left)
        return replace(node, op=replace(node.op, weights=weights, padding=padding))

    return graph.with_nodes(map(trimmed, graph.nodes))
