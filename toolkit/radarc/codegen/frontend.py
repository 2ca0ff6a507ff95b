"""The constants and tables that the C front end is compiled with."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from radarc.dsp import spec as dsp
from radarc.fixedpoint import to_q31
from radarc.radar.config import ADC_MAX

_BATCH = 8  # FFTs side by side: one AVX2 vector, or two NEON vectors


@dataclass(frozen=True)
class _Array:
    kind: str
    name: str
    shape: tuple[int, ...]
    purpose: str = "front end's buffers"

    @property
    def nbytes(self) -> int:
        return np.dtype(self.kind).itemsize * prod(self.shape)

    def __str__(self) -> str:
        return f"{self.kind}_t {self.name}{''.join(f'[{n}]' for n in self.shape)}"


def _largest_fft(spec: dsp.FrontEnd) -> int:
    return max(spec.range_fft, spec.doppler_fft)


def _work_arrays(spec: dsp.FrontEnd) -> list[_Array]:
    """These share their memory."""
    return [
        _Array("int32", "fft", (_largest_fft(spec), 2, _BATCH)),
        _Array("int32", "filtered", (spec.chirp_groups, 2, spec.range_bins)),
        _Array("uint16", "logs", (spec.size**2,)),
    ]


def _state_arrays(spec: dsp.FrontEnd) -> list[_Array]:
    radar, spectrum = spec.radar, (2, spec.range_bins)
    return [
        _Array("int32", "means", (2, _BATCH)),
        _Array(
            "int32",
            "spectra",
            (radar.chirps + radar.chirps % 2, *spectrum),
            "one frame's range spectra",
        ),
        _Array("int32", "stack", (len(spec.micro_window), *spectrum)),
        _Array("int32", "mean", spectrum),
        _Array("int32", "background", spectrum),
        _Array(
            "int32",
            "macro_sums",
            (len(spec.macro_bins), spec.range_bins),
            "sums of the current hop",
        ),
        _Array("int32", "micro_sums", (spec.size, spec.range_bins), "sums of the current hop"),
        _Array(
            "uint16",
            "hops",
            (2, spec.window_hops, spec.size**2),
            "sliding sum: two images for each hop",
        ),
        _Array("uint16", "partial", (radar.rx * radar.samples,)),
    ]


def state_consumers(spec: dsp.FrontEnd) -> dict[str, int]:
    """The state's bytes by purpose, less its few counters."""
    work = max(_work_arrays(spec), key=lambda array: array.nbytes)
    found: Counter[str] = Counter()
    for array in (work, _Array("int8", "images", (2, spec.size**2)), *_state_arrays(spec)):
        found[array.purpose] += array.nbytes
    return dict(found)


def front_end_context(spec: dsp.FrontEnd) -> dict[str, Any]:
    largest_fft = _largest_fft(spec)
    bins = np.arange(1, spec.range_bins + 1)
    constants = {
        "ADC_MAX": ADC_MAX,
        "BATCH": _BATCH,
        "SAMPLE_SHIFT": spec.sample_shift,
        "LARGEST_FFT": largest_fft,
        "RANGE_FFT": spec.range_fft,
        "RANGE_BINS": spec.range_bins,
        "RANGE_POOL": spec.range_pool,
        "DOPPLER_POOL": spec.doppler_pool,
        "MTI_SHIFT": spec.mti_shift,
        "CHIRP_GROUPS": spec.chirp_groups,
        "STACKED_FRAMES": dsp.STACKED_FRAMES,
        "MAGNITUDE_LINES": len(dsp.MAGNITUDE_LINES),
        "WINDOW_HOPS": spec.window_hops,
        "IMAGE_SIZE": spec.size,
        "LOG_BITS": dsp.LOG_BITS,
        "CHECKED_CHIRP_STEP": dsp.CHECKED_CHIRP_STEP,
        "FAULTY_SHARE": dsp.FAULTY_SHARE,
        "DEAD_SWING": dsp.DEAD_SWING,
        "SATURATED_SHARE": dsp.SATURATED_SHARE,
    }
    tables = {
        "twiddles": ("int32_t", dsp.twiddles(largest_fft)),
        "range_window": ("int32_t", spec.range_window),
        "macro_window": ("int32_t", spec.macro_window),
        "micro_window": ("int32_t", spec.micro_window),
        "sinc_filter": ("int32_t", spec.sinc_filter),
        "frame_mean_weight": ("int32_t", to_q31(1 / spec.chirp_groups)),
        "stack_mean_weight": ("int32_t", to_q31(1 / len(spec.micro_window))),
        "magnitude_lines": ("int32_t", dsp.MAGNITUDE_LINES >> spec.sum_shift),
        "range_places": ("uint16_t", dsp.bit_reversed(spec.range_fft)[np.stack([bins, -bins], 1)]),
        "macro_places": ("uint16_t", dsp.bit_reversed(spec.doppler_fft)[spec.macro_bins]),
        "micro_places": ("uint16_t", dsp.bit_reversed(spec.size)[spec.micro_bins]),
        "log_correction": ("uint8_t", dsp.LOG_CORRECTION),
    }
    return {
        "constants": constants,
        "tables": tables,
        "work_arrays": _work_arrays(spec),
        "state_arrays": _state_arrays(spec),
    }
