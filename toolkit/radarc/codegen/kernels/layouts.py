"""Where channel c's weight for input k lies within one depth step, for NumPy and for the C."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from radarc.ir.graph import Array
from radarc.target import Isa


class _Order(NamedTuple):
    place: Callable[[Array, Array], Array]
    in_c: str


_ORDERS = {
    "channels": _Order(lambda c, k: c * k.size + k, "(c) * TILE_DEPTH + (k)"),
    # Even inputs, then odd ones, as SXTB16 parts them.
    "halves": _Order(lambda c, k: k % 2 * 4 + k // 2 * 2 + c, "(k) % 2 * 4 + (k) / 2 * 2 + (c)"),
    "quads": _Order(lambda c, k: k // 4 * 16 + c * 4 + k % 4, "(k) / 4 * 16 + (c) * 4 + (k) % 4"),
    # neon_pairs.h explains these.
    "turns": _Order(
        lambda c, k: (k // 2 - c & 3) * 16 + (k // 2 - c & 4) * 2 + c * 2 + k % 2,
        "(((k) / 2 - (c)) & 3) * 16 + (((k) / 2 - (c)) & 4) * 2 + (c) * 2 + (k) % 2",
    ),
}


def weight_at(isa: Isa) -> str:
    return _ORDERS[isa.order].in_c


def tiled(weights: Array, isa: Isa) -> Array:
    """(channels, runs, values) as [block of channels][run][depth step][place]."""
    channels, runs, values = weights.shape
    width, depth = isa.tile_channels, isa.tile_depth
    padded = np.pad(weights, ((0, -channels % width), (0, 0), (0, -values % depth)))
    steps = padded.reshape(len(padded) // width, width, runs, -1, depth).transpose(0, 2, 3, 1, 4)
    places = _ORDERS[isa.order].place(*np.ogrid[:width, :depth])
    return steps.reshape(*steps.shape[:3], -1)[..., np.argsort(places, axis=None)]


def pairs_overflow(weights: Array, isa: Isa) -> bool:
    return bool(isa.paired and np.all(weights.reshape(-1, 2, isa.paired) == -128, axis=1).any())
