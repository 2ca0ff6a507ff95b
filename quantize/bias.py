"""Bias correction: rounding shifts each channel's mean, and its bias can take that back."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from radarc.ir.graph import Array, Graph
from radarc.ops import Linear
from radarc.quantize.convert import as_bias

_MAX_VALUES = 60_000_000  # of float activations held at once


def correct_biases(integer: Graph, exact: Graph, samples: Mapping[str, Array]) -> Graph:
    """Layer by layer, so that each correction also covers the errors before it."""
    room = max(_MAX_VALUES // sum(node.output.size for node in exact.nodes), 1)
    step = -(-len(next(iter(samples.values()))) // room)
    wanted = exact.run({name: values[::step] for name, values in samples.items()})
    count = len(next(iter(wanted.values())))
    originals = {node.output.name: node for node in exact.nodes}
    codes = {tensor.name: tensor.q.encode(wanted[tensor.name]) for tensor in integer.inputs}
    nodes = []
    for node in integer.nodes:
        op, operands = node.op, [codes[tensor.name] for tensor in node.inputs]
        if isinstance(op, Linear):
            original = originals[node.output.name]
            assert op.weight_scales is not None and isinstance(original.op, Linear)
            # A layer that came quantized keeps its bias as well.
            if original.op.weight_scales is None:
                sums = original.op.float_sums(wanted[original.input.name])
                unit = node.input.q.scale * op.weight_scales.astype(np.float64)
                target = sums.mean(axis=(0, 1, 2), dtype=np.float64) / unit
                shift = target - op.integer_sums(node, operands[0]).mean(axis=(0, 1, 2))
                bias = as_bias(op.bias + shift, node.input.q)
                corrected = replace(node, op=replace(op, bias=bias))
                node = node if corrected.op.fault(corrected) else corrected
        result = node.run(*operands)
        codes[node.output.name] = result if operands else result.repeat(count, 0)
        nodes.append(node)
    return integer.with_nodes(nodes)
