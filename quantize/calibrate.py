"""The range of values that each tensor takes."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from radarc.errors import InputError
from radarc.ir.graph import Array, Graph

Ranges = dict[str, tuple[float, float]]


def calibrate(graph: Graph, samples: Mapping[str, Array]) -> Ranges:
    """Each tensor's lowest and highest value over the samples."""
    ranges: Ranges = {}
    for batch in graph.batches(samples):
        for name, values in graph.run(batch).items():
            low, high = float(values.min()), float(values.max())
            if not np.isfinite(high - low):
                raise InputError(f"{name!r} is not finite on the samples. Check data and weights.")
            seen = ranges.get(name, (low, high))
            ranges[name] = (min(seen[0], low), max(seen[1], high))
    return ranges
