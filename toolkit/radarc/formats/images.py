"""Layers that slide over views of (images, height, width, channels), in forms that TFLite has."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from math import prod

import numpy as np

from radarc.formats.arithmetic import arithmetic
from radarc.formats.builder import Builder, View, check_size
from radarc.formats.refusal import require
from radarc.ir.graph import Array, Op
from radarc.ops import Add, AveragePool, Bilinear, Conv, Linear, MaxPool, Mean, Multiply, Pool
from radarc.ops.layout import FILL
from radarc.ops.resize import neighbours
from radarc.ops.window import Pair, span

_NHWC = [[1], [2], [3]]
_MAX_TAPS, _MAX_PHASES = 1 << 29, 4096
_MAX_DRIFT = 0.02  # pixels; beyond this a composed resize is the more accurate


def window_geometry(same: bool, extent: int, kernel: int, stride: int) -> Pair:
    """TFLite's output length and leading padding along one axis, for SAME or VALID.

    A transposed convolution has the padding of the convolution that would undo it.
    """
    length = -(-extent // stride) if same else (extent - kernel) // stride + 1
    return length, max((length - 1) * stride + kernel - extent, 0) // 2


def named_padding(op: Conv | Pool, extents: Sequence[int]) -> bool | None:
    """True for SAME, False for VALID, and None if the op's padding is neither."""
    spans = (
        tuple(map(span, op.kernel, op.dilation, strict=True)) if isinstance(op, Conv) else op.kernel
    )
    for same in (False, True):
        named = map(window_geometry, (same, same), extents, spans, op.stride, strict=True)
        if list(named) == list(zip(op.size, op.padding, strict=True)):
            return same
    return None


def shifted(extent: int, before: int, length: int) -> Array:
    """Indices for `length` places that start `before` the axis does."""
    check_size([length])
    places = np.arange(length) - before
    return np.where((places >= 0) & (places < extent), places, FILL)


def on_image(b: Builder, view: View, op: Op) -> View:
    """For an op that treats channels apart, so that several images can be channels of one."""
    count, rows, columns, depth = view.shape
    image = b.reshape(b.transpose(view, (1, 2, 0, 3)), (1, rows, columns, count * depth))
    result = b.apply(op, [image], _NHWC, op.output_shape(image.shape))
    return b.transpose(b.reshape(result, (*result.shape[1:3], count, depth)), (2, 0, 1, 3))


