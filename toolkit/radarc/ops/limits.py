"""The ReLUs that TFLite fuses into the operation before them, and the limits of its arithmetic."""

import math
from functools import lru_cache

import numpy as np

from radarc.ir.graph import Array, Quantization

type Limits = tuple[float, float]
UNLIMITED: Limits = (-math.inf, math.inf)
RELU: Limits = (0, math.inf)
RELU6: Limits = (0, 6)
RELU1: Limits = (-1, 1)
FUSABLE = (RELU, RELU6, RELU1)
INT16 = (-(2**15), 2**15 - 1)
NOT_WIDE = "TFLite Micro has no 16-bit form of it"
OVERFLOWS = "its 32-bit sums can overflow on some input"


@lru_cache(maxsize=1024)
def limit_codes(limits: Limits, q: Quantization) -> tuple[int, int]:
    # The interpreters divide in single precision before they round.
    with np.errstate(over="ignore"):
        steps = np.array(limits, np.float32) / np.float32(q.scale)
    low, high = Quantization(1.0, q.zero_point, q.bits).encode(steps)
    return int(low), int(high)


def limited(steps: Array, limits: Limits, q: Quantization) -> Array:
    codes = steps + q.zero_point
    return codes.clip(*limit_codes(limits, q), out=codes).astype(q.dtype)


def clipped(values: Array, limits: Limits) -> Array:
    return values if limits == UNLIMITED else np.clip(values, *limits)


def describe_limits(limits: Limits) -> str:
    names = {RELU: "ReLU", RELU6: "ReLU6", UNLIMITED: "rescale"}
    return names.get(limits, f"clip to {limits[0]:g}..{limits[1]:g}")


def with_limits(text: str, limits: Limits) -> str:
    return text if limits == UNLIMITED else f"{text}, then {describe_limits(limits)}"
