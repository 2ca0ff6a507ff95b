"""Curved activations that TFLite Micro computes with fixed-point methods of its own."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from radarc.fixedpoint import round_away, shift_right, split_multiplier, split_short_multiplier
from radarc.ir.graph import Array, Node, Quantization
from radarc.ops.limits import INT16, NOT_WIDE
from radarc.ops.unary import CODES, Unary

_TIE_MARGIN = 2e-5  # steps: what single precision may be off by


def sigmoid(values: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * values)


def _sigmoid_knots() -> Array:
    """TFLite's table: 24 knots to a unit, each raised by half of how far its chord sags."""
    fine = 65536 * sigmoid(np.arange(511) / 48)
    sag = fine[1::2] - (fine[:-1:2] + fine[2::2]) / 2
    return np.append(np.round(fine[:-1:2] + sag / 2), 65535).astype(np.int64)


SIGMOID_KNOTS = _sigmoid_knots()


class Squash(Unary):
    """Sigmoid and tanh. On int16 both interpolate between SIGMOID_KNOTS."""

    int8_output: ClassVar[Quantization]
    fraction_bits: ClassVar[int]  # of the input, between two knots

    def fixed_output(self, bits: int) -> Quantization:
        return self.int8_output if bits == 8 else Quantization(2**-15, 0, 16)

    def interpreters_may_differ(self, node: Node) -> bool:
        """On int8. LiteRT never saturates early, and rounds a table of single precision."""
        steps = self.run_float(node.input.q.decode(CODES)) / node.output.q.scale
        near_a_tie = np.any(np.abs(steps % 1 - 0.5) < _TIE_MARGIN)
        return bool(near_a_tie or np.any(self.on_codes(node, CODES) != self.rounded(node, CODES)))

    def input_factor(self, node: Node) -> tuple[int, int]:
        """The multiplier and right shift that take an int16 code to steps of 1 / (3 * 4096)."""
        octaves = math.log2(node.input.q.scale) + 12
        if abs(octaves - round(octaves)) < 1e-3 and 0 <= round(octaves) <= 9 - self.fraction_bits:
            return 3 << round(octaves), 0
        multiplier, shift = node.input.q.scale * 4096 * 3, 0
        while multiplier <= 32767 / 2 and shift <= 30:
            multiplier, shift = 2 * multiplier, shift + 1
        return int(multiplier), shift

    def fault(self, node: Node) -> str | None:
        wanted = self.fixed_output(node.input.q.bits)
        if node.output.q != wanted:
            return f"its output must have scale {wanted.scale:g} and zero point {wanted.zero_point}"
        if wanted.bits > 8 and not 0 < self.input_factor(node)[0] < 2**15:
            return "its input's scale is out of range"
        return None

    def on_codes(self, node: Node, codes: Array) -> Array:
        if node.input.q.bits == 8:
            # TFLite Micro saturates from somewhere between 7.5 and 15, rounded down to a step.
            radius = math.floor(15 / 2.0 ** math.frexp(node.input.q.scale)[1])
            steps, ends = node.input.q.steps(codes), np.array(node.output.q.codes, np.int8)
            return np.select(
                [steps <= -radius, steps >= radius], list(ends), self.rounded(node, codes)
            )
        (multiplier, shift), bits = self.input_factor(node), self.fraction_bits
        scaled = (codes.astype(np.int64) * multiplier + (1 << shift >> 1)) >> shift
        knot, past = np.divmod(np.abs(scaled), 1 << bits)
        low, high = (SIGMOID_KNOTS[np.minimum(knot + step, 255)] for step in (0, 1))
        return self._finish((low << bits) + past * (high - low), knot >= 255, scaled < 0)

    @abstractmethod
    def _finish(self, level: Array, saturated: Array, negative: Array) -> Array: ...


class Sigmoid(Squash):
    kind, int8_output, fraction_bits = "sigmoid", Quantization(1 / 256, -128), 9

    def run_float(self, *inputs: Array) -> Array:
        return sigmoid(inputs[0])

    def _finish(self, level: Array, saturated: Array, negative: Array) -> Array:
        level = np.where(saturated, 0x7FFF << 10, level)
        return ((np.where(negative, 2**25 - 1 - level, level) + 2**9) >> 10).astype(np.int16)


class Tanh(Squash):
    kind, int8_output, fraction_bits = "tanh", Quantization(1 / 128, 0), 8

    def run_float(self, *inputs: Array) -> Array:
        return np.tanh(inputs[0])

    def _finish(self, level: Array, saturated: Array, negative: Array) -> Array:
        level = np.where(saturated, 0xFFFF << 8, level) - 2**23
        return ((np.where(negative, -1 - level, level) + 2**7) >> 8).astype(np.int16)


class HardSwish(Unary):
    kind = "hard-swish"

    def run_float(self, *inputs: Array) -> Array:
        return inputs[0] * np.clip(inputs[0] / 6 + 0.5, 0, 1)

    def on_codes(self, node: Node, codes: Array) -> Array:
        """All in 16 bits: the input on the output's scale, times a ramp from 0 to 1."""
        fine = node.input.q.steps(codes) << 7
        (gain, gain_shift), (slope, slope_shift) = map(split_short_multiplier, self._factors(node))
        if slope_shift > 0:
            ramp = _mul_q15(np.clip(fine << slope_shift - 1, *INT16), slope)
            ramp = np.clip(2 * ramp, *INT16)
        else:
            ramp = shift_right(_mul_q15(fine, slope), -slope_shift)
        product = ((ramp + 2**15) >> 1) * _mul_q15(fine, gain)
        truncated = np.sign(product) * (np.abs(product) >> 15)
        return node.output.q.saturate(shift_right(truncated, np.maximum(-gain_shift, 0)))

    def fault(self, node: Node) -> str | None:
        if node.input.q.bits > 8:
            return NOT_WIDE
        gain_shift, slope_shift = split_multiplier(self._factors(node))[1]
        fits = -15 <= gain_shift <= 0 and -15 <= slope_shift <= 30
        return None if fits else "its scales are too far apart for 16-bit arithmetic"

    @staticmethod
    def _factors(node: Node) -> Array:
        return node.input.q.scale / 128 / np.array([node.output.q.scale, 3 / 2**15], np.float32)


@dataclass(frozen=True)
class HardSigmoid(Unary):
    """In a float graph. Quantizing makes it a table."""

    kind = "hard-sigmoid"
    slope: float
    offset: float

    def run_float(self, *inputs: Array) -> Array:
        return np.clip(self.slope * inputs[0] + self.offset, 0, 1)


class Elu(Unary):
    """With a slope of 1, which is all that TFLite has."""

    kind = "ELU"

    def run_float(self, *inputs: Array) -> Array:
        return np.maximum(inputs[0], 0) + np.expm1(np.minimum(inputs[0], 0))

    def on_codes(self, node: Node, codes: Array) -> Array:
        """The interpreters make this table in single precision."""
        real = node.input.q.decode(codes).astype(np.float32)
        below = np.exp(np.minimum(real, 0), dtype=np.float64).astype(np.float32) - np.float32(1)
        steps = np.where(real < 0, below, real) * (1 / np.float32(node.output.q.scale))
        return node.output.q.saturate(round_away(steps))

    def fault(self, node: Node) -> str | None:
        return NOT_WIDE if node.input.q.bits > 8 else None


def _mul_q15(values: Array, fraction: Array) -> Array:
    return (values * fraction + 2**14) >> 15
