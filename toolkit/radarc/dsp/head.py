"""A network's outputs to decisions. Each head has its twin in `kernels/`, named by its kind."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from radarc.dsp.frontend import Window
from radarc.dsp.spec import IMAGES, PIXEL_STEP, FrontEnd
from radarc.errors import InputError

Tensors = Mapping[str, NDArray[Any]]
SENSOR_FAULT, UNKNOWN = "sensor_fault", "unknown"
_MAX_HOLD_S = 86_400


@dataclass(frozen=True)
class ReconstructionHead:
    """A class accepts a window when the summed squared error of its reconstructions is small."""

    kind: ClassVar[str] = "reconstruction"
    measures: ClassVar[str] = "errors"
    classes: Mapping[str, Mapping[str, str]]  # class -> network output -> the input it rebuilds
    thresholds: tuple[int, ...]
    min_contrast: int  # Below it the image is noise stretched to full scale: nothing moves.
    hold_frames: int
    label_names: tuple[str, ...] = ("no_presence", "presence", SENSOR_FAULT)
    range_rows: int = 0  # of the images that count; 0 for all

    @property
    def params(self) -> dict[str, Any]:
        names = ("thresholds", "min_contrast", "hold_frames", "range_rows")
        return {name: getattr(self, name) for name in names}

    def measure(self, tensors: Tensors) -> NDArray[Any]:
        return error_sums(self.classes, tensors)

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
                yield SENSOR_FAULT
                continue
            if self.accepts(error, window.contrast):
                last_seen = window.frame
            held = last_seen is not None and window.frame - last_seen <= self.hold_frames
            yield self.label_names[int(held)]


@dataclass(frozen=True)
class ClassifierHead:
    """The class with the highest score, if that is high enough."""

    kind: ClassVar[str] = "classifier"
    measures: ClassVar[str] = "scores"
    classes: tuple[str, ...]
    output: str
    min_score: float  # a code, or for a float network a real value
    min_contrast: int

    @property
    def label_names(self) -> tuple[str, ...]:
        return (*self.classes, UNKNOWN, SENSOR_FAULT)

    @property
    def params(self) -> dict[str, Any]:
        return {"min_score": self.min_score, "min_contrast": self.min_contrast}

    def measure(self, tensors: Tensors) -> NDArray[Any]:
        return tensors[self.output].reshape(-1, len(self.classes))

    def choose(self, scores: NDArray[Any]) -> NDArray[np.intp]:
        """Indices into `label_names`."""
        sure = scores.max(axis=-1) >= self.min_score
        return np.where(sure, scores.argmax(axis=-1), len(self.classes))

    def labels(self, windows: Iterable[Window], scores: Iterable[NDArray[Any]]) -> Iterator[str]:
        for window, own in zip(windows, scores, strict=True):
            label = self.label_names[self.choose(own)]
            yield (
                SENSOR_FAULT
                if window.fault
                else label
                if window.contrast >= self.min_contrast
                else UNKNOWN
            )


Head = ReconstructionHead | ClassifierHead


def hold_frames(hold_s: float, spec: FrontEnd) -> int:
    if not 0 <= hold_s <= _MAX_HOLD_S:
        raise InputError(f"--hold must be between 0 and {_MAX_HOLD_S} seconds, not {hold_s:g}.")
    return round(hold_s / spec.radar.frame_period_s)


def within_range(
    images: NDArray[np.int8], contrast: NDArray[Any] | int, rows: int
) -> tuple[NDArray[np.int8], NDArray[np.int64]]:
    """Keeps `rows` rows, stretched over the whole range again, and lets the last of them fade out.

    An echo fades much like that, whereas a sudden black edge would make a person look strange.
    """
    if not 0 < rows < images.shape[-2]:
        return images, np.asarray(contrast)
    levels = images[..., :rows, :].astype(np.int32) + 128
    top = levels.max(axis=(-2, -1), keepdims=True)
    result = np.zeros(images.shape, np.int32)
    result[..., :rows, :] = levels * ((255 << 16) // np.maximum(top, 1)) + 2**15 >> 16
    for row in range(rows, images.shape[-2]):
        result[..., row, :] = result[..., row - 1, :] * 7 >> 3
    return (result - 128).astype(np.int8), contrast * top[..., 1, 0, 0].astype(np.int64) // 255


def error_sums(classes: Mapping[str, Mapping[str, str]], tensors: Tensors) -> NDArray[Any]:
    """(samples, classes), in squared pixel steps, from int8 or float inputs and outputs."""

    def steps(name: str) -> NDArray[Any]:
        values = tensors[name].reshape(len(tensors[name]), -1)
        return values.astype(np.int64) if values.dtype == np.int8 else values / PIXEL_STEP

    sums = [
        sum(np.sum((steps(output) - steps(image)) ** 2, axis=1) for output, image in pairs.items())
        for pairs in classes.values()
    ]
    return np.stack(sums, axis=1)


def measure_windows(
    head: Head, predict: Callable[[Tensors], Tensors], windows: Sequence[Window]
) -> NDArray[Any]:
    images = np.stack([window.images for window in windows])
    codes = {name: images[:, index, :, :, None] for index, name in enumerate(IMAGES)}
    return head.measure({**codes, **predict(codes)})
