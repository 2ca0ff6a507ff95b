"""Arithmetic, softmax, and the activations that no table can hold."""

from typing import Any

import numpy as np

from radarc.codegen.kernels import merged_sum
from radarc.codegen.kernels.kernel import Access, Input, Kernel, factor, first_row, same_row
from radarc.codegen.kernels.movement import regroup
from radarc.fixedpoint import split_multiplier
from radarc.ir.graph import Node
from radarc.ops import Add, Binary, Softmax, Squash, Tanh
from radarc.ops.activations import SIGMOID_KNOTS
from radarc.ops.limits import limit_codes
from radarc.ops.softmax import int16_tables
from radarc.ops.unary import Rescaling
from radarc.target import Isa


def _factor(real: float) -> dict[str, int]:
    return factor(*split_multiplier(real))


def binary(node: Node, isa: Isa) -> Kernel:
    if merged := merged_sum.kernel(node, isa):
        return merged
    op, (_, height, pixels, channels) = node.op, node.output.shape
    assert isinstance(op, Binary)
    # Where no operand repeats within a row, the row is one long pixel.
    plain = all(t.shape[2:] in ((pixels, channels), (1, 1)) for t in node.inputs)
    pixels, channels = (1, pixels * channels) if plain else (pixels, channels)
    operands = [
        {
            "input": Input(index),
            "step": tensor.shape[3] if tensor.shape[2] > 1 else 0,
            "repeats": (tensor.shape[2:] == (1, 1)) if plain else tensor.shape[3] == 1,
            "zero": tensor.q.zero_point,
        }
        for index, tensor in enumerate(node.inputs)
    ]
    scales = [_factor(real) for real in op.factors(node)]
    if isinstance(op, Add):
        for scale in scales[:2]:
            scale["gain"] = 1 << op.headroom(node)
    fields: dict[str, Any] = {"kind": f"BINARY_{op.kind.upper()}", "operands": operands}
    fields |= {"scales": scales} if scales else {}
    fields |= {"pixels": pixels, "channels": channels, "zero": node.output.q.zero_point}
    spill = -channels % isa.lanes
    accesses = [
        Access(t.shape[1], same_row if t.shape[1] > 1 else first_row, slack=spill)
        for t in node.inputs
    ]
    return Kernel("binary", height, accesses, fields, spill=spill)


def unary(node: Node, isa: Isa, height: int) -> Kernel:
    op, source, result = node.op, node.input.q, node.output.q
    if source.bits == result.bits == 8:
        return regroup(height, height)  # The step's table does the work.
    count = node.input.size // height
    fields: dict[str, Any] = {"input": Input(), "count": count}
    if isinstance(op, Squash):
        multiplier, shift = op.input_factor(node)
        fields |= {"multiplier": multiplier, "shift": shift, "is_tanh": isinstance(op, Tanh)}
        knots = {"knots": SIGMOID_KNOTS.astype(np.uint16)}
        return Kernel("squash", height, [Access(height, same_row)], fields, knots)
    assert isinstance(op, Rescaling)
    below, above = map(_factor, op.factors(node))
    low, high = limit_codes(op.limits, result)
    fields |= {"input_zero": source.zero_point, "below": below, "above": above}
    fields |= {"bends": below != above, "zero": result.zero_point, "low": low, "high": high}
    spill = -count % isa.lanes
    return Kernel("rescaling", height, [Access(height, same_row, slack=spill)], fields, spill=spill)


def softmax(node: Node) -> Kernel:
    op, (_, height, pixels, channels) = node.op, node.input.shape
    assert isinstance(op, Softmax)
    fields: dict[str, Any] = {"input": Input(), "pixels": pixels, "channels": channels}
    accesses = [Access(height, same_row)]
    if node.input.q.bits == 8:
        powers = {"powers": op.exponentials(node).astype(np.int32)}
        return Kernel("softmax", height, accesses, fields, powers)
    exponential, reciprocal = (table.astype(np.int16) for table in int16_tables())
    fields["scale"] = _factor(op.factor(node))
    tables = {"exponential": exponential, "reciprocal": reciprocal}
    return Kernel("wide_softmax", height, accesses, fields, tables)