def convolution(b: Builder, view: View, op: Linear) -> View:
    count, rows, columns, depth = view.shape
    groups, rest = divmod(depth, op.weights.shape[3])
    agree = (
        groups and not rest and len(op.weights) % groups == 0 and len(op.bias) == len(op.weights)
    )
    require(agree and (groups == 1 or isinstance(op, Conv)), "its weights do not suit its input")
    require(min(*op.stride, *op.dilation) > 0, "its stride or dilation is not positive")
    spans = [*map(span, op.kernel, op.dilation, strict=True)]
    if isinstance(op, Conv):
        _check_padded(op, spans, depth)
    else:
        _check_transposed(op, (rows, columns))
    if count == 1:
        return b.apply(op, [view], _NHWC, op.output_shape(view.shape))
    # Frames that share a layer become one tall image, with their padding between them.
    require(isinstance(op, Conv), "it takes several images of one sample at once")
    spaced = op.size[0] - 1 - (-spans[0] // op.stride[0])
    padded = b.select(view, {1: shifted(rows, op.padding[0], spaced * op.stride[0])})
    tall = replace(op, padding=(0, op.padding[1]), size=(count * spaced, op.size[1]))
    result = convolution(b, b.reshape(padded, (1, count * padded.shape[1], columns, depth)), tall)
    frames = b.reshape(result, (count, spaced, *result.shape[2:]))
    return b.select(frames, {1: np.arange(op.size[0])})


def _check_padded(op: Conv | Pool, spans: Iterable[int], depth: int) -> None:
    """The reference pads its input and lays its windows out, however large the file says."""
    padded = [(n - 1) * s + k for n, s, k in zip(op.size, op.stride, spans, strict=True)]
    check_size([*padded, -(-depth // 4)])
    taps = prod(op.size) * prod(op.kernel) * depth
    require(taps <= _MAX_TAPS, f"its windows hold {taps:,} values; the limit is {_MAX_TAPS:,}")


def _check_transposed(op: Linear, extents: Pair) -> None:
    """Each phase of the stride is a product of its own, and the writer may add taps of zero."""
    reached = [n * s for n, s in zip(extents, op.stride, strict=True)]
    check_size([*reached, len(op.weights)])
    require(prod(op.stride) <= _MAX_PHASES, f"its strides multiply to over {_MAX_PHASES}")
    beyond = (n - r - k for n, r, k in zip(op.size, reached, op.kernel, strict=True))
    require(max(beyond) <= _MAX_PHASES, "its output reaches far beyond its input")


def _taps(op: Pool, dilation: Pair, axis: int) -> Array:
    """(outputs, kernel): the place that each tap reads."""
    check_size([op.size[axis], op.kernel[axis]])
    require(min(op.stride[axis], dilation[axis]) > 0, "its stride or dilation is not positive")
    starts = np.arange(op.size[axis]) * op.stride[axis] - op.padding[axis]
    return starts[:, None] + np.arange(op.kernel[axis]) * dilation[axis]


def _inside(view: View, op: Pool, dilation: Pair, axis: int) -> Array:
    taps = _taps(op, dilation, axis)
    _check_padded(op, map(span, op.kernel, dilation, strict=True), view.shape[3])
    inside = (taps >= 0) & (taps < view.shape[1 + axis])
    require(inside.any(axis=1).all(), "one of its windows lies wholly in the padding")
    return inside


def max_pool(b: Builder, view: View, op: MaxPool, dilation: Pair = (1, 1)) -> View:
    inside = [_inside(view, op, dilation, axis) for axis in (0, 1)]
    if dilation == (1, 1):
        return on_image(b, view, op)
    # The taps are laid side by side. One in the padding repeats one that is not.
    indices = {}
    for axis, real in enumerate(inside):
        taps = _taps(op, dilation, axis)
        first = np.take_along_axis(taps, real.argmax(axis=1, keepdims=True), 1)
        indices[1 + axis] = np.where(real, taps, first).ravel()
    return on_image(b, b.select(view, indices), replace(op, stride=op.kernel, padding=(0, 0)))


def average_pool(
    b: Builder, view: View, op: AveragePool, dilation: Pair = (1, 1), counted: Pair | None = None
) -> View:
    """With `counted`, padding counts: all that is before the image, and this much after it."""
    real = [_inside(view, op, dilation, axis).sum(axis=1) for axis in (0, 1)]
    counts = real
    if counted:
        ends = np.add(view.shape[1:3], counted)
        counts = [(_taps(op, dilation, axis) < ends[axis]).sum(axis=1) for axis in (0, 1)]
    if dilation == (1, 1) and all(map(np.array_equal, real, counts, strict=True)):
        if not b.result and op.size == (1, 1) and [n[0] for n in real] == list(view.shape[1:3]):
            return b.reduce(Mean, view, (1, 2), keep=True)
        if named_padding(op, view.shape[1:3]) is not None:
            return on_image(b, view, op)
    divisors, depth = np.outer(*counts)[:, :, None], view.shape[3]
    weights = np.full((depth, *op.kernel, 1), 1 / divisors.max(), np.float32)
    bias = np.zeros(depth, np.float32)
    sums = Conv(weights, bias, op.stride, op.padding, op.size, dilation=dilation)
    return arithmetic(b, Multiply, convolution(b, view, sums), divisors.max() / divisors)


def interpolate(b: Builder, view: View, positions: dict[int, Array]) -> View:
    """Linear resizing of any axes. `positions` says where in the input each output lies."""
    if view.rank == 4 and set(positions) <= {1, 2}:
        extents = view.shape[1:3]
        wanted = [positions.get(1 + axis, np.arange(n)) for axis, n in enumerate(extents)]
        size = len(wanted[0]), len(wanted[1])
        for corners, centres in ((False, False), (False, True), (True, False)):
            op = Bilinear(size, corners, centres)
            exact = _distance(op.positions, wanted, extents) < 1e-4
            if exact and _distance(op.integer_positions, wanted, extents) < _MAX_DRIFT:
                return on_image(b, view, op)
    for axis, along in positions.items():
        before, after, share = neighbours(along, view.shape[axis])
        share = share.reshape(-1, *[1] * (view.rank - 1 - axis))
        first = arithmetic(b, Multiply, b.select(view, {axis: before}), 1 - share)
        second = arithmetic(b, Multiply, b.select(view, {axis: after}), share)
        view = b.binary(Add(), first, second)
    return view


def _distance(
    place: Callable[[int, int], Array], wanted: Sequence[Array], extents: Sequence[int]
) -> float:
    return max(
        float(np.abs(np.clip(place(n, len(along)), 0, n - 1) - np.clip(along, 0, n - 1)).max())
        for along, n in zip(wanted, extents, strict=True)
    )
