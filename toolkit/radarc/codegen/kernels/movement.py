"""Operations that only move values, as copies of evenly spaced pieces."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from math import prod
from typing import Any

import numpy as np

from radarc.codegen.kernels.kernel import Access, Input, Kernel, first_row, same_row, stored
from radarc.ir.graph import Array, Node
from radarc.ops import Concat, Select, Transpose
from radarc.ops.layout import FILL
from radarc.target import Isa

_MAX_PERIOD = 8


@dataclass(frozen=True)
class _Progression:
    to: int
    source: int  # or FILL
    count: int
    to_step: int
    source_step: int

    @property
    def is_contiguous(self) -> bool:
        return self.to_step == 1 and (self.source == FILL or self.source_step == 1)


def regroup(old_height: int, height: int) -> Kernel:
    """The same values in rows of another length."""

    def rows(y: int) -> range:
        return range(y * old_height // height, -(-(y + 1) * old_height // height))

    return Kernel(
        "regroup", height, [Access(old_height, rows)], {"input": Input()}, specialised=False
    )


def _progressions(
    indices: list[int], period: int, only_steps_of_one: bool = False
) -> Iterator[_Progression]:
    """Covers every `period`-th place in turn, with as few progressions as one pass finds."""
    for phase in range(min(period, len(indices))):
        own, at = indices[phase::period], 0
        while at < len(own):
            step = own[at + 1] - own[at] if at + 1 < len(own) and not only_steps_of_one else 1
            step, end = step * (own[at] != FILL), at + 1
            while (
                end < len(own)
                and own[end] == own[end - 1] + step
                and (own[end] == FILL) == (own[at] == FILL)
            ):
                end += 1
            yield _Progression(phase + at * period, own[at], end - at, period, step)
            at = end


def _piece(
    node: Node, index: int | None, top: int = 0, count: int = 1, **values: int
) -> dict[str, Any]:
    """The C's `piece`, which counts in bytes. Without an input it is padding."""
    size = node.output.q.dtype.itemsize
    fields = {
        name: values.get(name, 0) * size for name in ("to", "start", "bytes", "to_step", "step")
    }
    return {
        "input": "NULL" if index is None else Input(index),
        "top": top,
        "count": count,
        **fields,
    }


def _row_pieces(node: Node, columns: Array, channels: Array) -> Iterator[dict[str, Any]]:
    old, new = node.input.shape[3], len(channels)
    options = (
        list(_progressions(columns.tolist(), period)) for period in range(1, _MAX_PERIOD + 1)
    )
    spans = list(_progressions(channels.tolist(), 1, only_steps_of_one=True))
    for pixels in min(options, key=len):
        whole = [_Progression(0, FILL, new, 1, 1)] if pixels.source == FILL else spans
        for part in whole:
            index = None if FILL in (pixels.source, part.source) else 0
            to, start = (
                pixels.to * new + part.to,
                0 if index is None else pixels.source * old + part.source,
            )
            if pixels.is_contiguous and part.count == new and (index is None or new == old):
                yield _piece(node, index, to=to, start=start, bytes=pixels.count * new)
            else:
                steps = {"to_step": pixels.to_step * new, "step": pixels.source_step * old}
                yield _piece(
                    node, index, 0, pixels.count, to=to, start=start, bytes=part.count, **steps
                )


def select(node: Node, isa: Isa) -> Kernel:
    op, height, q = node.op, node.input.shape[1], node.output.q
    assert isinstance(op, Select)
    rows, columns, channels = op.indices
    pieces = list(_row_pieces(node, columns, channels))
    table = {} if np.array_equal(rows, np.arange(len(rows))) else {"rows": rows.astype(np.int32)}
    access = Access(height, lambda y: range(max(int(rows[y]), 0), int(rows[y]) + 1))
    fields = {"piece_count": len(pieces), "fill": stored(int(q.encode(op.fill)), q, isa)}
    return Kernel(
        "gather", len(rows), [access], fields, table, {"piece": pieces}, specialised=False
    )


def concat(node: Node) -> Kernel:
    op, (_, height, width, depth) = node.op, node.output.shape
    assert isinstance(op, Concat)
    starts = accumulate((tensor.shape[op.axis] for tensor in node.inputs), initial=0)
    pieces, accesses = [], []
    for index, (tensor, start) in enumerate(zip(node.inputs, starts, strict=False)):
        _, rows, columns, channels = tensor.shape
        top = start if op.axis == 1 else 0
        if op.axis == 3:
            steps = {"to_step": depth, "step": channels}
            pieces.append(_piece(node, index, 0, width, to=start, bytes=channels, **steps))
        else:
            to = start * depth if op.axis == 2 else 0
            pieces.append(_piece(node, index, top, to=to, bytes=columns * channels))
        accesses.append(Access(rows, partial(lambda top, y: same_row(y - top), top)))
    fields = {"piece_count": len(pieces)}
    return Kernel("gather", height, accesses, fields, {}, {"piece": pieces}, specialised=False)


def transpose(node: Node) -> Kernel:
    op, shape = node.op, node.input.shape
    assert isinstance(op, Transpose)
    lengths = [shape[axis] for axis in op.axes[1:]]
    steps = [prod(shape[axis + 1 :]) for axis in op.axes[1:]]
    keeps_rows = op.axes[1] == 1
    access = Access(shape[1], same_row) if keeps_rows else Access(1, first_row)
    spare = 4 - len(lengths)
    fields = {
        "input": Input(),
        "row_step": 0 if keeps_rows else steps[0],
        "lengths": [1] * spare + lengths[1:],
        "steps": [0] * spare + steps[1:],
    }
    return Kernel("transpose", lengths[0], [access], fields)
