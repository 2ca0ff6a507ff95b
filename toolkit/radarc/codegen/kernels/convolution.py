"""Layers with weights as matrix products, packed for an instruction set's tile."""

from dataclasses import dataclass, replace

import numpy as np

from radarc.codegen.kernels.kernel import Access, Input, Kernel, stored
from radarc.codegen.kernels.layouts import pairs_overflow, tiled
from radarc.fixedpoint import split_multiplier, split_short_multiplier
from radarc.ir.graph import Array, Node
from radarc.ops import Conv, Linear
from radarc.ops.window import span
from radarc.target import Isa

_EPILOGUE_STEPS = 64  # what rescaling a channel costs, in multiply-adds
_COPY_STEPS, _JOINED_STEP = 32, 16  # what copying a run costs; the step that it pays for
_MAX_WORKSPACE, _WIDENED_PIXELS = 8192, 4
_LEAST_PLAIN_DEPTH = 24
_MAX_PACKED_DEPTH = 2**17 - 1  # A tile may sum int4 weights 16-fold.
_MAX_DENSE_ROWS = 64  # Each row of a dense layer's input takes a pointer on the stack.


@dataclass(frozen=True)
class _Matrix:
    weights: Array  # (channels, runs, values)
    channels: Array  # which of the op's output channels each one is
    top: int
    left: int
    pixels: int


@dataclass(frozen=True)
class _Geometry:
    """The C's `convolution` explains these."""

    row_phases: int = 1
    column_phases: int = 1
    row_step: int = 0
    input_step: int = 0
    row_gap: int = 1
    columns: int = 1
    column_gap: int = 0


