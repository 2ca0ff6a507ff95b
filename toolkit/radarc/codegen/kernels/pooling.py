"""Pooling, reductions and bilinear resizing."""

from math import prod
from typing import Any

import numpy as np

from radarc.codegen.kernels.kernel import Access, Input, Kernel, factor
from radarc.ir.graph import Node
from radarc.ops import AveragePool, Bilinear, Pool, Reduce, Sum
from radarc.ops.resize import FRACTION_BITS, neighbours
from radarc.target import Isa


def pool(node: Node, isa: Isa) -> Kernel:
    op, (_, height, width, channels) = node.op, node.input.shape
    if isinstance(op, Pool):
        kernel, stride, padding, size = op.kernel, op.stride, op.padding, op.size
    else:
        assert isinstance(op, Reduce)
        across = prod(node.input.shape[axis] for axis in op.axes if axis > 1)
        if 3 in op.axes:
            width, channels = width * channels, 1
        kernel = stride = (height if 1 in op.axes else 1, across)
        padding, size = (0, 0), (height // kernel[0], width // across)
    kind = "SUM" if isinstance(op, Sum) else "AVERAGE" if isinstance(op, AveragePool) else "MAX"
    fields: dict[str, Any] = {
        "input": Input(),
        "kind": f"POOL_{kind}",
        "top": -padding[0],
        "left": -padding[1],
        "rows": kernel[0],
        "columns": kernel[1],
        "row_step": stride[0],
        "column_step": stride[1],
        "width": width,
        "pixels": size[1],
        "channels": channels,
    }
    if isinstance(op, Sum):
        fields["bias"] = -op.count(node) * node.input.q.zero_point
        fields |= {"scale": factor(*op.multiplier(node)), "zero": node.output.q.zero_point}

    def rows(y: int) -> range:
        return range(y * stride[0] - padding[0], y * stride[0] - padding[0] + kernel[0])

    spill = -channels % isa.block
    return Kernel("pool", size[0], [Access(height, rows, slack=spill)], fields, spill=spill)


def bilinear(node: Node, isa: Isa) -> Kernel:
    op, (_, height, width, channels) = node.op, node.input.shape
    assert isinstance(op, Bilinear)
    down, across = (
        np.column_stack(neighbours(op.integer_positions(extent, length), extent))
        * [1, 1, 1 << FRACTION_BITS]
        for extent, length in zip((height, width), op.size, strict=True)
    )
    spill = -channels % isa.block
    access = Access(height, lambda y: range(int(down[y, 0]), int(down[y, 1]) + 1), slack=spill)
    fields = {"input": Input(), "pixels": op.size[1], "channels": channels}
    tables = {"rows": down.astype(np.int32).ravel(), "columns": across.astype(np.int32).ravel()}
    return Kernel("bilinear", op.size[0], [access], fields, tables, spill=spill)
