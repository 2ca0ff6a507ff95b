"""Operations that only move values."""

from __future__ import annotations

from dataclasses import dataclass

from radarc.ir.graph import Array, Op, Shape


@dataclass(frozen=True)
class Reshape(Op):
    shape: Shape

    def output_shape(self, *shapes: Shape) -> Shape:
        return self.shape

    def run_float(self, *inputs: Array) -> Array:
        return inputs[0].reshape(-1, *self.shape[1:])


@dataclass(frozen=True)
class Transpose(Op):
    axes: tuple[int, ...]

    def output_shape(self, *shapes: Shape) -> Shape:
        return tuple(shapes[0][axis] for axis in self.axes)

    def run_float(self, *inputs: Array) -> Array:
        return inputs[0].transpose(self.axes)
