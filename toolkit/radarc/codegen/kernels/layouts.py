"""The order of the weights within one depth step, for NumPy and for the C."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from radarc.ir.graph import Array
from radarc.target import Isa


class _Shuffle(NamedTuple):
    """For the weight at place i of an int8 layer's step. isa/neon_*.h explain them."""

    channel: Callable[[Array], Array]
    input: Callable[[Array], Array]
    in_c: tuple[str, str]


_SHUFFLES = {
    "quads": _Shuffle(
        lambda i: i % 16 // 4,
        lambda i: i // 16 * 4 + i % 4,
        ("(i) % 16 / 4", "(i) / 16 * 4 + (i) % 4"),
    ),
    "turns": _Shuffle(
        lambda i: i % 8 // 2,
        lambda i: (i + i // 16 * 2) % 16,
        ("(i) % 8 / 2", "((i) + (i) / 16 * 2) % 16"),
    ),
}


def shuffle_in_c(isa: Isa) -> tuple[str, str] | None:
    return _SHUFFLES[isa.shuffle].in_c if isa.shuffle else None


def tiled(weights: Array, isa: Isa, wide: bool) -> Array:
    """(channels, runs, values) as [block of channels][run][depth step][place]."""
    channels, runs, values = weights.shape
    width, depth = isa.tile_channels, isa.tile_depth
    padded = np.pad(weights, ((0, -channels % width), (0, 0), (0, -values % depth)))
    steps = padded.reshape(len(padded) // width, width, runs, -1, depth).transpose(0, 2, 3, 1, 4)
    places = np.arange(width * depth)
    if isa.shuffle and not wide:
        own = _SHUFFLES[isa.shuffle]
        return steps[..., own.channel(places), own.input(places)]
    if isa.widens:  # The C's WEIGHT_AT: even inputs and then odd ones, as SXTB16 parts them.
        return steps[..., places % 2, places // 4 + (places & 2)]
    return steps.reshape(*steps.shape[:3], -1)


def pairs_overflow(weights: Array, isa: Isa) -> bool:
    return bool(isa.paired and np.all(weights.reshape(-1, 2, isa.paired) == -128, axis=1).any())
