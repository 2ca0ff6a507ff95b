"""Element-wise functions. In int8 each one is a table of 256 entries."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from radarc.fixedpoint import rescale
from radarc.ir.graph import Array, Node, Op, Quantization, Shape

CODES = np.arange(-128, 128)


class Unary(Op):
    fixed_output: ClassVar[Quantization | None] = None  # where TFLite prescribes one
    # Beyond this the int8 output no longer changes, so the input need not reach further.
    saturates_at: ClassVar[float] = math.inf

    def output_shape(self, *shapes: Shape) -> Shape:
        return shapes[0]

    def table(self, source: Quantization, result: Quantization) -> NDArray[np.int8]:
        """The output for each of `CODES`."""
        return result.encode(self.run_float(source.decode(CODES)))

    def run_int8(self, node: Node, *inputs: Array) -> Array:
        return np.roll(self.table(node.input.q, node.output.q), 128)[inputs[0].view(np.uint8)]


@dataclass(frozen=True)
class LeakyRelu(Unary):
    alpha: float

    def run_float(self, *inputs: Array) -> Array:
        return np.maximum(inputs[0], 0) + self.alpha * np.minimum(inputs[0], 0)

    def table(self, source: Quantization, result: Quantization) -> NDArray[np.int8]:
        steps = CODES - source.zero_point
        slope = np.where(steps < 0, self.alpha, 1.0)
        codes = rescale(steps, source.scale * slope / result.scale) + result.zero_point
        return np.clip(codes, -128, 127).astype(np.int8)


@dataclass(frozen=True)
class Sigmoid(Unary):
    fixed_output = Quantization(1 / 256, -128)
    saturates_at = 6.3

    def run_float(self, *inputs: Array) -> Array:
        return 0.5 + 0.5 * np.tanh(0.5 * inputs[0])
