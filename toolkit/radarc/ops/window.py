"""Windows that slide over images."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from radarc.ir.graph import Array

Pair = tuple[int, int]


def crop(images: Array, start: Pair, size: Pair, outside: float = 0) -> Array:
    """A rectangle of NHWC images that may reach beyond them."""
    before = [max(-s, 0) for s in start]
    after = [
        max(s + n - have, 0) for s, n, have in zip(start, size, images.shape[1:3], strict=True)
    ]
    if any(before + after):
        widths = ((0, 0), *zip(before, after, strict=True), (0, 0))
        images = np.pad(images, widths, constant_values=outside)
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


def describe_window(kernel: Pair, stride: Pair) -> str:
    return f"{kernel[0]}x{kernel[1]}, stride {stride[0]}x{stride[1]}"
