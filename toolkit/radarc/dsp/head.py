"""A network's outputs to decisions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from radarc.dsp.base import PIXEL_STEP, Spec, Window
from radarc.errors import InputError

type Tensors = Mapping[str, NDArray[Any]]
type Contrast = NDArray[np.integer] | int
SENSOR_FAULT, UNKNOWN = "sensor_fault", "unknown"
_MAX_HOLD_S = 86_400


class Head(ABC):
    """`values` are what `measure` gives: (windows, values), or one window's."""

    kind: ClassVar[str]  # Its twin is `kernels/KIND.c`.
    measures: ClassVar[str]  # the field of the C's result that holds the values
    classes: Collection[str]
    label_names: tuple[str, ...]
    min_contrast: int

    @property
    @abstractmethod
    def params(self) -> dict[str, Any]:
        """The C's struct of that name."""

    @abstractmethod
    def measure(self, tensors: Tensors) -> NDArray[Any]:
        """From a network's inputs and outputs, in int8 or in float."""

    @abstractmethod
    def scores(self, values: NDArray[Any]) -> NDArray[Any]:
        """(windows, classes). The lower, the more like that class."""

    @property
    @abstractmethod
    def limits(self) -> tuple[float, ...]:
        """The score up to which each class accepts."""

    @abstractmethod
    def verdicts(self, values: NDArray[Any], contrast: Contrast) -> NDArray[np.intp]:
        """For each window on its own: 0 if it is rejected, and else 1 more than what it shows."""

    @abstractmethod
    def labels(self, windows: Iterable[Window], values: Iterable[NDArray[Any]]) -> Iterator[str]:
        """The decisions of one stream."""

    @abstractmethod
    def edge_cases(self, values: list[int]) -> Iterator[tuple[dict[str, object], str]]:
        """Parameters that just accept and just reject a first window, each with its label."""

    @property
    def rejection(self) -> str:
        """The label for a window that no class accepts."""
        return self.label_names[-2]

    @property
    def value_names(self) -> list[str]:
        return list(self.classes)

    def score_unit(self, spec: Spec) -> float:
        """Turns a score into the paper's MSE."""
        return spec.score_per_error

    def accepts(self, values: NDArray[Any], contrast: Contrast) -> NDArray[np.bool_]:
        return self.verdicts(values, contrast) > 0


@dataclass(frozen=True)
class ReconstructionHead(Head):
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

    def scores(self, values: NDArray[Any]) -> NDArray[Any]:
        return values

    @property
    def limits(self) -> tuple[float, ...]:
        return self.thresholds

    @property
    def rejection(self) -> str:
        return self.label_names[0]

    def verdicts(self, values: NDArray[Any], contrast: Contrast) -> NDArray[np.intp]:
        return 1 * (np.any(values <= self.thresholds, axis=-1) & (contrast >= self.min_contrast))

    def edge_cases(self, values: list[int]) -> Iterator[tuple[dict[str, object], str]]:
        for early_exit, accepting in product((0, 1), (None, *range(len(values)))):
            limits = [error - (index != accepting) for index, error in enumerate(values)]
            if min(limits) >= 0:
                label = self.label_names[accepting is not None]
                yield {"thresholds": limits, "early_exit": early_exit}, label

    def labels(self, windows: Iterable[Window], values: Iterable[NDArray[Any]]) -> Iterator[str]:
        last_seen = None
        for window, error in zip(windows, values, strict=True):
            if window.fault:
                last_seen = None
                yield SENSOR_FAULT
                continue
            if self.accepts(error, window.contrast):
                last_seen = window.frame
            held = last_seen is not None and window.frame - last_seen <= self.hold_frames
            yield self.label_names[int(held)]


@dataclass(frozen=True)
class ClassifierHead(Head):
    """The class with the highest score, if that is high enough."""

    kind: ClassVar[str] = "classifier"
    measures: ClassVar[str] = "scores"
    classes: tuple[str, ...]
    output: str
    min_score: float  # a code, or for a float network a real value
    min_contrast: int
    otherwise: str = UNKNOWN

    @property
    def label_names(self) -> tuple[str, ...]:  # type: ignore[override]
        return (*self.classes, self.otherwise, SENSOR_FAULT)

    @property
    def params(self) -> dict[str, Any]:
        return {"min_score": self.min_score, "min_contrast": self.min_contrast}

    def measure(self, tensors: Tensors) -> NDArray[Any]:
        return tensors[self.output].reshape(-1, len(self.classes))

    def scores(self, values: NDArray[Any]) -> NDArray[Any]:
        return -values.astype(float)

    def score_unit(self, spec: Spec) -> float:
        return 1.0

    @property
    def limits(self) -> tuple[float, ...]:
        return (-self.min_score,) * len(self.classes)

    def verdicts(self, values: NDArray[Any], contrast: Contrast) -> NDArray[np.intp]:
        sure = (values.max(axis=-1) >= self.min_score) & (contrast >= self.min_contrast)
        return sure * (1 + values.argmax(axis=-1))

    def edge_cases(self, values: list[int]) -> Iterator[tuple[dict[str, object], str]]:
        yield {"min_score": max(values)}, self.classes[values.index(max(values))]
        yield {"min_score": max(values) + 1}, self.otherwise

    def labels(self, windows: Iterable[Window], values: Iterable[NDArray[Any]]) -> Iterator[str]:
        for window, own in zip(windows, values, strict=True):
            label = (self.otherwise, *self.classes)[self.verdicts(own, window.contrast)]
            yield SENSOR_FAULT if window.fault else label


def hold_frames(hold_s: float, spec: Spec) -> int:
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
    spec: Spec, head: Head, predict: Callable[[Tensors], Tensors], windows: Sequence[Window]
) -> NDArray[Any]:
    codes = spec.as_inputs(np.stack([window.images for window in windows]))
    return head.measure({**codes, **predict(codes)})
