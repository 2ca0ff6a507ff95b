"""The integer arithmetic that the NumPy reference shares with the C."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ints = NDArray[np.int64]
INT32_MAX = 2**31 - 1


def to_q31(fractions: ArrayLike) -> Ints:
    """Values in [-1, 1] with 31 fractional bits; both ends stop one step short."""
    scaled = np.round(np.asarray(fractions, np.float64) * 2**31)
    return np.clip(scaled, -INT32_MAX, INT32_MAX).astype(np.int64)


def mul_q31(values: Ints, fractions: Ints | int) -> Ints:
    """The product rounded half up, as Arm's SQRDMULH gives it."""
    return (values * fractions + 2**30) >> 31


def split_multiplier(real: ArrayLike) -> tuple[Ints, Ints]:
    """TFLite's form of a positive factor: a Q31 fraction in [0.5, 1) and a power of two."""
    fraction, exponent = np.frexp(np.asarray(real, np.float64))
    mantissa = np.floor(fraction * 2**31 + 0.5).astype(np.int64)
    carried = mantissa == 2**31
    mantissa, exponent = np.where(carried, 2**30, mantissa), exponent.astype(np.int64) + carried
    vanishes = exponent < -31
    return np.where(vanishes, 0, mantissa), np.where(vanishes, 0, exponent)


def rescale(values: Ints, real: ArrayLike) -> Ints:
    """`values * real` with TFLite's two roundings: half up, then half away from zero."""
    mantissa, exponent = split_multiplier(real)
    high = mul_q31(values, mantissa << np.maximum(exponent, 0))
    right = np.maximum(-exponent, 0)
    return (high + ((1 << right) >> 1) - ((high < 0) & (right > 0))) >> right
