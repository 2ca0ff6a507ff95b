"""int8 activations, per-channel int8 weights and int32 biases."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from radarc.ir.graph import Graph, Node, Quantization, Tensor
from radarc.ops import Linear, Reshape, Unary
from radarc.quantize.calibrate import Ranges

_MAX_BIAS = 2**24  # leaves the rest of the accumulator to the products
_MIN_SCALE = 1e-9


def convert(graph: Graph, ranges: Ranges, fixed: Mapping[str, Quantization]) -> Graph:
    def fitted(tensor: Tensor) -> Quantization:
        low, high = ranges[tensor.name]
        reader = graph.sole_consumer(tensor)
        limit = reader.op.saturates_at if reader and isinstance(reader.op, Unary) else np.inf
        return _spanning(max(low, -limit), min(high, limit))

    made = {t: replace(t, quantization=fixed.get(t.name) or fitted(t)) for t in graph.inputs}
    nodes = []
    for node in graph.nodes:
        op, source = node.op, made[node.input]
        if isinstance(op, Reshape):
            result = source.q
        else:
            result = (op.fixed_output if isinstance(op, Unary) else None) or fitted(node.output)
        if isinstance(op, Linear):
            op = _quantize_weights(op, source.q)
        made[node.output] = replace(node.output, quantization=result)
        nodes.append(Node(op, tuple(made[t] for t in node.inputs), made[node.output]))
    inputs, outputs = (tuple(made[t] for t in ends) for ends in (graph.inputs, graph.outputs))
    return Graph(inputs, tuple(nodes), outputs, graph.channels_first)


def _spanning(low: float, high: float) -> Quantization:
    """Zero is always exact, because padding stands for it."""
    low, high = min(low, 0.0), max(high, 0.0)
    scale = float(np.float32(max((high - low) / 255, _MIN_SCALE)))
    return Quantization(scale, round(-low / scale) - 128)


def _quantize_weights(op: Linear, source: Quantization) -> Linear:
    # A channel whose weights have withered needs a scale at which its bias still fits.
    for_bias = np.abs(op.bias) / (source.scale * _MAX_BIAS)
    scales = np.maximum(np.abs(op.weights).max(axis=(1, 2, 3)) / 127, for_bias)
    scales = np.maximum(scales, _MIN_SCALE).astype(np.float32)
    return replace(
        op,
        weights=np.round(op.weights / scales[:, None, None, None]).astype(np.int8),
        bias=np.round(op.bias / (source.scale * scales.astype(np.float64))).astype(np.int32),
        weight_scales=scales,
    )
