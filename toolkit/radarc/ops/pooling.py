"""Pooling over windows, and reductions over whole axes."""

from dataclasses import dataclass
from functools import reduce
from math import prod

import numpy as np

from radarc.fixedpoint import INT32_MAX, Ints, apply_multiplier, rescale_overflows, split_multiplier
from radarc.ir.graph import Array, Node, Op, Shape
from radarc.ops.limits import NOT_WIDE, OVERFLOWS
from radarc.ops.window import Pair, describe_window, patches


@dataclass(frozen=True)
class Pool(Op):
    """Only what lies inside the image counts, and every window has some of that."""

    keeps_scale = True
    kernel: Pair
    stride: Pair
    padding: Pair  # at the top and left; `size` settles the other sides
    size: Pair

    def output_shape(self, *shapes: Shape) -> Shape:
        return (1, *self.size, shapes[0][3])

    def describe(self, node: Node) -> str:
        return f"{self.kind} {describe_window(self.kernel, self.stride)}"

    def _patches(self, images: Array, outside: float = 0) -> Array:
        return patches(images, self.kernel, self.stride, self.padding, self.size, outside=outside)


class MaxPool(Pool):
    kind = "max pool"

    def run_float(self, *inputs: Array) -> Array:
        # Whole images at a time, because NumPy reduces a short axis slowly.
        windows = self._patches(inputs[0], inputs[0].min())
        return reduce(np.maximum, (windows[..., y, x] for y, x in np.ndindex(self.kernel)))


class AveragePool(Pool):
    kind = "average pool"

    def run_float(self, *inputs: Array) -> Array:
        sums, counts = self._sums(inputs[0])
        return sums / counts

    def run_integer(self, node: Node, *inputs: Array) -> Array:
        sums, counts = self._sums(inputs[0].astype(np.int64))
        return (np.sign(sums) * ((np.abs(sums) + counts // 2) // counts)).astype(inputs[0].dtype)

    def fault(self, node: Node) -> str | None:
        return OVERFLOWS if prod(self.kernel) << node.input.q.bits > INT32_MAX else None

    def _sums(self, images: Array) -> tuple[Array, Array]:
        inside = np.ones_like(images[:1, :, :, :1])
        return self._patches(images).sum(axis=(4, 5)), self._patches(inside).sum(axis=(4, 5))


@dataclass(frozen=True)
class Reduce(Op):
    axes: tuple[int, ...]  # neighbours; each keeps a length of 1

    def output_shape(self, *shapes: Shape) -> Shape:
        return tuple(1 if axis in self.axes else n for axis, n in enumerate(shapes[0]))

    def count(self, node: Node) -> int:
        return node.input.size // node.output.size

    def describe(self, node: Node) -> str:
        return f"{self.kind} of {self.count(node)}"


class ReduceMax(Reduce):
    kind, keeps_scale = "max", True

    def run_float(self, *inputs: Array) -> Array:
        return inputs[0].max(self.axes, keepdims=True)

    def fault(self, node: Node) -> str | None:
        return NOT_WIDE if node.input.q.bits > 8 else None


class Sum(Reduce):
    kind = "sum"

    def run_float(self, *inputs: Array) -> Array:
        return inputs[0].sum(self.axes, np.float64, keepdims=True).astype(inputs[0].dtype)

    def multiplier(self, node: Node) -> tuple[Ints, Ints]:
        return split_multiplier(node.input.q.scale / node.output.q.scale)

    def run_integer(self, node: Node, *inputs: Array) -> Array:
        sums = node.input.q.steps(inputs[0]).sum(self.axes, keepdims=True)
        return node.output.q.saturate(apply_multiplier(sums, *self.multiplier(node)))

    def fault(self, node: Node) -> str | None:
        bound = self.count(node) * node.input.q.reach * 2.0 ** max(int(self.multiplier(node)[1]), 0)
        return OVERFLOWS if rescale_overflows(bound, 0) else None


class Mean(Sum):
    kind = "mean"

    def run_float(self, *inputs: Array) -> Array:
        return inputs[0].mean(self.axes, np.float64, keepdims=True).astype(inputs[0].dtype)

    def multiplier(self, node: Node) -> tuple[Ints, Ints]:
        """TFLite divides the multiplier by the count in integers."""
        mantissa, exponent = super().multiplier(node)
        shift = min(self.count(node).bit_length() - 1, 31 + int(exponent))
        return (mantissa << shift) // self.count(node), exponent - shift
