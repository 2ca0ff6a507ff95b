"""Operations with weights. A dense layer is a 1x1 convolution of a single pixel."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from radarc.fixedpoint import (
    INT32_MAX,
    apply_multiplier,
    apply_short_multiplier,
    rescale_overflows,
    split_multiplier,
    split_short_multiplier,
)
from radarc.ir.graph import Array, Node, Op, Shape
from radarc.ops.limits import OVERFLOWS, UNLIMITED, Limits, clipped, limited, with_limits
from radarc.ops.window import Pair, crop, describe_window, gathered, patches


@dataclass(frozen=True, eq=False)
class Linear(Op):
    weights: Array  # (output channels, height, width, input channels of a group): float32 or int8
    bias: Array  # float32, int32, or int64 for 16-bit activations
    stride: Pair = (1, 1)
    padding: Pair = (0, 0)  # at the top and left; `size` settles the other sides
    size: Pair = (1, 1)  # the output's height and width
    weight_scales: Array | None = None  # one for each output channel; a float op may prescribe them
    limits: Limits = UNLIMITED
    dilation: Pair = (1, 1)
    weight_bits: int = 8  # With 4 they are still held as int8 here, and files and the C pack them.

    @abstractmethod
    def _sums(self, images: Array, weights: Array) -> Array: ...

    @abstractmethod
    def windows(self, images: Array) -> Array:
        """What each output pixel multiplies, in the layout of `patches`."""

    @property
    def kernel(self) -> Pair:
        return self.weights.shape[1], self.weights.shape[2]

    @property
    def has_long_sums(self) -> bool:
        return bool(self.bias.dtype == np.int64)

    def output_shape(self, *shapes: Shape) -> Shape:
        return (1, *self.size, len(self.weights))

    def float_sums(self, images: Array) -> Array:
        return self._sums(images, self.weights) + self._along_rows(self.bias)

    def run_float(self, *inputs: Array) -> Array:
        return clipped(self.float_sums(inputs[0]), self.limits)

    def integer_sums(self, node: Node, codes: Array) -> Array:
        # BLAS is the fast way to an integer product, and exact while sums fit the mantissa.
        fits_single = node.input.q.reach * self._weight_mass.max() < 2**24
        weights = self._single_weights if fits_single else self._double_weights
        centred = codes.astype(weights.dtype)
        centred -= node.input.q.zero_point
        sums = self._sums(centred, weights).astype(np.int64)
        sums += self._along_rows(self.bias.astype(np.int64))
        return sums

    def run_integer(self, node: Node, *inputs: Array) -> Array:
        return self.output_codes(node, self.integer_sums(node, inputs[0]))

    def output_codes(self, node: Node, sums: Array) -> Array:
        apply = apply_short_multiplier if self.has_long_sums else apply_multiplier
        steps = apply(sums, *node.once(self._split_multipliers))
        return limited(steps, self.limits, node.output.q)

    def multipliers(self, node: Node) -> Array:
        assert self.weight_scales is not None
        return node.input.q.scale * self.weight_scales.astype(np.float64) / node.output.q.scale

    def fault(self, node: Node) -> str | None:
        bound = self._weight_mass * node.input.q.reach + np.abs(self.bias.astype(np.float64))
        factors = self.multipliers(node)
        if not self.has_long_sums:
            return OVERFLOWS if rescale_overflows(bound, factors) else None
        fits = (bound < 2**47) & (factors < 127) & (bound * factors < INT32_MAX)
        return None if fits.all() else "its 64-bit sums can overflow on some input"

    def _describe(self, node: Node, details: list[str]) -> str:
        channels = f"{node.input.shape[3]} to {len(self.weights)}"
        parts = [*details, channels, *["int4 weights"] * (self.weight_bits == 4)]
        return with_limits(f"{self.label(node)} {', '.join(parts)}", self.limits)

    def _split_multipliers(self, node: Node) -> list[Array]:
        split = split_short_multiplier if self.has_long_sums else split_multiplier
        return list(map(self._along_rows, split(self.multipliers(node))))

    def _along_rows(self, by_channel: Array) -> Array:
        """A copy for each column, because NumPy is slow where its inner loop is a few channels."""
        return by_channel[..., None, :].repeat(self.size[1], axis=-2)

    @cached_property
    def _weight_mass(self) -> Array:
        return np.abs(self.weights.astype(np.int16)).sum(axis=(1, 2, 3), dtype=np.int64)

    @cached_property
    def _single_weights(self) -> Array:
        return self.weights.astype(np.float32)

    @cached_property
    def _double_weights(self) -> Array:
        return self.weights.astype(np.float64)


class Conv(Linear):
    """output[y] sums weights[k] * input[y * stride + k * dilation - padding], within its group."""

    kind = "conv"

    def groups(self, node: Node) -> int:
        return int(node.input.shape[3] // self.weights.shape[3])

    def is_dense(self, node: Node) -> bool:
        single = node.input.shape[1:3] == self.size == self.kernel == (1, 1)
        return single and self.padding == (0, 0) and self.groups(node) == 1

    def windows(self, images: Array) -> Array:
        return patches(images, self.kernel, self.stride, self.padding, self.size, self.dilation)

    def _sums(self, images: Array, weights: Array) -> Array:
        channels, depth = len(weights), weights.shape[3]
        groups = images.shape[3] // depth
        if depth == 1 and groups == channels:
            rows = self._along_rows(weights[..., 0].transpose(1, 2, 0))
            return np.asarray(np.einsum("nhwcyx,yxwc->nhwc", self.windows(images), rows))
        taps = gathered(images, self.kernel, self.stride, self.padding, self.size, self.dilation)
        taps = taps.reshape(*taps.shape[:2], groups, depth)
        flat = taps.transpose(2, 0, 1, 3).reshape(groups, -1, weights[0].size)
        sums = flat @ weights.reshape(groups, channels // groups, -1).swapaxes(1, 2)
        return sums.swapaxes(0, 1).reshape(-1, *self.size, channels)

    def macs(self, node: Node) -> int:
        return self.weights.size * self.size[0] * self.size[1]

    def label(self, node: Node) -> str:
        if self.is_dense(node):
            return "dense"
        return "depthwise conv" if self.weights.shape[3] == 1 < self.groups(node) else self.kind

    def describe(self, node: Node) -> str:
        details = [] if self.is_dense(node) else [describe_window(self.kernel, self.stride)]
        if self.dilation != (1, 1):
            details.append(f"dilation {self.dilation[0]}x{self.dilation[1]}")
        if self.label(node) == self.kind and self.groups(node) > 1:
            details.append(f"{self.groups(node)} groups")
        return self._describe(node, details)


class TransposedConv(Linear):
    """input[y] adds weights[k] * input[y] to output[y * stride + k - padding]. It has one group."""

    kind = "transposed conv"

    def windows(self, images: Array) -> Array:
        (count, rows, columns, depth), (down, across) = images.shape, self.stride
        spaced = np.zeros((count, rows * down, columns * across, depth), images.dtype)
        spaced[:, ::down, ::across] = images
        padding = self.kernel[0] - 1 - self.padding[0], self.kernel[1] - 1 - self.padding[1]
        return patches(spaced, self.kernel, (1, 1), padding, self.size)[..., ::-1, ::-1]

    def _sums(self, images: Array, weights: Array) -> Array:
        count, rows, columns, depth = images.shape
        channels, kernel_rows, kernel_columns, _ = weights.shape
        down, across = self.stride
        shape = (count, rows * down + kernel_rows, columns * across + kernel_columns, channels)
        full, pixels = np.zeros(shape, weights.dtype), images.reshape(-1, depth)
        for y, x in np.ndindex(kernel_rows, kernel_columns):
            spread = (pixels @ weights[:, y, x].T).reshape(count, rows, columns, channels)
            full[:, y : y + rows * down : down, x : x + columns * across : across] += spread
        return crop(full, self.padding, self.size)

    def macs(self, node: Node) -> int:
        return self.weights.size * node.input.shape[1] * node.input.shape[2]

    def describe(self, node: Node) -> str:
        return self._describe(node, [describe_window(self.kernel, self.stride)])


@dataclass(frozen=True, eq=False)
class ChannelAffine(Op):
    """Batch normalisation, or arithmetic with constants. The passes turn it into other ops."""

    kind = "scale and offset"
    gain: Array  # one value, or one for each channel
    offset: Array

    def output_shape(self, *shapes: Shape) -> Shape:
        return shapes[0]

    def run_float(self, *inputs: Array) -> Array:
        return inputs[0] * self.gain + self.offset
