"""The sizes and tables of the front end for motion in a room."""

import math
from dataclasses import dataclass

import numpy as np

from radarc.dsp.base import Spec
from radarc.dsp.stages import centred_bins, hann, power_of_two
from radarc.errors import InputError
from radarc.fixedpoint import Ints, to_q31
from radarc.radar.config import ADC_MAX, RadarConfig

IMAGES = ("macro", "micro")
STACKED_FRAMES = 8
MAX_WINDOW_FRAMES = 4096

_ROW_M = 0.15
_COLUMN_M_S = 0.1
_MTI_S = 0.4


@dataclass(frozen=True)
class FrontEnd(Spec):
    """Raw frames to a macro and a micro range-Doppler image, each `size` pixels square.

    Nothing can overflow: a chirp is scaled to below 2^29, and each filter's absolute taps sum to
    at most 1, or to 1/2 where a sum or difference of two values goes with it. Every value in an
    FFT is a sum of its inputs turned by unit factors, so it stays below the same bound.
    """

    kind = "motion"
    images = IMAGES
    radar: RadarConfig
    size: int
    hop_frames: int
    window_hops: int

    @classmethod
    def timed(
        cls, radar: RadarConfig, size: int, window_s: float, hop_s: float | None = None
    ) -> FrontEnd:
        """Without a hop, the one nearest to a second that divides the window is taken."""
        period = radar.frame_period_s
        if not 2 * period <= window_s <= MAX_WINDOW_FRAMES * period:
            raise InputError(
                f"--window must be between {2 * period:g} and {MAX_WINDOW_FRAMES * period:g} s "
                f"(2 to {MAX_WINDOW_FRAMES} frames), not {window_s:g}."
            )
        if hop_s is None:
            hop_frames = max(1, round(window_s / max(round(window_s), 1) / period))
        elif 0 < hop_s <= window_s:
            hop_frames = max(1, round(hop_s / period))
        else:
            raise InputError(f"--hop must be above 0 and at most the window, not {hop_s:g} s.")
        spec = cls(radar, size, hop_frames, max(1, round(window_s / (hop_frames * period))))
        if hop_s is not None and abs(spec.window_s - window_s) > max(0.05 * window_s, period):
            raise InputError(
                f"A window of {window_s:g} s is no whole number of hops of {spec.hop_s:g} s "
                f"({hop_frames} frames). Choose a --hop that divides the window."
            )
        return spec

    @property
    def image_shape(self) -> tuple[int, int]:
        return self.size, self.size

    @property
    def range_fft(self) -> int:
        """Zero-padded where the bandwidth alone would give rows far taller than usual."""
        wanted = min(2 * self.radar.max_range_m / (1.45 * _ROW_M), 2 * self.radar.samples)
        return power_of_two(max(self.radar.samples, 2 * self.size, wanted))

    @property
    def range_pool(self) -> int:
        bin_m = 2 * self.radar.max_range_m / self.range_fft
        return min(max(round(_ROW_M / bin_m), 1), self.range_fft // 2 // self.size)

    @property
    def range_bins(self) -> int:
        """Bins 1 to this are kept."""
        return self.size * self.range_pool

    @property
    def max_range_m(self) -> float:
        return 2 * self.radar.max_range_m * self.range_bins / self.range_fft

    @property
    def doppler_fft(self) -> int:
        return power_of_two(max(self.radar.chirps, self.size))

    @property
    def doppler_pool(self) -> int:
        bin_m_s = 2 * self.radar.max_speed_m_s / self.doppler_fft
        return min(max(round(_COLUMN_M_S / bin_m_s), 1), self.doppler_fft // self.size)

    @property
    def macro_bins(self) -> Ints:
        return centred_bins(self.size, self.doppler_pool, self.doppler_fft)

    @property
    def micro_bins(self) -> Ints:
        return centred_bins(self.size, 1, self.size)

    @property
    def chirp_groups(self) -> int:
        """How many samples the sinc filter makes of a frame's chirps."""
        return min(self.radar.chirps, 2)

    @property
    def sample_shift(self) -> int:
        return 29 - (self.radar.rx * ADC_MAX).bit_length()

    @property
    def mti_shift(self) -> int:
        """The background moves by this power of two of its error, each frame."""
        return max(round(math.log2(_MTI_S / self.radar.frame_period_s)), 1)

    @property
    def sum_shift(self) -> int:
        """Keeps a hop's sum of magnitudes, each below 2^29, within 31 bits."""
        return max((self.hop_frames - 1).bit_length() - 2, 0)

    @property
    def range_window(self) -> Ints:
        return hann(self.radar.samples, 0.5)

    @property
    def macro_window(self) -> Ints:
        return hann(self.radar.chirps, 0.49)

    @property
    def micro_window(self) -> Ints:
        return hann(STACKED_FRAMES * self.chirp_groups, 0.49)

    @property
    def sinc_filter(self) -> Ints:
        """The sinc's main lobe over one group of chirps."""
        lobe = np.sinc(np.linspace(-1, 1, self.radar.chirps // self.chirp_groups + 2)[1:-1])
        return to_q31(lobe / lobe.sum())
