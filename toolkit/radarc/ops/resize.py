"""Bilinear resizing, with TFLite's two choices of where pixels lie."""

from dataclasses import dataclass

import numpy as np

from radarc.fixedpoint import shift_right
from radarc.ir.graph import Array, Node, Op, Shape
from radarc.ops.limits import NOT_WIDE
from radarc.ops.window import Pair

FRACTION_BITS = 10
_ONE = 1 << FRACTION_BITS


def neighbours(positions: Array, extent: int) -> tuple[Array, Array, Array]:
    """The pixels before and after each position, and the share of the second."""
    positions = np.clip(positions, 0, extent - 1)
    before = np.floor(positions)
    return before.astype(int), np.ceil(positions).astype(int), positions - before


@dataclass(frozen=True)
class Bilinear(Op):
    kind, keeps_scale = "bilinear resize", True
    size: Pair
    align_corners: bool
    half_pixel: bool

    def output_shape(self, *shapes: Shape) -> Shape:
        return (1, *self.size, shapes[0][3])

    def positions(self, extent: int, length: int) -> Array:
        """Where along an axis of the input each output lies."""
        above, below = self._ratio(extent, length)
        offset = 0.5 * self.half_pixel
        return (np.arange(length) + offset) * above / below - offset

    def integer_positions(self, extent: int, length: int) -> Array:
        """TFLite rounds the step to ten bits, so that these drift along a long axis."""
        above, below = self._ratio(extent, length)
        step = (_ONE * above + below // 2) // below
        return (np.arange(length) * step + self.half_pixel * (step // 2 - _ONE // 2)) / _ONE

    def run_float(self, *inputs: Array) -> Array:
        (images,) = inputs
        return self._blend(images, *map(self.positions, images.shape[1:3], self.size, strict=True))

    def run_integer(self, node: Node, *inputs: Array) -> Array:
        (codes,) = inputs
        places = map(self.integer_positions, codes.shape[1:3], self.size, strict=True)
        exact = self._blend(codes.astype(np.float64), *places) * _ONE**2
        return shift_right(exact.astype(np.int64), 2 * FRACTION_BITS).astype(codes.dtype)

    def fault(self, node: Node) -> str | None:
        if node.input.q.bits > 8:
            return NOT_WIDE
        for extent, length in zip(node.input.shape[1:3], self.size, strict=True):
            if self.integer_positions(extent, length)[-1] >= extent:
                return "the interpreters would read outside its input"
        return None

    def _ratio(self, extent: int, length: int) -> Pair:
        return (extent - 1, length - 1) if self.align_corners and length > 1 else (extent, length)

    @staticmethod
    def _blend(images: Array, *positions: Array) -> Array:
        for axis, along in enumerate(positions, 1):
            before, after, share = neighbours(along, images.shape[axis])
            share = share.astype(images.dtype).reshape(-1, *[1] * (3 - axis))
            images = images.take(before, axis) * (1 - share) + images.take(after, axis) * share
        return images
