"""The integer arithmetic that the NumPy reference shares with the C."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Ints = NDArray[np.int64]
INT32_MAX = 2**31 - 1


def round_away(values: ArrayLike) -> NDArray[np.float64]:
    """To whole numbers, with halves away from zero as in C."""
    values = np.asarray(values, np.float64)
    return np.copysign(np.floor(np.abs(values) + 0.5), values)


def to_q31(fractions: ArrayLike) -> Ints:
    """Values in [-1, 1] with 31 fractional bits; both ends stop one step short."""
    scaled = np.round(np.asarray(fractions, np.float64) * 2**31)
    return np.clip(scaled, -INT32_MAX, INT32_MAX).astype(np.int64)


def mul_q31(values: Ints, fractions: Ints | int) -> Ints:
    """The product rounded half up, as Arm's SQRDMULH gives it."""
    product = values * fractions
    product += 2**30  # In place, because new arrays cost as much as the arithmetic.
    product >>= 31
    return product


def split_multiplier(real: ArrayLike) -> tuple[Ints, Ints]:
    """TFLite's form of a positive factor: a Q31 fraction in [0.5, 1) and a power of two."""
    fraction, power = np.frexp(np.asarray(real, np.float64))
    mantissa = np.floor(fraction * 2**31 + 0.5).astype(np.int64)
    carried = mantissa == 2**31
    mantissa, exponent = np.where(carried, 2**30, mantissa), power.astype(np.int64) + carried
    vanishes = exponent < -31
    return np.where(vanishes, 0, mantissa), np.where(vanishes, 0, exponent)


def shift_right(values: Ints, places: Ints | int) -> Ints:
    """A division by a power of two, with halves away from zero."""
    result = values + ((1 << places) >> 1)
    result -= (values < 0) & (places > 0)
    result >>= places
    return result


def apply_multiplier(values: Ints, mantissa: Ints, exponent: Ints) -> Ints:
    """TFLite's two roundings: half up, then half away from zero."""
    high = mul_q31(values, mantissa << np.maximum(exponent, 0))
    return shift_right(high, np.maximum(-exponent, 0))


def rescale(values: Ints, real: ArrayLike) -> Ints:
    """`values * real`, for 32-bit values."""
    return apply_multiplier(values, *split_multiplier(real))


def rescale_overflows(bound: ArrayLike, real: ArrayLike) -> bool:
    """Whether a value up to `bound`, shifted left and given a zero point, can leave 32 bits."""
    _, exponent = split_multiplier(real)
    return bool(np.any(np.asarray(bound) * 2.0 ** np.maximum(exponent, 0) > INT32_MAX - 2**16))


def split_short_multiplier(real: ArrayLike) -> tuple[Ints, Ints]:
    """The same with a Q15 fraction, as TFLite takes it for 64-bit sums."""
    mantissa, exponent = split_multiplier(real)
    return np.minimum((mantissa + 2**15) >> 16, 2**15 - 1), exponent


def apply_short_multiplier(values: Ints, mantissa: Ints, exponent: Ints) -> Ints:
    """For 64-bit values: one rounding, half up."""
    return (values * mantissa + (1 << 14 - exponent)) >> 15 - exponent
