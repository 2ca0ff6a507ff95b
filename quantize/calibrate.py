"""The values that each tensor takes, and the range of them that gets codes."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from radarc.errors import InputError
from radarc.ir.graph import Array, Graph
from radarc.threads import side_by_side

# A float's leading bits are its bin, so one pass serves any range, in any order.
_DROPPED_BITS = 17
_BINS = 1 << 32 - _DROPPED_BITS
_TAIL = 1e-5
_CLIPPING_WEIGHT = 5  # Rounding errors cancel in the next layer, and clipping errors add up.
_SHRINKINGS = np.geomspace(1, 1 / 16, 65)


@dataclass(frozen=True)
class Spread:
    """A tensor's ends, and a histogram in ascending order."""

    low: float
    high: float
    levels: Array = field(default_factory=lambda: np.zeros(1))
    shares: Array = field(default_factory=lambda: np.ones(1))

    def percentiles(self) -> tuple[float, float]:
        low, high = self.levels[np.searchsorted(np.cumsum(self.shares), (_TAIL, 1 - _TAIL))]
        return float(low), float(high)

    def least_error(self, function: Callable[[Array], Array]) -> tuple[float, float]:
        """The ends at which rounding and clipping together change `function` the least."""
        lows, highs = min(self.low, 0) * _SHRINKINGS, max(self.high, 0) * _SHRINKINGS
        wanted, nudge = function(self.levels), 1e-3 * (highs[0] - lows[0]) + 1e-30
        slopes = (function(self.levels + nudge) - function(self.levels - nudge)) / (2 * nudge)
        gain = np.sum(self.shares * slopes**2, where=self.levels != 0)  # Zero is always exact.

        def clipping(ends: Array, side: int) -> Array:
            beyond = side * self.levels > side * ends[:, None]
            return (beyond * (wanted - function(ends)[:, None]) ** 2) @ self.shares

        with np.errstate(invalid="ignore"):
            errors = gain * ((highs - lows[:, None]) / 255) ** 2 / 12
            errors += _CLIPPING_WEIGHT * (clipping(lows, -1)[:, None] + clipping(highs, 1))
        if not np.isfinite(errors).all():
            return self.low, self.high
        low, high = np.unravel_index(errors.argmin(), errors.shape)
        return float(lows[low]), float(highs[high])


type Spreads = Mapping[str, Spread]


def calibrate(graph: Graph, samples: Mapping[str, Array]) -> dict[str, Spread]:
    def observed(batch: Mapping[str, Array]) -> list[tuple[str, float, float, Array]]:
        return [
            (name, float(values.min()), float(values.max()), _bins(values))
            for name, values in graph.run(batch).items()
        ]

    ends: dict[str, tuple[float, float]] = {}
    counts: dict[str, Array] = defaultdict(partial(np.zeros, _BINS, np.int64))
    for found in side_by_side(observed, graph.batches(samples)):
        for name, low, high, bins in found:
            if not np.isfinite(high - low):
                raise InputError(f"{name!r} is not finite on the samples. Check data and weights.")
            seen = ends.get(name, (low, high))
            ends[name] = (min(seen[0], low), max(seen[1], high))
            np.add.at(counts[name], bins, 1)
    return {name: _spread(*ends[name], own) for name, own in counts.items()}


def _bins(values: Array) -> Array:
    return values.astype(np.float32, copy=False).view(np.uint32).ravel("K") >> _DROPPED_BITS


def _spread(low: float, high: float, counts: Array) -> Spread:
    bins = np.flatnonzero(counts).astype(np.uint32)
    middles = ((2 * bins + 1) << _DROPPED_BITS - 1).view(np.float32).astype(np.float64)
    levels = np.clip(middles * (bins % (_BINS // 2) > 0), low, high)
    order = np.argsort(levels)
    return Spread(low, high, levels[order], counts[bins][order] / counts.sum())
