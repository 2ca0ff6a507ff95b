"""Depthwise convolutions, packed in blocks of channels."""

import numpy as np

from radarc.codegen.kernels.convolution import blocked, channel_scales, in_pairs, with_zero_point
from radarc.codegen.kernels.kernel import Access, Input, Kernel
from radarc.ir.graph import Node
from radarc.ops import Conv
from radarc.ops.window import span
from radarc.target import Isa

_MAX_WIDE_TAPS = 511  # whose products with int16 fit 32 bits
_MAX_UNROLLED_TAPS = 64
MAX_PACKED_TAPS = 49  # The C unpacks a block of them on the stack.


def suits(node: Node) -> bool:
    op = node.op
    if (
        not isinstance(op, Conv)
        or not len(op.weights) == op.groups(node) == node.input.shape[3] > 1
    ):
        return False
    return node.input.q.bits == 8 or op.weights[0].size <= _MAX_WIDE_TAPS


def kernel(node: Node, isa: Isa) -> Kernel:
    op = node.op
    assert isinstance(op, Conv)
    channels, (rows, columns) = len(op.weights), op.kernel
    # Neighbouring pixels fill up a block, where their inputs are neighbours too.
    counts = [n for n in range(1, isa.block + 1) if op.size[1] % n == 0 and op.stride[1] == 1]
    count = min(counts or [1], key=lambda n: -(-n * channels // isa.block) / n)
    weights = np.tile(op.weights.reshape(channels, -1), (count, 1))
    scales = with_zero_point(node, np.tile(channel_scales(node), (count, 1)), weights, isa)
    has_gains = node.input.q.bits == 8 and bool(np.any(scales[:, 2] >= 0))
    if has_gains:
        exponents = scales[:, 2]
        gains = 1 << np.maximum(exponents, 0)
        scales = np.column_stack([scales[:, :2], np.minimum(exponents, 0), gains])

    def rows_read(y: int) -> range:
        first = y * op.stride[0] - op.padding[0]
        return range(first, first + span(rows, op.dilation[0]))

    extent = (op.size[1] - 1) * op.stride[1] + span(columns, op.dilation[1])
    reach = range(-op.padding[1] * channels, (extent - op.padding[1]) * channels)
    spill = -len(weights) % isa.block
    fields = {
        "input": Input(),
        "top": -op.padding[0],
        "left": reach.start,
        "rows": rows,
        "columns": columns,
        "row_step": op.stride[0],
        "row_gap": op.dilation[0],
        "column_gap": op.dilation[1] * channels,
        "input_step": op.stride[1] * len(weights),
        "pixels": op.size[1] // count,
        "channels": len(weights),
        "zero": node.output.q.zero_point,
        "has_gains": has_gains,
    }
    packed_scales = blocked(scales, isa.block)
    is_plain = node.input.q.bits == 8 and not has_gains and weights.min() > -128
    if (isa.paired or isa.interleaves) and is_plain and rows * columns <= _MAX_UNROLLED_TAPS:
        fields["in_twos"] = True
        if isa.interleaves:
            fields["interleaved"] = True
            packed_scales = packed_scales.reshape(-1, 4, 4).swapaxes(1, 2).ravel()
    ordered = blocked(weights, isa.block)
    if op.weight_bits == 4 and rows * columns <= MAX_PACKED_TAPS:
        fields["packed"], ordered = True, in_pairs(ordered, isa.block)
    return Kernel(
        "depthwise",
        op.size[0],
        [Access(node.input.shape[1], rows_read, reach, spill)],
        fields,
        {"weights": ordered, "scales": packed_scales},
        spill=spill,
        pointers=rows,
    )
