"""Reconstruction errors to decisions. `kernels/head.c` is its twin."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from radarc.dsp.frontend import Window
from radarc.dsp.spec import IMAGES, PIXEL_STEP

LABELS = ("no_presence", "presence", "sensor_fault")


@dataclass(frozen=True)
class Head:
    """A class accepts a window when the summed squared error of its reconstructions is small."""

    classes: Mapping[str, Mapping[str, str]]  # class -> network output -> the input it rebuilds
    thresholds: tuple[int, ...]
    min_contrast: int  # Below it the image is noise stretched to full scale: nothing moves.
    hold_frames: int

    def accepts(
        self, errors: NDArray[Any], contrast: NDArray[np.integer] | int
    ) -> NDArray[np.bool_]:
        return np.any(errors <= self.thresholds, axis=-1) & (contrast >= self.min_contrast)

    def labels(self, windows: Iterable[Window], errors: Iterable[NDArray[Any]]) -> Iterator[str]:
        """The decisions of one stream, with the hold time applied."""
        last_seen = None
        for window, error in zip(windows, errors, strict=True):
            if window.fault:
                last_seen = None
                yield "sensor_fault"
                continue
            if self.accepts(error, window.contrast):
                last_seen = window.frame
            held = last_seen is not None and window.frame - last_seen <= self.hold_frames
            yield "presence" if held else "no_presence"


def error_sums(
    classes: Mapping[str, Mapping[str, str]], tensors: Mapping[str, NDArray[Any]]
) -> NDArray[Any]:
    """(samples, classes), in squared pixel steps, from int8 or float inputs and outputs."""

    def steps(name: str) -> NDArray[Any]:
        values = tensors[name].reshape(len(tensors[name]), -1)
        return values.astype(np.int64) if values.dtype == np.int8 else values / PIXEL_STEP

    sums = [
        sum(np.sum((steps(output) - steps(image)) ** 2, axis=1) for output, image in pairs.items())
        for pairs in classes.values()
    ]
    return np.stack(sums, axis=1)


def window_errors(
    head: Head,
    predict: Callable[[Mapping[str, NDArray[Any]]], Mapping[str, NDArray[Any]]],
    windows: Sequence[Window],
) -> NDArray[Any]:
    images = np.stack([window.images for window in windows])
    codes = {name: images[:, index, :, :, None] for index, name in enumerate(IMAGES)}
    return error_sums(head.classes, {**codes, **predict(codes)})
