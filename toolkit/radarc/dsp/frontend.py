"""ADC frames to int8 images, in integers alone. `kernels/frontend.c` is its twin.

Complex values carry their two parts on the first axis.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from radarc.dsp.spec import (
    CHECKED_CHIRP_STEP,
    DEAD_SWING,
    FAULTY_SHARE,
    LOG_BITS,
    LOG_CORRECTION,
    MAGNITUDE_LINES,
    SATURATED_SHARE,
    STACKED_FRAMES,
    FrontEnd,
    bit_reversed,
    twiddles,
)
from radarc.fixedpoint import Ints, mul_q31, to_q31
from radarc.radar.config import ADC_MAX

_MANTISSA = (1 << LOG_BITS) - 1


@dataclass(frozen=True)
class Window:
    """What the front end hands to the network and the head."""

    frame: int  # the index of its last frame
    images: NDArray[np.int8]  # (2, range, Doppler): macro, then micro
    contrast: int  # the micro image's span before normalisation, in 1/1024 octaves
    fault: bool


class FrameSource(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, frames: slice, /) -> NDArray[np.uint16]: ...


def windows(spec: FrontEnd, frames: FrameSource) -> Iterator[Window]:
    """The windows of a recording of shape (frames, rx, chirps, samples), one for each hop."""
    motion = _Motion(spec)
    sums: deque[Ints] = deque(maxlen=spec.window_hops)
    faults: deque[bool] = deque(maxlen=spec.window_hops)
    for end in range(spec.hop_frames, len(frames) + 1, spec.hop_frames):
        hop = frames[end - spec.hop_frames : end].astype(np.int64)
        combined = hop.sum(axis=1) % (1 << (29 - spec.sample_shift))
        macro, micro, faulty = motion.separate(
            _range_spectra(spec, combined), _unhealthy(hop, combined)
        )
        images = (
            _doppler_sum(spec, macro, spec.macro_window, spec.doppler_fft, spec.macro_bins),
            _doppler_sum(spec, micro, spec.micro_window, spec.size, spec.micro_bins),
        )
        sums.append(_unpack(_pack(np.stack(images) + 1)))
        faults.append(FAULTY_SHARE * faulty >= len(hop))
        if len(sums) == spec.window_hops:
            pixels, spans = _normalise(np.sum(sums, axis=0))
            yield Window(end - 1, pixels, int(spans[1]), any(faults))


def _unhealthy(frames: Ints, combined: Ints) -> NDArray[np.bool_]:
    """Frames with a flat or saturated chirp among those that are checked."""
    _, rx, chirps, samples = frames.shape
    chosen = [*range(0, chirps, CHECKED_CHIRP_STEP), chirps - 1]
    checked = frames[:, :, chosen]
    at_rail = np.sum((checked == 0) | (checked >= ADC_MAX), axis=(1, 3))
    flat = np.ptp(combined[:, chosen], axis=-1) <= DEAD_SWING * rx
    return np.any(flat | (at_rail * SATURATED_SHARE >= rx * samples), axis=1)


def _fft(values: Ints, size: int) -> Ints:
    """Radix 2, decimation in frequency, unscaled, along the last axis, which is zero-padded."""
    data = np.zeros((*values.shape[:-1], size), np.int64)
    data[..., : values.shape[-1]] = values
    table = twiddles(size)
    half = size // 2
    while half:
        pairs = data.reshape(*data.shape[:-1], -1, 2, half)
        upper, lower = pairs[..., 0, :], pairs[..., 1, :]
        real, imag = upper - lower
        upper += lower
        # Below 2^30, a factor of one step less than 1 changes nothing, so the C may skip it.
        cos, sin = table[:: size // (2 * half)].T
        lower[0] = mul_q31(real, cos) + mul_q31(imag, sin)
        lower[1] = mul_q31(imag, cos) + mul_q31(real, -sin)
        half //= 2
    return data[..., bit_reversed(size)]


def _range_spectra(spec: FrontEnd, combined: Ints) -> Ints:
    """(2, frames, range, chirps). Two real chirps share one complex FFT."""
    count, chirps, samples = combined.shape
    scaled = combined << spec.sample_shift
    mean = scaled.sum(axis=-1, keepdims=True) // samples
    tapered = np.pad(mul_q31(scaled - mean, spec.range_window), ((0, 0), (0, chirps % 2), (0, 0)))
    both = _fft(np.stack([tapered[:, 0::2], tapered[:, 1::2]]), spec.range_fft)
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
    parts = np.abs(_fft(mul_q31(slow_time, window), size)[..., bins])
    larger, smaller = parts.max(axis=0), parts.min(axis=0)
    lines = MAGNITUDE_LINES >> spec.sum_shift
    magnitude = np.max([mul_q31(larger, a) + mul_q31(smaller, b) for a, b in lines], axis=0)
    return magnitude.reshape(-1, spec.size, spec.range_pool, spec.size, len(bins) // spec.size).sum(
        axis=(0, 2, 4)
    )


def _pack(values: Ints) -> Ints:
    """Positive sums in 16 bits: the position of the leading one, and the ten bits after it."""
    exponent = np.searchsorted(1 << np.arange(63), values, side="right") - 1
    return exponent << LOG_BITS | (values << LOG_BITS >> exponent) & _MANTISSA


def _unpack(codes: Ints) -> Ints:
    return (codes & _MANTISSA | 1 << LOG_BITS) << (codes >> LOG_BITS) >> LOG_BITS


def _normalise(sums: Ints) -> tuple[NDArray[np.int8], Ints]:
    """Logarithms stretched over the whole int8 range, and the span of each image."""
    codes = _pack(sums)
    logs = codes + LOG_CORRECTION[(codes & _MANTISSA) >> (LOG_BITS - 8)]
    logs -= logs.min(axis=(1, 2), keepdims=True)
    span = logs.max(axis=(1, 2), keepdims=True)
    gain = (255 << 16) // np.maximum(span, 1)
    return (((logs * gain + (1 << 15)) >> 16) - 128).astype(np.int8), span.ravel()
