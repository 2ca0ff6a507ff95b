"""ADC frames to macro and micro images, in integers alone. `kernels/motion.c` is its twin.

Complex values carry their two parts on the first axis.
"""

from collections import deque
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from radarc.dsp import stages
from radarc.dsp.base import FrameSource, Window
from radarc.dsp.spec import STACKED_FRAMES, FrontEnd
from radarc.fixedpoint import Ints, mul_q31, to_q31


def motion_windows(spec: FrontEnd, frames: FrameSource) -> Iterator[Window]:
    """The windows of a recording of shape (frames, rx, chirps, samples), one for each hop.

    The contrast is the span of the micro image before it is normalised.
    """
    motion = _Motion(spec)
    sums: deque[Ints] = deque(maxlen=spec.window_hops)
    faults: deque[bool] = deque(maxlen=spec.window_hops)
    for end in range(spec.hop_frames, len(frames) + 1, spec.hop_frames):
        hop = frames[end - spec.hop_frames : end].astype(np.int64)
        macro, micro, faulty = motion.separate(
            _range_spectra(spec, stages.combine(hop)), stages.unhealthy(hop)
        )
        images = (
            _doppler_sum(spec, macro, spec.macro_window, spec.doppler_fft, spec.macro_bins),
            _doppler_sum(spec, micro, spec.micro_window, spec.size, spec.micro_bins),
        )
        sums.append(stages.unpack(stages.pack(np.stack(images) + 1)))
        faults.append(stages.FAULTY_SHARE * faulty >= len(hop))
        if len(sums) == spec.window_hops:
            pixels, spans = _normalise(np.sum(sums, axis=0))
            yield Window(end - 1, pixels, int(spans[1]), any(faults))


def _range_spectra(spec: FrontEnd, combined: Ints) -> Ints:
    """(2, frames, range, chirps). Two real chirps share one complex FFT."""
    count, chirps, samples = combined.shape
    scaled = combined << spec.sample_shift
    mean = scaled.sum(axis=-1, keepdims=True) // samples
    tapered = np.pad(mul_q31(scaled - mean, spec.range_window), ((0, 0), (0, chirps % 2), (0, 0)))
    both = stages.fft(np.stack([tapered[:, 0::2], tapered[:, 1::2]]), spec.range_fft)
    bins = np.arange(1, spec.range_bins + 1)
    (real, imag), (mirror_real, mirror_imag) = both[..., bins], both[..., -bins]
    even, odd = (real + mirror_real, imag - mirror_imag), (imag + mirror_imag, mirror_real - real)
    spectra = np.stack([even, odd], axis=3).reshape(2, count, -1, spec.range_bins)
    return spectra[:, :, :chirps].swapaxes(2, 3)


class _Motion:
    """Removes what stands still: by MTI for the macro image, by the stack's mean for the micro."""

    def __init__(self, spec: FrontEnd) -> None:
        self._spec = spec
        self._stack: deque[Ints] = deque(maxlen=STACKED_FRAMES)
        self._background = np.zeros(0, np.int64)

    def separate(self, spectra: Ints, unhealthy: NDArray[np.bool_]) -> tuple[Ints, Ints, int]:
        """The slow-time inputs of both Doppler FFTs, and how many frames were left out.

        A faulty frame's step would ring in the filters and look like motion.
        """
        groups, sinc = self._spec.chirp_groups, self._spec.sinc_filter
        grouped = spectra[..., : groups * len(sinc)].reshape(*spectra.shape[:-1], groups, -1)
        macro = np.zeros_like(spectra)
        micro = np.zeros((*spectra.shape[:-1], STACKED_FRAMES * groups), np.int64)
        faulty = 0
        for index, filtered in enumerate(mul_q31(grouped, sinc).sum(axis=-1).swapaxes(0, 1)):
            if unhealthy[index] or any(np.array_equal(filtered, old) for old in self._stack):
                faulty += 1
                continue
            if not self._stack:
                self._stack.extend([filtered] * STACKED_FRAMES)
                self._background = _mean(filtered)
            self._stack.append(filtered)
            stacked = np.concatenate(self._stack, axis=-1)
            micro[:, index] = stacked - _mean(stacked)
            macro[:, index] = spectra[:, index] - self._background
            self._background += (_mean(filtered) - self._background) >> self._spec.mti_shift
        return macro, micro, faulty


def _mean(values: Ints) -> Ints:
    return mul_q31(values, to_q31(1 / values.shape[-1])).sum(axis=-1, keepdims=True)


def _doppler_sum(spec: FrontEnd, slow_time: Ints, window: Ints, size: int, bins: Ints) -> Ints:
    """One hop's sum of magnitudes, pooled to the image's rows and columns."""
    magnitude = stages.doppler_magnitudes(slow_time, window, size, bins, spec.sum_shift)
    return magnitude.reshape(-1, spec.size, spec.range_pool, spec.size, len(bins) // spec.size).sum(
        axis=(0, 2, 4)
    )


def _normalise(sums: Ints) -> tuple[NDArray[np.int8], Ints]:
    """Logarithms stretched over the whole int8 range, and the span of each image."""
    logs = stages.logarithm(sums)
    logs -= logs.min(axis=(1, 2), keepdims=True)
    span = logs.max(axis=(1, 2), keepdims=True)
    gain = (255 << 16) // np.maximum(span, 1)
    return (((logs * gain + (1 << 15)) >> 16) - 128).astype(np.int8), span.ravel()
