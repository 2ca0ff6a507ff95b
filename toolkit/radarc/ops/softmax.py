"""Softmax over the channels, with TFLite Micro's fixed-point methods for int8 and for int16."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from radarc.fixedpoint import (
    INT32_MAX,
    mul_q31,
    rescale,
    rescale_overflows,
    round_away,
    shift_right,
    split_multiplier,
    to_q31,
)
from radarc.ir.graph import Array, Node, Op, Quantization, Shape
from radarc.ops.limits import INT16

# The int8 method shifts by more than 31 bits, and the interpreters abort, once the exponentials
# sum to this. Every probability is then below half a step.
SAFE_SUM = 512
_SUM_BITS = 12  # above the binary point


@dataclass(frozen=True)
class Softmax(Op):
    kind = "softmax"
    beta: float = 1.0

    def output_shape(self, *shapes: Shape) -> Shape:
        return shapes[0]

    @staticmethod
    def fixed_output(bits: int) -> Quantization:
        return Quantization(1 / 256, -128) if bits == 8 else Quantization(2**-15, 0, 16)

    def run_float(self, *inputs: Array) -> Array:
        powers = np.exp(self.beta * (inputs[0] - inputs[0].max(axis=-1, keepdims=True)))
        return powers / powers.sum(axis=-1, keepdims=True)

    def run_integer(self, node: Node, *inputs: Array) -> Array:
        if node.input.q.bits > 8:
            return self._run_int16(node, _below_largest(inputs[0]))
        powers, total = self._powers(node, inputs[0])
        above = _bit_length(total) - (32 - _SUM_BITS)
        inverse = _one_over_one_plus((total << np.maximum(_SUM_BITS - above, 0)) % 2**31)
        steps = shift_right(mul_q31(powers, inverse), above + 31 - node.output.q.bits)
        return node.output.q.saturate(steps * (above < _SUM_BITS))

    def aborts_interpreters(self, node: Node, codes: Array) -> Array:
        """For each sample."""
        if node.input.q.bits > 8 or node.output.q.bits > 8:
            return np.zeros(len(codes), bool)
        _, total = self._powers(node, codes)
        return total.reshape(len(codes), -1).max(axis=1) >= SAFE_SUM << 31 - _SUM_BITS

    def fault(self, node: Node) -> str | None:
        source, result = node.input.q, node.output.q
        widened = Quantization(2**-16, -(2**15), 16)
        wanted = widened if source.bits < result.bits else self.fixed_output(source.bits)
        if result.zero_point != wanted.zero_point or abs(result.scale / wanted.scale - 1) > 1e-3:
            return f"its output must have scale {wanted.scale:g} and zero point {wanted.zero_point}"
        if source.bits == 8:
            return None if self.beta * source.scale > 2**-26 else "its input's scale is too fine"
        too_long = node.input.shape[-1] >= 2**16
        overflows = too_long or not self.beta > 0 or rescale_overflows(2**16, self.factor(node))
        return "its arithmetic can overflow on some input" if overflows else None

    def exponentials(self, node: Node) -> Array:
        """For int8: Q31 powers of e, by how many steps a value is below the largest."""
        factor = min(self.beta * node.input.q.scale * 2**26, INT32_MAX)
        counted = np.arange(256) <= (31 << 26) >> int(split_multiplier(factor)[1])
        return _exp_of_negative(rescale(-np.arange(256) * counted, factor)) * counted

    def factor(self, node: Node) -> float:
        """For int16: from the input's steps to those of the table, which spans -10 to 0."""
        return self.beta * node.input.q.scale / (10 / 65535)

    def _powers(self, node: Node, codes: Array) -> tuple[Array, Array]:
        powers = self.exponentials(node)[_below_largest(codes)]
        return powers, shift_right(powers, _SUM_BITS).sum(axis=-1, keepdims=True)

    def _run_int16(self, node: Node, below: Array) -> Array:
        exponential, reciprocal = int16_tables()
        powers = _interpolate(exponential, rescale(-below, self.factor(node)) + 2**15 - 1)
        total = powers.sum(axis=-1, keepdims=True)
        length = _bit_length(total)
        inverse = _interpolate(reciprocal, shift_right(total << 31 - length, 14) - 3 * 2**15)
        return node.output.q.saturate(shift_right(powers * inverse, length - 1))


def _below_largest(codes: Array) -> Array:
    return codes.max(axis=-1, keepdims=True).astype(np.int64) - codes


def _bit_length(values: Array) -> Array:
    return np.frexp(values)[1].astype(np.int64)


def _exp_of_negative(values: Array) -> Array:
    """Q26 to Q31: a series within a quarter, and a factor for each higher bit."""
    within = values % 2**24 - 2**24
    x = (within << 5) + 2**28
    square = mul_q31(x, x)
    higher = shift_right(mul_q31(square, square), 2) + mul_q31(square, x)
    series = x + shift_right(mul_q31(higher, to_q31(1 / 3)) + square, 1)
    centre = to_q31(np.exp(-1 / 8))
    result = centre + mul_q31(series, centre)
    for bit in range(24, 31):
        factor = to_q31(np.exp(-(2.0 ** (bit - 26))))
        result = np.where((within - values) >> bit & 1, mul_q31(result, factor), result)
    return np.where(values == 0, INT32_MAX, result)


def _one_over_one_plus(fraction: Array) -> Array:
    """Three steps of Newton's method with 29 fractional bits, from the best straight line."""
    half = (fraction + 2**31) >> 1
    estimate = round(48 / 17 * 2**29) + mul_q31(half, round(-32 / 17 * 2**29))
    for _ in range(3):
        estimate = estimate + 4 * mul_q31(estimate, 2**29 - mul_q31(half, estimate))
    return np.minimum(2 * estimate, INT32_MAX)


def _interpolate(table: Array, values: Array) -> Array:
    knot, past = np.divmod(np.clip(values, *INT16) + 2**15, 128)
    return table[knot] + (((table[knot + 1] - table[knot]) * past + 64) >> 7)


@cache
def int16_tables() -> tuple[Array, Array]:
    """e^x from -10 to 0, and 1 / (1 + x) from 0 to 1, at 513 knots."""
    return (
        _knots(lambda x: np.exp(x, dtype=np.float64).astype(np.float32), 10, -65535),
        _knots(lambda x: 1 / (1 + x), 1, 0),
    )


def _knots(function: Callable[[Array], Array], width: int, first_step: int) -> Array:
    """Each knot moves by half the error in the middle of its span. All is single precision."""
    single = np.float32
    low, high = single(width) / single(65535) * np.array([first_step, first_step + 65535], single)
    unit = single(2) / single(65535)
    gain = single(65536) / (unit * single(32767) + unit * single(32768))
    step = (high - low) / single(512)
    places = low + np.arange(513, dtype=single) * step
    exact = function(places) * gain
    rounded = round_away(exact)
    chord = round_away((exact[1:] + rounded[:-1].astype(single)) / single(2))
    middle = round_away(function(places[:-1] + step / single(2)) * gain)
    rounded[:-1] -= round_away((chord - middle) / 2)
    return np.clip(rounded, *INT16).astype(np.int64)