def kernel(node: Node, isa: Isa, input_rows: int, output_rows: int) -> Kernel:
    """A dense layer reads and writes tensors of however many rows it is told."""
    op = node.op
    assert isinstance(op, Linear)
    if isinstance(op, Conv) and op.is_dense(node):
        input_rows = input_rows if input_rows <= _MAX_DENSE_ROWS else 1
        parts = np.split(np.arange(len(op.weights)), output_rows)
        matrices = [
            _Matrix(op.weights[p].reshape(len(p), input_rows, -1), p, 0, 0, 1) for p in parts
        ]
        geometry = _Geometry(row_phases=output_rows)
    else:
        input_rows, output_rows = node.input.shape[1], op.size[0]
        matrices, geometry = _sliding(node, op, isa) if isinstance(op, Conv) else _transposed(op)

    wide, access = node.input.q.bits > 8, _access(matrices, geometry, input_rows, isa)
    fields = {"input": Input(), **vars(geometry), "channels": len(matrices[0].weights)}
    pointers, workspace = max(matrix.weights.shape[1] for matrix in matrices), 0
    if not wide and _is_worth_joining(matrices, geometry, isa):
        ((channels, runs, depth),), first = (own.weights.shape for own in matrices), matrices[0]
        step = _round_up(runs * depth, isa.tile_depth)
        fields |= {"joined_runs": runs, "joined_depth": depth, "joined_left": first.left}
        fields |= {"joined_step": geometry.input_step, "input_step": step}
        matrices = [replace(first, weights=first.weights.reshape(channels, 1, -1), left=0)]
        workspace = first.pixels * step + isa.tile_depth
    products, weights, scales = _pack(node, matrices, isa)
    if isa.widens and not wide and op.weight_bits == 8 and len(matrices[0].weights) > 2:
        size = 2 * max(own["runs"] * own["depth"] for own in products)
        pixels = min(_WIDENED_PIXELS, matrices[0].pixels)
        # One pixel at a time is slower than two that are not widened.
        if (count := min(pixels, _MAX_WORKSPACE // size)) >= min(pixels, 2):
            fields["widened_pixels"], workspace = count, count * size
    if not wide and (plain := _one_channel(op, matrices, isa)) is not None:
        fields["plain_depth"], weights = plain.shape[1], np.append(weights, plain)
    if wide:
        fields["long_sums"] = op.has_long_sums
    else:
        large = np.any(channel_scales(node)[:, 2] >= 0)
        fields["zero"] = node.output.q.zero_point
        fields["needs_portable"] = bool(large) or pairs_overflow(weights, isa)
    if op.weight_bits == 4:
        fields["packed"] = True
        fields["needs_portable"] = bool(large) or op.weights[0].size > _MAX_PACKED_DEPTH
        weights = in_pairs(weights, isa.tile_channels * isa.tile_depth)
        products = [{**own, "weights": own["weights"] // 2} for own in products]
    return Kernel(
        "wide_convolution" if wide else "convolution",
        output_rows,
        [access],
        fields,
        {"weights": weights, "scales": scales},
        {"product": products},
        specialised=False,
        pointers=pointers,
        workspace=workspace,
    )


def _one_channel(op: Linear, matrices: list[_Matrix], isa: Isa) -> Array | None:
    """Its weights as (runs, values), where x86 does better with those."""
    channels, rows, columns, depth = op.weights.shape
    is_grouped = channels == len(matrices) == 1 and len(matrices[0].weights) == isa.lanes == 16
    suits = isinstance(op, Conv) and op.dilation[1] == 1 and op.weight_bits == 8
    if is_grouped and suits and _LEAST_PLAIN_DEPTH <= columns * depth < 2**15:
        return op.weights.reshape(rows, -1)
    return None


def _is_worth_joining(matrices: list[_Matrix], geometry: _Geometry, isa: Isa) -> bool:
    first = matrices[0]
    channels, runs, depth = first.weights.shape
    joined = _round_up(runs * depth, isa.tile_depth)
    simple = len(matrices) == geometry.columns == 1 and depth < isa.tile_depth == _JOINED_STEP
    fits = (
        first.pixels * joined <= _MAX_WORKSPACE
        and max(abs(first.left), geometry.input_step) < 2**15
    )
    return simple and fits and (runs * isa.tile_depth - joined) * channels > _COPY_STEPS * runs


def _access(matrices: list[_Matrix], geometry: _Geometry, height: int, isa: Isa) -> Access:
    def rows(y: int) -> range:
        cycle, phase = divmod(y, geometry.row_phases)
        matrix = matrices[phase * geometry.column_phases]
        first = cycle * geometry.row_step + matrix.top
        count = matrix.weights.shape[1] // geometry.columns
        return range(first, first + span(count, geometry.row_gap))

    last_run = (geometry.columns - 1) * geometry.column_gap
    ends = (m.left + (m.pixels - 1) * geometry.input_step + m.weights.shape[2] for m in matrices)
    reach = range(min(m.left for m in matrices), max(ends) + last_run)
    return Access(height, rows, reach, max(-m.weights.shape[2] % isa.tile_depth for m in matrices))


def _pack(
    node: Node, matrices: list[_Matrix], isa: Isa
) -> tuple[list[dict[str, int]], Array, Array]:
    per_channel = channel_scales(node)
    weights: list[Array] = []
    scales: list[Array] = []
    products, weights_at, scales_at = [], 0, 0
    for matrix in matrices:
        steps = tiled(matrix.weights, isa, node.input.q.bits > 8)
        weights.append(steps.ravel())
        own = with_zero_point(node, per_channel[matrix.channels], matrix.weights, isa)
        scales.append(blocked(own, isa.tile_channels))
        if isa.unsigned and node.input.q.bits == 8 and matrix.pixels > 2:
            scales[-1] = np.append(scales[-1], _magnitude_biases(own[:, 0], matrix.weights))
        products.append(
            {
                "weights": weights_at,
                "scales": scales_at,
                "top": matrix.top,
                "left": matrix.left,
                "runs": matrix.weights.shape[1],
                "depth": steps.shape[2] * isa.tile_depth,
                "pixels": matrix.pixels,
            }
        )
        weights_at, scales_at = weights_at + steps.size, scales_at + scales[-1].size
    return products, np.concatenate(weights), np.concatenate(scales)


def _magnitude_biases(biases: Array, weights: Array) -> Array:
    """For `magnitude_tile`, whose term for the stored input x is w * (x - 128), plus w if w < 0."""
    own = weights.reshape(len(weights), -1).astype(np.int64)
    return (biases + (128 * own - np.minimum(own, 0)).sum(axis=1)).astype(np.int32)


def channel_scales(node: Node) -> Array:
    """For each channel: bias, multiplier and exponent, and for int16 the bias's upper half."""
    op = node.op
    assert isinstance(op, Linear)
    split = split_short_multiplier if op.has_long_sums else split_multiplier
    mantissas, exponents = split(op.multipliers(node))
    # Tiles need a multiplier of full size and a negative exponent, and these too always give zero.
    vanishing = (0, -1) if op.has_long_sums else (2**30, -31)
    columns = [
        op.bias.astype(np.int64),
        *np.where(mantissas == 0, np.c_[list(vanishing)], (mantissas, exponents)),
    ]
    return np.stack([*columns, columns[0] >> 32] if node.input.q.bits > 8 else columns, axis=1)


def with_zero_point(node: Node, scales: Array, weights: Array, isa: Isa) -> Array:
    """The input's zero point is the same in every term, so it belongs in the bias."""
    zero = stored(node.input.q.zero_point, node.input.q, isa)
    sums = weights.reshape(len(weights), -1).sum(axis=1, dtype=np.int64)
    return np.column_stack([scales[:, 0] - zero * sums, scales[:, 1:]])


def blocked(per_channel: Array, block: int) -> Array:
    """(channels, values) as [block][value][channel in the block]. The last channel fills it up."""
    padded = np.pad(per_channel, ((0, -len(per_channel) % block), (0, 0)), "edge")
    ordered = padded.reshape(-1, block, per_channel.shape[1]).transpose(0, 2, 1).ravel()
    return ordered if ordered.dtype == np.int8 else ordered.astype(np.int32)


def in_pairs(weights: Array, step: int) -> Array:
    """int4 weights, with each step's first half in the low bits and its second in the high."""
    low, high = weights.reshape(-1, 2, step // 2).swapaxes(0, 1)
    return np.asarray((low & 15) | (high << 4)).ravel()


def _round_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit


def _sliding(node: Node, op: Conv, isa: Isa) -> tuple[list[_Matrix], _Geometry]:
    channels, rows, columns, depth = op.weights.shape
    groups, pixel, gap = op.groups(node), node.input.shape[3], op.dilation[1]
    geometry = _Geometry(1, groups, op.stride[0], op.stride[1] * pixel, op.dilation[0])
    top, left = -op.padding[0], -op.padding[1] * pixel
    joined = _round_up(span(columns, gap) * depth, isa.tile_depth)
    if groups > 1 or joined > columns * _round_up(depth, isa.tile_depth):
        # A kernel row is not one run of the input, so each tap is a run of its own.
        matrices = [
            _Matrix(op.weights[p].reshape(len(p), -1, depth), p, top, left + g * depth, op.size[1])
            for g, p in enumerate(np.split(np.arange(channels), groups))
        ]
        return matrices, replace(geometry, columns=columns, column_gap=gap * pixel)
    weights = np.zeros((channels, rows, span(columns, gap), depth), np.int8)
    weights[:, :, ::gap] = op.weights
    count = _pixels_per_group(replace(op, weights=weights), isa)
    shifts = range(0, count * op.stride[1], op.stride[1])
    copies = [np.pad(weights, ((0, 0), (0, 0), (s, shifts[-1] - s), (0, 0))) for s in shifts]
    stacked = np.concatenate(copies).reshape(count * channels, rows, -1)
    matrix = _Matrix(stacked, np.tile(np.arange(channels), count), top, left, op.size[1] // count)
    return [matrix], replace(geometry, input_step=geometry.input_step * count)


def _pixels_per_group(op: Conv, isa: Isa) -> int:
    """Too few channels leave a tile part empty, so neighbouring pixels can serve as channels."""
    channels, rows, columns, depth = op.weights.shape

    def cost(group: int) -> float:
        run = _round_up((columns + (group - 1) * op.stride[1]) * depth, isa.tile_depth)
        return (
            _round_up(group * channels, isa.tile_channels) * (rows * run + _EPILOGUE_STEPS) / group
        )

    return min((g for g in range(1, isa.tile_channels + 1) if op.size[1] % g == 0), key=cost)


def _transposed(op: Linear) -> tuple[list[_Matrix], _Geometry]:
    phases = min(op.stride[0], op.size[0]), min(op.stride[1], op.size[1])
    matrices = [_phase(op, y, x) for y, x in np.ndindex(phases)]
    return matrices, _Geometry(*phases, 1, op.weights.shape[3])


def _phase(op: Linear, y: int, x: int) -> _Matrix:
    """The taps of a transposed convolution that reach the outputs at (y, x) modulo the stride."""
    channels, _, _, depth = op.weights.shape
    weights, first = op.weights, []
    for axis, phase in enumerate((y, x)):
        last, tap = divmod(phase + op.padding[axis], op.stride[axis])
        taps = np.arange(tap, weights.shape[1 + axis], op.stride[axis])[::-1]
        # With a stride beyond the kernel some outputs are the bias alone.
        weights = weights.take(taps, 1 + axis) if len(taps) else 0 * weights.take([0], 1 + axis)
        first.append(last + 1 - weights.shape[1 + axis])
    pixels = len(range(x, op.size[1], op.stride[1]))
    matrix = _Matrix(weights, np.arange(channels), first[0], first[1] * depth, pixels)
    return replace(matrix, weights=weights.reshape(channels, weights.shape[1], -1))
