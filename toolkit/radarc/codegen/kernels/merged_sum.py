"""An int8 ADD or SUB as one multiply-add and one shift, where that gives every code the same."""

from itertools import product

import numpy as np

from radarc.codegen.kernels.kernel import Access, Input, Kernel, same_row
from radarc.ir.graph import Node
from radarc.ops import Add
from radarc.target import Isa

_LOWEST, _HIGHEST = -128, 127
_NUDGES = sorted(product(range(-2, 3), repeat=2), key=np.linalg.norm)


def kernel(node: Node, isa: Isa) -> Kernel | None:
    shape = node.output.shape
    if not isinstance(node.op, Add) or any(t.shape != shape or t.q.bits > 8 for t in node.inputs):
        return None
    if not (fields := _exact_form(node, node.op)):
        return None
    count = shape[2] * shape[3]
    spill = -count % isa.lanes
    fields = {"first": Input(0), "second": Input(1), **fields, "count": count}
    return Kernel(
        "merged_sum", shape[1], 2 * [Access(shape[1], same_row, slack=spill)], fields, spill=spill
    )


def _exact_form(node: Node, op: Add) -> dict[str, object] | None:
    """Tries the gains nearest the true ones, and for each finds the offsets that suit all pairs."""
    first, second, result = (t.q for t in (*node.inputs, node.output))
    a, b = np.ogrid[_LOWEST : _HIGHEST + 1, _LOWEST : _HIGHEST + 1]
    steps = op.combine(node, first.steps(a), second.steps(b)).astype(np.int64)
    wanted = np.clip(steps + result.zero_point, _LOWEST, _HIGHEST)
    gains = np.array([first.scale, op.function(0, second.scale)]) / result.scale
    # No partial sum may overflow, and the offset is about the result for two codes of zero.
    reach = 128 * np.abs(gains).sum() + abs(steps[128, 128] + result.zero_point) + 4
    shift = 31 - int(np.ceil(np.log2(reach)))
    if shift < 8:
        return None
    for nudge in _NUDGES:
        first_gain, second_gain = (np.rint(gains * 2**shift).astype(np.int64) + nudge).tolist()
        least = (wanted << shift) - (a * first_gain + b * second_gain)
        offset = int(least.max(where=wanted > _LOWEST, initial=-(2**40)))
        fits = 128 * (abs(first_gain) + abs(second_gain)) + abs(offset) < 2**31
        if fits and offset < least.min(where=wanted < _HIGHEST, initial=2**40) + 2**shift:
            return {
                "first_gain": first_gain,
                "second_gain": second_gain,
                "offset": offset,
                "shift": shift,
            }
    return None
