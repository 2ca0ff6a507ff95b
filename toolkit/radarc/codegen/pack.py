"""Layers with weights as matrix products, packed for an instruction set's tile."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from radarc.fixedpoint import split_multiplier
from radarc.ir.graph import Array, Node
from radarc.ops import Conv, Linear
from radarc.target import Isa

_EPILOGUE_STEPS = 64  # what rescaling a channel costs, in multiply-adds


@dataclass(frozen=True)
class Product:
    """The C's `product`."""

    weights_at: int
    scales_at: int
    top: int
    left: int
    rows: int
    depth: int
    pixels: int
    taps: int  # how much of `depth` has real weights


@dataclass(frozen=True, eq=False)
class Packed:
    """The C's `convolution`, and its constants."""

    weights: Array
    scales: Array
    products: tuple[Product, ...]
    row_phases: int
    column_phases: int
    row_step: int
    input_step: int
    channels: int
    zero: int
    needs_portable: bool

    def rows_read(self, y: int) -> range:
        cycle, phase = divmod(y, self.row_phases)
        product = self.products[phase * self.column_phases]
        first = cycle * self.row_step + product.top
        return range(first, first + product.rows)

    @property
    def bytes_read(self) -> range:
        """The span of a row that meets real weights."""
        ends = (p.left + (p.pixels - 1) * self.input_step + p.taps for p in self.products)
        return range(min(p.left for p in self.products), max(ends))


@dataclass(frozen=True)
class _Matrix:
    weights: Array  # (channels, rows, bytes)
    channels: Array  # which of the op's output channels each one is
    top: int
    left: int
    pixels: int


def pack(node: Node, isa: Isa, input_rows: int, output_rows: int) -> Packed:
    """A dense layer reads and writes tensors of however many rows it is told."""
    op = node.op
    assert isinstance(op, Linear)
    depth = op.weights.shape[3]
    if is_dense(node):
        parts = np.split(np.arange(len(op.weights)), output_rows)
        matrices = [
            _Matrix(op.weights[p].reshape(len(p), input_rows, -1), p, 0, 0, 1) for p in parts
        ]
        phases, steps = (output_rows, 1), (0, 0)
    elif isinstance(op, Conv):
        group = _pixels_per_group(op, isa)
        matrices = [_grouped(op, group)]
        phases, steps = (1, 1), (op.stride[0], op.stride[1] * depth * group)
    else:
        phases = (min(op.stride[0], op.size[0]), min(op.stride[1], op.size[1]))
        matrices, steps = [_phase(op, y, x) for y, x in np.ndindex(phases)], (1, depth)

    mantissas, exponents = split_multiplier(op.multipliers(node))
    stored_zero = node.input.q.zero_point + 128 * isa.unsigned
    weights: list[Array] = []
    scales: list[Array] = []
    products = []
    for matrix in matrices:
        # The input's zero point is the same in every term, so it belongs in the bias.
        bias = op.bias[matrix.channels] - stored_zero * matrix.weights.sum(
            axis=(1, 2), dtype=np.int64
        )
        per_channel = np.stack([bias, mantissas[matrix.channels], exponents[matrix.channels]], 1)
        tiled = _tiled(matrix.weights, isa)
        at = sum(w.size for w in weights), sum(s.size for s in scales)
        _, rows, taps = matrix.weights.shape
        run = tiled.shape[2] * isa.tile_depth
        products.append(Product(*at, matrix.top, matrix.left, rows, run, matrix.pixels, taps))
        weights.append(tiled.ravel())
        scales.append(_blocked_scales(per_channel, isa))
    all_weights = np.concatenate(weights)
    return Packed(
        all_weights,
        np.concatenate(scales),
        tuple(products),
        *phases,
        *steps,
        channels=len(matrices[0].weights),
        zero=node.output.q.zero_point,
        needs_portable=bool(np.any(exponents[mantissas > 0] >= 0))
        or _pairs_overflow(all_weights, isa),
    )


def is_dense(node: Node) -> bool:
    op = node.op
    single = isinstance(op, Conv) and op.size == op.weights.shape[1:3] == (1, 1)
    return single and node.input.shape[1:3] == (1, 1)


def _round_up(count: int, unit: int) -> int:
    return -(-count // unit) * unit


def _pixels_per_group(op: Conv, isa: Isa) -> int:
    """Too few channels leave a tile part empty, so neighbouring pixels can serve as channels."""
    channels, rows, columns, depth = op.weights.shape

    def cost(group: int) -> float:
        run = _round_up((columns + (group - 1) * op.stride[1]) * depth, isa.tile_depth)
        return (
            _round_up(group * channels, isa.tile_channels) * (rows * run + _EPILOGUE_STEPS) / group
        )

    return min((g for g in range(1, isa.tile_channels + 1) if op.size[1] % g == 0), key=cost)


def _grouped(op: Conv, group: int) -> _Matrix:
    channels, rows, _, depth = op.weights.shape
    shifts = range(0, group * op.stride[1], op.stride[1])
    copies = [np.pad(op.weights, ((0, 0), (0, 0), (s, shifts[-1] - s), (0, 0))) for s in shifts]
    return _Matrix(
        np.concatenate(copies).reshape(group * channels, rows, -1),
        np.tile(np.arange(channels), group),
        -op.padding[0],
        -op.padding[1] * depth,
        op.size[1] // group,
    )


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


def _tiled(weights: Array, isa: Isa) -> Array:
    channels, rows, taps = weights.shape
    padding = ((0, -channels % isa.tile_channels), (0, 0), (0, -taps % isa.tile_depth))
    padded = np.pad(weights, padding)
    blocks = padded.reshape(
        len(padded) // isa.tile_channels, isa.tile_channels, rows, -1, isa.tile_depth
    )
    return blocks.transpose(0, 2, 3, 1, 4)


def _blocked_scales(per_channel: Array, isa: Isa) -> Array:
    padded = np.pad(per_channel, ((0, -len(per_channel) % isa.tile_channels), (0, 0)))
    # A zero multiplier gives zero whatever the exponent, and vector tiles need a negative one.
    padded[padded[:, 1] == 0, 1:] = 0, -1
    return padded.reshape(-1, isa.tile_channels, 3).transpose(0, 2, 1).ravel().astype(np.int32)


def _pairs_overflow(weights: Array, isa: Isa) -> bool:
    if not isa.pairs_products:
        return False
    return bool(np.any(np.all(weights.reshape(-1, 2, isa.tile_depth // 2) == -128, axis=1)))
