"""Batch normalisation, and other arithmetic with constants, as weights."""

from dataclasses import replace

import numpy as np

from radarc.ir.graph import Graph
from radarc.ops import ChannelAffine, Conv, Linear
from radarc.ops.limits import UNLIMITED
from radarc.passes.rewriter import Rewriter


def fold_affine(graph: Graph) -> Graph:
    """Merges each into the layer with weights, or the other such op, that comes before it."""
    rewriter = Rewriter(graph)
    for node in rewriter:
        if not isinstance(node.op, ChannelAffine):
            continue
        before = rewriter.private_producer(node.input)
        if not before:
            continue
        op, channels = before.op, before.output.shape[-1]
        if isinstance(op, ChannelAffine) and op.gain.size == node.op.gain.size == 1:
            channels = 1
        if channels % node.op.gain.size:
            continue
        gain, offset = (np.resize(values, channels) for values in (node.op.gain, node.op.offset))
        if isinstance(op, ChannelAffine):
            rewriter.absorb(node, before, ChannelAffine(op.gain * gain, op.offset * gain + offset))
        elif isinstance(op, Linear) and op.limits == UNLIMITED:
            scales = None if op.weight_scales is None else op.weight_scales * np.abs(gain)
            weights, bias = op.weights * gain[:, None, None, None], op.bias * gain + offset
            op = replace(op, weights=weights, bias=bias, weight_scales=scales)
            rewriter.absorb(node, before, op)
    return rewriter.result()


def affine_as_convolution(graph: Graph) -> Graph:
    """What is left is a depthwise 1x1 convolution, whose one weight a channel is exact."""
    rewriter = Rewriter(graph)
    for node in rewriter:
        if isinstance(node.op, ChannelAffine):
            _, rows, columns, _ = node.input.shape
            op = Conv(node.op.gain.reshape(-1, 1, 1, 1), node.op.offset, size=(rows, columns))
            rewriter.put(op, node.inputs, node.output)
    return rewriter.result()
