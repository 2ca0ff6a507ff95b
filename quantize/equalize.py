"""Cross-layer equalisation: a tensor has one scale, so its weak channels are made stronger."""

from collections.abc import Mapping
from dataclasses import replace
from math import gcd

import numpy as np

from radarc import ops
from radarc.ir.graph import Array, Graph, Node, Tensor
from radarc.ops.limits import RELU, UNLIMITED
from radarc.threads import side_by_side

# What a channel gains in precision, the weights that read it lose, so they meet part of the way.
_STRENGTH = 0.6
_MAX_GAIN = 8.0
_HEADROOM = 1.2  # An unusual input may drive a weak channel harder than any sample did.


def _is_free(node: Node) -> bool:
    return isinstance(node.op, ops.Linear) and node.op.weight_scales is None


def _passes_gains(node: Node) -> bool:
    """Whether a channel that is scaled in all its inputs is scaled alike in its output."""
    match op := node.op:
        case ops.Add() | ops.Clip():
            same = all(tensor.shape[-1] == node.output.shape[-1] for tensor in node.inputs)
            return same and op.limits in (RELU, UNLIMITED)
        case ops.Reduce():
            return 3 not in op.axes
        case ops.Select():
            return op.fill == 0 and np.array_equal(op.indices[2], range(node.input.shape[3]))
    return isinstance(op, ops.LeakyRelu | ops.Pool | ops.Bilinear | ops.Reshape)


def _groups(graph: Graph) -> list[list[Tensor]]:
    """Tensors that share their gains, where only layers with weights make and read them."""
    groups = {tensor: [tensor] for tensor in (*graph.inputs, *graph.producers)}
    for node in filter(_passes_gains, graph.nodes):
        joined = list(dict.fromkeys(t for own in (*node.inputs, node.output) for t in groups[own]))
        groups.update(dict.fromkeys(joined, joined))

    def is_inner(tensor: Tensor) -> bool:
        if tensor in graph.inputs or tensor in graph.outputs:
            return False
        maker = graph.producers[tensor]
        if isinstance(maker.op, ops.Linear) and maker.op.limits not in (RELU, UNLIMITED):
            return False
        return all(_is_free(n) or _passes_gains(n) for n in (maker, *graph.consumers[tensor]))

    return [own for tensor, own in groups.items() if tensor == own[0] and all(map(is_inner, own))]


def _channel_ends(values: Array, channels: int) -> Array:
    """How far each goes below zero, and above."""
    # Long rows first: NumPy reduces a few channels slowly.
    rows = values.reshape(-1, values.shape[-1] * values.shape[-2])
    return np.stack([-rows.min(axis=0), rows.max(axis=0)]).reshape(2, -1, channels).max(axis=1)


def equalize(graph: Graph, samples: Mapping[str, Array]) -> Graph:
    """The same function in float. Only tensors between layers with weights change."""
    groups = _groups(graph)
    channels = {t: gcd(*(other.shape[-1] for other in own)) for own in groups for t in own}
    ends = {
        t: np.zeros((2, n)) for t, n in channels.items() if not graph.producers[t].op.keeps_scale
    }

    def observed(batch: Mapping[str, Array]) -> list[Array]:
        values = graph.run(batch)
        return [_channel_ends(values[tensor.name], channels[tensor]) for tensor in ends]

    for found in side_by_side(observed, graph.batches(samples) if ends else ()):
        for seen, new in zip(ends.values(), found, strict=True):
            np.maximum(seen, new, out=seen)
    gains = {}
    for own in groups:
        shares = [ends[t] / ends[t].max(1, keepdims=True).clip(1e-30) for t in own if t in ends]
        used = (_HEADROOM * np.max(shares, axis=(0, 1))).clip(1e-9, 1)
        gain = np.minimum(used**-_STRENGTH, _MAX_GAIN).astype(np.float32)
        gains.update({tensor: np.resize(gain, tensor.shape[-1]) for tensor in own})
    return graph.with_nodes(_with_gains(node, gains) for node in graph.nodes)


def _with_gains(node: Node, gains: Mapping[Tensor, Array]) -> Node:
    if not isinstance(op := node.op, ops.Linear):
        return node
    if (gain := gains.get(node.output)) is not None:
        op = replace(op, weights=op.weights * gain[:, None, None, None], bias=op.bias * gain)
    if (gain := gains.get(node.input)) is not None:
        by_group = gain.reshape(-1, 1, 1, op.weights.shape[3])
        op = replace(op, weights=op.weights / by_group.repeat(len(op.weights) // len(by_group), 0))
    return replace(node, op=op)
