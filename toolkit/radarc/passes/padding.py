"""Gives back to a layer the padding that a file has to spell in other ways."""

from dataclasses import replace

import numpy as np

from radarc.ir.graph import Graph, Node
from radarc.ops import Conv, Linear, MaxPool, Select, TransposedConv
from radarc.passes.rewriter import Rewriter


def _is_neutral(pad: Select, node: Node) -> bool:
    """Whether the layer's own padding would stand for the same value."""
    q = node.input.quantization
    if isinstance(node.op, Conv):
        return bool(q.encode(pad.fill) == q.zero_point) if q else pad.fill == 0
    if not isinstance(node.op, MaxPool) or not q or q.encode(pad.fill) != q.codes[0]:
        return False
    # Every window must still meet the image.
    axes = zip(pad.margins, node.op.padding, node.op.kernel, strict=False)
    return all(own == 0 and max(margins) < kernel for margins, own, kernel in axes) and all(
        (node.op.size[axis] - 1) * node.op.stride[axis] + node.op.kernel[axis] <= extent
        for axis, extent in enumerate(node.input.shape[1:3])
    )


def fold_padding(graph: Graph) -> Graph:
    rewriter = Rewriter(graph)
    for node in rewriter:
        if not isinstance(node.op, Conv | MaxPool) or not (
            before := graph.producers.get(node.input)
        ):
            continue
        pad = before.op
        if isinstance(pad, Select) and pad.only_pads(before.input.shape) and _is_neutral(pad, node):
            (top, _), (left, _), channels = pad.margins
            if channels == (0, 0):
                padding = (node.op.padding[0] + top, node.op.padding[1] + left)
                rewriter.put(replace(node.op, padding=padding), before.inputs, node.output)
    return rewriter.result()


def fold_crops(graph: Graph) -> Graph:
    """A transposed convolution's padding removes outputs."""
    rewriter = Rewriter(graph)
    for node in rewriter:
        if not isinstance(node.op, Select) or not graph.sole_consumer(node.input):
            continue
        before = rewriter.made.get(node.input)
        if not before or not isinstance(before.op, TransposedConv):
            continue
        rows, columns, channels = node.op.indices
        plain = all(index[0] >= 0 and np.all(np.diff(index) == 1) for index in node.op.indices)
        if plain and len(channels) == node.input.shape[3]:
            padding = (before.op.padding[0] + int(rows[0]), before.op.padding[1] + int(columns[0]))
            op = replace(before.op, padding=padding, size=(len(rows), len(columns)))
            rewriter.put(op, before.inputs, node.output)
    return rewriter.result()


def trim_zero_taps(graph: Graph) -> Graph:
    """In an integer graph, drops kernel borders that are all zero."""

    def trimmed(node: Node) -> Node:
        op = node.op
        if not isinstance(op, Linear) or op.kernel == (1, 1) or not node.output.quantization:
            return node
        rows, columns = np.nonzero(op.weights.any(axis=(0, 3)))
        if not len(rows):
            return node
        top, left = int(rows.min()), int(columns.min())
        weights = op.weights[:, top : rows.max() + 1, left : columns.max() + 1]
        padding = (op.padding[0] - top * op.dilation[0], op.padding[1] - left * op.dilation[1])
        return replace(node, op=replace(op, weights=weights, padding=padding))

    return graph.with_nodes(map(trimmed, graph.nodes))
