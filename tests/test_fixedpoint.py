import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from radarc.fixedpoint import rescale, split_multiplier


@pytest.mark.parametrize(
    ("value", "real", "expected"),
    [
        (3, 0.5, 2),  # the first rounding goes up
        (-3, 0.5, -1),
        (6, 0.25, 2),  # the second goes away from zero
        (-6, 0.25, -2),
        (5, 0.25, 2),  # 1.25, rounded twice
        (-7, 3.0, -21),
        (2**31 - 1, 1e-12, 0),
    ],
)
def test_golden_values(value, real, expected):
    assert rescale(np.int64(value), real) == expected


def test_a_fraction_that_rounds_to_one_carries():
    assert split_multiplier(1 - 2**-40) == (2**30, 1)


@given(st.integers(-(2**24), 2**24), st.floats(1e-9, 60))
def test_rescale_equals_exact_rational_arithmetic(value, real):
    fraction, exponent = math.frexp(real)
    mantissa = math.floor(Fraction(fraction) * 2**31 + Fraction(1, 2))
    if mantissa == 2**31:
        mantissa, exponent = 2**30, exponent + 1
    high = math.floor(Fraction(value * 2 ** max(exponent, 0) * mantissa, 2**31) + Fraction(1, 2))
    size = math.floor(Fraction(abs(high), 2 ** max(-exponent, 0)) + Fraction(1, 2))
    assert rescale(np.int64(value), real) == (size if high >= 0 else -size)
