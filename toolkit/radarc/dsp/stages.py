"""The integer steps that front ends share. Complex values have their parts on the first axis."""

import math
from collections import deque
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from radarc.dsp.base import FrameSource
from radarc.fixedpoint import Ints, mul_q31, to_q31
from radarc.radar.config import ADC_MAX

LOG_BITS = 10  # Logarithms and packed sums have this many bits an octave.
CHECKED_CHIRP_STEP = 8
DEAD_SWING = 8  # ADC counts an antenna: a live sensor's leakage alone is several times more
SATURATED_SHARE = 8  # A chirp with one sample in this many at a rail is saturated.
FAULTY_SHARE = 4  # A hop with one faulty frame in this many is a sensor fault.
HASH_FACTOR, HASHED_FRAMES = 31, 4
_MANTISSA = (1 << LOG_BITS) - 1

# |z| is about the largest of cos(a) * larger part + sin(a) * smaller part: at most 0.9% low.
_ANGLES = (np.arange(3) + 0.5) * np.pi / 12
MAGNITUDE_LINES = to_q31(np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1))

# What turns a linear mantissa into its logarithm, indexed by the top eight bits.
_MANTISSAS = (np.arange(256) + 0.5) / 256
LOG_CORRECTION = np.round((np.log2(1 + _MANTISSAS) - _MANTISSAS) * 2**LOG_BITS).astype(np.int64)


def power_of_two(at_least: float) -> int:
    return 1 << (math.ceil(at_least) - 1).bit_length()


def hann(length: int, total: float) -> Ints:
    window = np.hanning(length + 2)[1:-1]
    return to_q31(window * total / window.sum())


def bit_reversed(size: int) -> Ints:
    """Where the FFT leaves each bin."""
    bits = size.bit_length() - 1
    return np.array([int(f"{index:0{bits}b}"[::-1], 2) for index in range(size)])


def twiddles(size: int) -> Ints:
    """Cosine and sine of the first half turn. A smaller FFT takes every n-th row."""
    angle = 2 * np.pi * np.arange(size // 2) / size
    return to_q31(np.stack([np.cos(angle), np.sin(angle)], axis=1))


def combine(frames: Ints) -> Ints:
    """The sum of the antennas. The mask changes nothing unless samples exceed 12 bits."""
    return frames.sum(axis=1) % (1 << (frames.shape[1] * ADC_MAX).bit_length())


def unhealthy(frames: Ints) -> NDArray[np.bool_]:
    """Frames with a flat or saturated chirp among those that are checked."""
    _, rx, chirps, samples = frames.shape
    chosen = [*range(0, chirps, CHECKED_CHIRP_STEP), chirps - 1]
    checked = frames[:, :, chosen]
    at_rail = np.sum((checked == 0) | (checked >= ADC_MAX), axis=(1, 3))
    flat = np.ptp(combine(checked), axis=-1) <= DEAD_SWING * rx
    return np.any(flat | (at_rail * SATURATED_SHARE >= rx * samples), axis=1)


def checked_frames(frames: FrameSource) -> Iterator[tuple[Ints, bool]]:
    """Each frame in 12 bits, and whether it is unhealthy or starts as one of the last few did."""
    hashes = deque([0] * HASHED_FRAMES, HASHED_FRAMES)
    for index in range(len(frames)):
        frame = frames[index : index + 1].astype(np.int64)
        values = frame[0, :, 0].T.ravel().astype(np.uint32)
        powers = np.cumprod(np.full(len(values), HASH_FACTOR, np.uint32), dtype=np.uint32)
        own = int(np.sum(values * powers[::-1], dtype=np.uint32))
        yield frame[0] & ADC_MAX, bool(unhealthy(frame)[0]) or own in hashes
        hashes.append(own)


def fft(values: Ints, size: int) -> Ints:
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


def doppler_magnitudes(slow_time: Ints, window: Ints, size: int, bins: Ints, shift: int) -> Ints:
    parts = np.abs(fft(mul_q31(slow_time, window), size)[..., bins])
    larger, smaller = parts.max(axis=0), parts.min(axis=0)
    lines = MAGNITUDE_LINES >> shift
    return np.max([mul_q31(larger, a) + mul_q31(smaller, b) for a, b in lines], axis=0)


def centred_bins(columns: int, pool: int, size: int) -> Ints:
    """The bins of an FFT that make up an image's columns, with rest at column `columns / 2`."""
    return (np.arange(columns * pool) - columns * pool // 2 - pool // 2) % size


def pack(values: Ints) -> Ints:
    """Positive sums in 16 bits: the position of the leading one, and the ten bits after it."""
    exponent = np.searchsorted(1 << np.arange(63), values, side="right") - 1
    return exponent << LOG_BITS | (values << LOG_BITS >> exponent) & _MANTISSA


def unpack(codes: Ints) -> Ints:
    return (codes & _MANTISSA | 1 << LOG_BITS) << (codes >> LOG_BITS) >> LOG_BITS


def logarithm(values: Ints) -> Ints:
    """Of positive values, in 1/1024 octaves."""
    codes = pack(values)
    return codes + LOG_CORRECTION[(codes & _MANTISSA) >> (LOG_BITS - 8)]
