"""I and Q of chirps without a pause, to a range-Doppler matrix on a fixed logarithmic scale.

`kernels/range_doppler.c` is its twin.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from radarc.dsp import stages
from radarc.dsp.base import FrameSource, Spec, Window
from radarc.errors import InputError
from radarc.fixedpoint import Ints, mul_q31
from radarc.radar.config import RadarConfig

IQ_SHIFT = 16  # Each part stays below 2^28, and so a complex value below 2^29.
# The codes span 16 octaves, from about the ADC's noise to its full scale.
LEVEL_FLOOR, LEVEL_SHIFT = 9 << stages.LOG_BITS, stages.LOG_BITS - 4
MIN_CHIRPS, MAX_CHIRPS = 8, 1024
_COLUMN_M_S = 0.047


@dataclass(frozen=True)
class RangeDoppler(Spec):
    """One matrix for each frame, of the latest `chirps` chirps. Clutter stays in it."""

    kind = "range_doppler"
    images = ("matrix",)
    hop_frames = 1
    radar: RadarConfig
    rows: int
    columns: int
    chirps: int

    def __post_init__(self) -> None:
        radar, frame_s = self.radar, self.radar.chirps * self.radar.chirp_period_s
        if not radar.iq or abs(frame_s / radar.frame_period_s - 1) > 0.01:
            raise InputError(
                "This model needs I and Q of chirps that follow each other without a pause, as "
                'Ancortek records them. In a configuration, set "rx": 2 and "iq": 1.'
            )
        if not MIN_CHIRPS <= self.chirps <= MAX_CHIRPS:
            least, most = (count * radar.chirp_period_s for count in (MIN_CHIRPS, MAX_CHIRPS))
            raise InputError(
                f"--window must be between {least:g} and {most:g} s ({MIN_CHIRPS} to "
                f"{MAX_CHIRPS} chirps)."
            )

    @property
    def window_hops(self) -> int:  # type: ignore[override]
        return -(-self.chirps // self.radar.chirps)

    @property
    def window_s(self) -> float:
        return self.chirps * self.radar.chirp_period_s

    @property
    def image_shape(self) -> tuple[int, int]:
        return self.rows, self.columns

    @property
    def range_fft(self) -> int:
        return stages.power_of_two(max(self.radar.samples, 2 * self.rows))

    @property
    def max_range_m(self) -> float:
        return 2 * self.radar.max_range_m * self.rows / self.range_fft

    @property
    def doppler_fft(self) -> int:
        return stages.power_of_two(max(self.chirps, self.columns, self._wanted_bins))

    @property
    def doppler_pool(self) -> int:
        return min(max(self.doppler_fft // self._wanted_bins, 1), self.doppler_fft // self.columns)

    @property
    def doppler_bins(self) -> Ints:
        return stages.centred_bins(self.columns, self.doppler_pool, self.doppler_fft)

    @property
    def range_window(self) -> Ints:
        return stages.hann(self.radar.samples, 0.49)

    @property
    def doppler_window(self) -> Ints:
        return stages.hann(self.chirps, 0.49)

    @property
    def _wanted_bins(self) -> int:
        """So that a column is about the same speed, whatever the sensor and the window."""
        wanted = 2 * self.radar.max_speed_m_s / _COLUMN_M_S
        return min(stages.power_of_two(max(wanted / 1.41, 1)), MAX_CHIRPS)


def range_doppler_windows(spec: RangeDoppler, frames: FrameSource) -> Iterator[Window]:
    """The contrast is the level of the brightest pixel."""
    spectra: deque[Ints] = deque(maxlen=spec.window_hops)
    faults: deque[bool] = deque(maxlen=spec.window_hops)
    for index, (frame, is_faulty) in enumerate(stages.checked_frames(frames)):
        faults.append(is_faulty)
        scaled = frame << IQ_SHIFT
        centred = scaled - scaled.sum(axis=-1, keepdims=True) // spec.radar.samples
        ranges = stages.fft(mul_q31(centred, spec.range_window), spec.range_fft)
        spectra.append(ranges[..., 1 : spec.rows + 1].swapaxes(1, 2))
        if len(spectra) == spec.window_hops:
            slow_time = np.concatenate(spectra, axis=-1)[..., -spec.chirps :]
            magnitudes = stages.doppler_magnitudes(
                slow_time, spec.doppler_window, spec.doppler_fft, spec.doppler_bins, 0
            )
            levels = stages.logarithm(magnitudes.reshape(1, *spec.image_shape, -1).sum(axis=-1) + 1)
            codes = np.clip(levels - LEVEL_FLOOR >> LEVEL_SHIFT, 0, 255) - 128
            yield Window(index, codes.astype(np.int8), int(levels.max()), any(faults))
