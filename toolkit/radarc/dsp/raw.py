"""ADC frames as they are, centred and scaled to int8. `kernels/raw.c` is its twin."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from radarc.dsp import stages
from radarc.dsp.base import FrameSource, Spec, Window
from radarc.errors import InputError
from radarc.fixedpoint import Ints
from radarc.radar.config import RadarConfig

FRACTION_BITS = 4  # Levels are in sixteenths of a count.
NEAR_LENGTH, TAP_BITS = 16, 8
_MIN_SAMPLES = 32


@dataclass(frozen=True)
class RawFrames(Spec):
    """An image's row is a chirp, with the antenna changing fastest.

    With `near_only` there is one row: the frame's mean chirp, low-passed to keep near echoes.
    """

    kind = "raw"
    images = ("frame",)
    pixel = (1 / 32, 0)
    hop_frames, window_hops = 1, 4  # The image is of the last frame alone.
    radar: RadarConfig
    near_only: bool
    background: tuple[int, ...]  # the sensor's own leakage, for each value of a chirp
    shift: int  # from levels to codes

    def __post_init__(self) -> None:
        radar = self.radar
        if radar.samples < _MIN_SAMPLES or radar.iq:
            raise InputError(f"This model needs {_MIN_SAMPLES} or more real samples a chirp.")
        fits = len(self.background) == radar.rx * radar.samples and 1 <= self.shift <= 16
        if not fits or max(map(abs, self.background)) >= 1 << 16:
            raise InputError("The model's background does not fit its sensor. Train it again.")

    @property
    def image_shape(self) -> tuple[int, int]:
        rx, chirps, samples = self.radar.frame_shape
        return (1, NEAR_LENGTH * rx) if self.near_only else (chirps, samples * rx)

    @property
    def shape_by_antenna(self) -> tuple[int, int, int]:
        """The image as (chirps, samples, rx)."""
        rows, columns = self.image_shape
        return rows, columns // self.radar.rx, self.radar.rx

    @property
    def near_taps(self) -> Ints:
        window = np.hanning(self.radar.samples // 4 + 2)[1:-1]
        return np.round(window / window.sum() * 2**TAP_BITS).astype(np.int64)

    @property
    def near_stride(self) -> int:
        return (self.radar.samples - len(self.near_taps)) // (NEAR_LENGTH - 1)

    @property
    def near_places(self) -> Ints:
        """(NEAR_LENGTH, taps): the sample that each tap reads."""
        return self.near_stride * np.arange(NEAR_LENGTH)[:, None] + np.arange(len(self.near_taps))

    @property
    def max_range_m(self) -> float:
        """The low-pass has its first null at the eighth range bin."""
        return 8 * self.radar.range_resolution_m if self.near_only else self.radar.max_range_m

    def levels(self, sums: Ints, count: int) -> Ints:
        """From sums of `count` chirps (..., samples, rx), less their mean and the background."""
        levels = (sums << FRACTION_BITS) // count
        mean = levels.sum(axis=-2, keepdims=True) // self.radar.samples
        return levels - mean - np.reshape(self.background, sums.shape[-2:])

    def near(self, chirps: Ints) -> Ints:
        """From a frame (chirps, samples, rx) to (NEAR_LENGTH, rx)."""
        levels = self.levels(chirps.sum(axis=0), len(chirps))
        return self.near_taps @ levels[self.near_places] >> TAP_BITS


def raw_windows(spec: RawFrames, frames: FrameSource) -> Iterator[Window]:
    """The contrast is the RMS change of the near echoes over the window, in sixteenths of a count.

    A face is never quite still, and an object is.
    """
    echoes: deque[Ints] = deque(maxlen=spec.window_hops)
    faults: deque[bool] = deque(maxlen=spec.window_hops)
    for index, (frame, is_faulty) in enumerate(stages.checked_frames(frames)):
        chirps = np.moveaxis(frame, 0, -1)
        swings = np.ptp(chirps.sum(axis=0), axis=0)
        faults.append(is_faulty or bool(swings.min() <= stages.DEAD_SWING * len(chirps)))
        echoes.append(near := spec.near(chirps))
        if len(echoes) == spec.window_hops:
            levels = near if spec.near_only else spec.levels(chirps, 1)
            codes = np.clip(levels + (1 << spec.shift - 1) >> spec.shift, -128, 127).astype(np.int8)
            power = np.asarray(np.sum((near - echoes[0]) ** 2) // near.size + 1)
            contrast = int(stages.logarithm(power)) // 2
            yield Window(index, codes.reshape(1, *spec.image_shape), contrast, any(faults))
