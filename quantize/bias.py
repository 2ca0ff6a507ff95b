"""Bias correction: rounding shifts each channel's mean, and its bias can take that back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from radarc.ir.graph import Array, Graph
from radarc.ops import Linear

_MAX_VALUES = 60_000_000  # of float activations held at once


def correct_biases(integer: Graph, exact: Graph, samples: Mapping[str, Array]) -> Graph:
    """Layer by layer, so that each correction also covers the errors before it."""
    room = max(_MAX_VALUES // sum(node.output.size for node in exact.nodes), 1)
    step = -(-len(next(iter(samples.values()))) // room)
    wanted = exact.run({name: values[::step] for name, values in samples.items()})
    codes = {tensor.name: tensor.q.encode(wanted[tensor.name]) for tensor in integer.inputs}
    nodes = []
    for node in integer.nodes:
        op, operands = node.op, [codes[tensor.name] for tensor in node.inputs]
        if isinstance(op, Linear):
            assert op.weight_scales is not None
            unit = node.input.q.scale * op.weight_scales
            target = wanted[node.output.name].mean(axis=(0, 1, 2), dtype=np.float64) / unit
            shift = target - op.integer_sums(node, operands[0]).mean(axis=(0, 1, 2))
            node = replace(node, op=replace(op, bias=op.bias + np.round(shift).astype(np.int32)))
        codes[node.output.name] = node.op.run_int8(node, *operands)
        nodes.append(node)
    return integer.with_nodes(nodes)
