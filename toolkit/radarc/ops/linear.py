"""Operations with weights. A dense layer is a 1x1 convolution of a single pixel."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from radarc.fixedpoint import INT32_MAX, rescale, split_multiplier
from radarc.ir.graph import Array, Node, Op, Shape

Pair = tuple[int, int]
FULL_RANGE = (-128, 127)


def _crop(images: Array, start: Pair, size: Pair) -> Array:
    """A rectangle of NHWC images that may reach outside them, where they are zero."""
    before = [max(-s, 0) for s in start]
    after = [
        max(s + n - have, 0) for s, n, have in zip(start, size, images.shape[1:3], strict=True)
    ]
    if any(before + after):
        images = np.pad(images, ((0, 0), *zip(before, after, strict=True), (0, 0)))
    top, left = (max(s, 0) for s in start)
    return images[:, top : top + size[0], left : left + size[1]]


@dataclass(frozen=True, eq=False)
class Linear(Op):
    weights: Array  # (output channels, height, width, input channels): float32 or int8
    bias: Array  # float32 or int32
    stride: Pair = (1, 1)
    padding: Pair = (0, 0)  # at the top and left; `size` settles the other sides
    size: Pair = (1, 1)  # the output's height and width
    weight_scales: Array | None = None  # one for each output channel
    clamp: Pair = FULL_RANGE  # a fused ReLU, in output codes

    @abstractmethod
    def _sums(self, images: Array, weights: Array) -> Array: ...

    def output_shape(self, *shapes: Shape) -> Shape:
        return (1, *self.size, len(self.weights))

    def run_float(self, *inputs: Array) -> Array:
        return self._sums(inputs[0], self.weights) + self.bias

    def integer_sums(self, node: Node, codes: Array) -> Array:
        weights = self._exact_weights
        centred = codes.astype(weights.dtype) - node.input.q.zero_point
        return self._sums(centred, weights).astype(np.int64) + self.bias

    def run_int8(self, node: Node, *inputs: Array) -> Array:
        sums = self.integer_sums(node, inputs[0])
        codes = rescale(sums, self.multipliers(node)) + node.output.q.zero_point
        return np.clip(codes, *self.clamp).astype(np.int8)

    def multipliers(self, node: Node) -> Array:
        assert self.weight_scales is not None
        return node.input.q.scale * self.weight_scales.astype(np.float64) / node.output.q.scale

    def can_overflow(self, node: Node) -> bool:
        """Whether some input takes a sum, or its left shift, out of 32 bits."""
        reach = max(127 - node.input.q.zero_point, node.input.q.zero_point + 128)
        bound = self._weight_mass * reach + np.abs(self.bias.astype(np.int64))
        _, exponent = split_multiplier(self.multipliers(node))
        return bool(np.any(bound * 2.0 ** np.maximum(exponent, 0) > INT32_MAX))

    @property
    def parameter_bytes(self) -> int:
        return self.weights.nbytes + self.bias.nbytes

    @cached_property
    def _weight_mass(self) -> Array:
        return np.abs(self.weights.astype(np.int16)).sum(axis=(1, 2, 3), dtype=np.int64)

    @cached_property
    def _exact_weights(self) -> Array:
        """BLAS is the fast way to an integer product, and exact while sums fit the mantissa."""
        fits_single = 255 * self._weight_mass.max() < 2**24
        return self.weights.astype(np.float32 if fits_single else np.float64)


class Conv(Linear):
    """output[y] sums weights[k] * input[y * stride + k - padding]."""

    def _sums(self, images: Array, weights: Array) -> Array:
        kernel = weights.shape[1:3]
        (down, across), (rows, columns) = self.stride, self.size
        extent = ((rows - 1) * down + kernel[0], (columns - 1) * across + kernel[1])
        padded = _crop(images, (-self.padding[0], -self.padding[1]), extent)
        patches = sliding_window_view(padded, kernel, axis=(1, 2))[:, ::down, ::across]
        flat = patches.transpose(0, 1, 2, 4, 5, 3).reshape(-1, weights[0].size)
        return (flat @ weights.reshape(len(weights), -1).T).reshape(-1, rows, columns, len(weights))

    def macs(self, node: Node) -> int:
        return self.weights.size * self.size[0] * self.size[1]


class TransposedConv(Linear):
    """input[y] adds weights[k] * input[y] to output[y * stride + k - padding]."""

    def _sums(self, images: Array, weights: Array) -> Array:
        count, rows, columns, depth = images.shape
        channels, kernel_rows, kernel_columns, _ = weights.shape
        down, across = self.stride
        shape = (count, rows * down + kernel_rows, columns * across + kernel_columns, channels)
        full, pixels = np.zeros(shape, weights.dtype), images.reshape(-1, depth)
        for y, x in np.ndindex(kernel_rows, kernel_columns):
            spread = (pixels @ weights[:, y, x].T).reshape(count, rows, columns, channels)
            full[:, y : y + rows * down : down, x : x + columns * across : across] += spread
        return _crop(full, self.padding, self.size)

    def macs(self, node: Node) -> int:
        return self.weights.size * node.input.shape[1] * node.input.shape[2]


@dataclass(frozen=True, eq=False)
class ChannelAffine(Op):
    """Batch normalisation at inference. It exists in float graphs only, until it is folded."""

    gain: Array
    offset: Array

    def output_shape(self, *shapes: Shape) -> Shape:
        return shapes[0]

    def run_float(self, *inputs: Array) -> Array:
        return inputs[0] * self.gain + self.offset
