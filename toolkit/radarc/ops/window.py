"""Windows that slide over images."""

from functools import lru_cache
from math import prod

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from radarc.ir.graph import Array

type Pair = tuple[int, int]


def crop(images: Array, start: Pair, size: Pair, outside: float = 0) -> Array:
    """A rectangle of NHWC images that may reach beyond them."""
    before = [max(-s, 0) for s in start]
    after = [
        max(s + n - have, 0) for s, n, have in zip(start, size, images.shape[1:3], strict=True)
    ]
    if any(before + after):
        count, rows, columns, channels = images.shape
        shape = (count, before[0] + rows + after[0], before[1] + columns + after[1], channels)
        inner, images = images, np.full(shape, outside, images.dtype)
        images[:, before[0] : before[0] + rows, before[1] : before[1] + columns] = inner
    top, left = (max(s, 0) for s in start)
    return images[:, top : top + size[0], left : left + size[1]]


def span(kernel: int, dilation: int) -> int:
    return (kernel - 1) * dilation + 1


def patches(
    images: Array,
    kernel: Pair,
    stride: Pair,
    padding: Pair,
    size: Pair,
    dilation: Pair = (1, 1),
    outside: float = 0,
) -> Array:
    """A view of (samples, rows, columns, channels, kernel rows, kernel columns)."""
    spans = span(kernel[0], dilation[0]), span(kernel[1], dilation[1])
    extent = (size[0] - 1) * stride[0] + spans[0], (size[1] - 1) * stride[1] + spans[1]
    padded = crop(images, (-padding[0], -padding[1]), extent, outside)
    windows = sliding_window_view(padded, spans, axis=(1, 2))
    return windows[:, :: stride[0], :: stride[1], :, :: dilation[0], :: dilation[1]]


def _places(shape: Pair, *window: Pair) -> Array:
    """Each tap's pixel, counted through the image. The padding is the pixel after the last."""
    kernel, stride, padding, size, dilation = window
    numbers = np.arange(shape[0] * shape[1]).reshape(1, *shape, 1)
    return patches(numbers, kernel, stride, padding, size, dilation, numbers.size).flatten()


_kept_places = lru_cache(maxsize=256)(_places)
_MOST_KEPT = 1 << 16  # places of one layer


def gathered(
    images: Array, kernel: Pair, stride: Pair, padding: Pair, size: Pair, dilation: Pair
) -> Array:
    """(output pixels, taps, channels). NumPy takes pixels far faster than it copies `patches`."""
    count, rows, columns, channels = images.shape
    pixels = images.reshape(count, -1, channels)
    if (kernel, stride, padding, size) != ((1, 1), (1, 1), (0, 0), (rows, columns)):
        pixels = np.concatenate([pixels, np.zeros_like(pixels[:, :1])], axis=1)
        find = _kept_places if prod(size) * prod(kernel) <= _MOST_KEPT else _places
        places = find((rows, columns), kernel, stride, padding, size, dilation)
        pixels = pixels.take(places, axis=1, mode="clip")
    return pixels.reshape(-1, kernel[0] * kernel[1], channels)


def describe_window(kernel: Pair, stride: Pair) -> str:
    return f"{kernel[0]}x{kernel[1]}, stride {stride[0]}x{stride[1]}"
