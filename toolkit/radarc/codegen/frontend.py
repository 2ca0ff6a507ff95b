"""The constants and tables that the C front end is compiled with."""

from collections import Counter
from dataclasses import dataclass, field
from functools import singledispatch
from math import prod
from typing import Any

import numpy as np

from radarc.dsp import range_doppler, raw, stages
from radarc.dsp.base import Spec
from radarc.dsp.spec import STACKED_FRAMES, FrontEnd
from radarc.fixedpoint import Ints, to_q31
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


@dataclass(frozen=True)
class _Layout:
    constants: dict[str, int]
    tables: dict[str, tuple[str, Ints]]
    work: list[_Array]  # These share their memory.
    state: list[_Array]
    plans: dict[str, int] = field(default_factory=dict)  # each Doppler FFT's size


@singledispatch
def _layout(spec: Spec) -> _Layout:
    raise NotImplementedError(spec.kind)


def _with_ffts(spec: FrontEnd | range_doppler.RangeDoppler, bins: int, own: _Layout) -> _Layout:
    """What `doppler.h` and `images.h` need."""
    largest, (rows, columns) = max(spec.range_fft, spec.doppler_fft), spec.image_shape
    constants = {
        "BATCH": _BATCH,
        "LARGEST_FFT": largest,
        "RANGE_FFT": spec.range_fft,
        "RANGE_BINS": bins,
        "RANGE_POOL": bins // rows,
        "DOPPLER_POOL": spec.doppler_pool,
        "MAGNITUDE_LINES": len(stages.MAGNITUDE_LINES),
        "IMAGE_ROWS": rows,
        "IMAGE_COLUMNS": columns,
    }
    tables = {
        "twiddles": ("int32_t", stages.twiddles(largest)),
        "range_taper": ("int32_t", spec.range_window),
    }
    work = [
        _Array("int32", "fft", (largest, 2, _BATCH)),
        _Array("uint16", "logs", (rows * columns,)),
    ]
    state = [_Array("int32", "means", (2, _BATCH)), *own.state]
    return _Layout(
        constants | own.constants, tables | own.tables, work + own.work, state, own.plans
    )


@_layout.register
def _motion(spec: FrontEnd) -> _Layout:
    radar, spectrum, bins = spec.radar, (2, spec.range_bins), np.arange(1, spec.range_bins + 1)
    constants = {
        "SAMPLE_SHIFT": spec.sample_shift,
        "MTI_SHIFT": spec.mti_shift,
        "CHIRP_GROUPS": spec.chirp_groups,
        "STACKED_FRAMES": STACKED_FRAMES,
    }
    places = stages.bit_reversed
    tables = {
        "macro_taper": ("int32_t", spec.macro_window),
        "micro_taper": ("int32_t", spec.micro_window),
        "sinc_filter": ("int32_t", spec.sinc_filter),
        "frame_mean_weight": ("int32_t", to_q31(1 / spec.chirp_groups)),
        "stack_mean_weight": ("int32_t", to_q31(1 / len(spec.micro_window))),
        "magnitude_lines": ("int32_t", stages.MAGNITUDE_LINES >> spec.sum_shift),
        "range_places": ("uint16_t", places(spec.range_fft)[np.stack([bins, -bins], 1)]),
        "macro_places": ("uint16_t", places(spec.doppler_fft)[spec.macro_bins]),
        "micro_places": ("uint16_t", places(spec.size)[spec.micro_bins]),
    }
    even_chirps, current = radar.chirps + radar.chirps % 2, "sums of the current hop"
    sliding = "sliding sum: two images for each hop"
    state = [
        _Array("int32", "spectra", (even_chirps, *spectrum), "one frame's range spectra"),
        _Array("int32", "stack", (len(spec.micro_window), *spectrum)),
        _Array("int32", "mean", spectrum),
        _Array("int32", "background", spectrum),
        _Array("int32", "macro_sums", (len(spec.macro_bins), spec.range_bins), current),
        _Array("int32", "micro_sums", (spec.size, spec.range_bins), current),
        _Array("uint16", "hops", (2, spec.window_hops, spec.size**2), sliding),
    ]
    work = [_Array("int32", "filtered", (spec.chirp_groups, *spectrum))]
    plans = {"macro": spec.doppler_fft, "micro": spec.size}
    return _with_ffts(spec, spec.range_bins, _Layout(constants, tables, work, state, plans))


@_layout.register
def _range_doppler(spec: range_doppler.RangeDoppler) -> _Layout:
    constants = {n: getattr(range_doppler, n) for n in ("IQ_SHIFT", "LEVEL_FLOOR", "LEVEL_SHIFT")}
    tables = {
        "matrix_taper": ("int32_t", spec.doppler_window),
        "magnitude_lines": ("int32_t", stages.MAGNITUDE_LINES),
        "range_places": ("uint16_t", stages.bit_reversed(spec.range_fft)[1 : spec.rows + 1]),
        "matrix_places": ("uint16_t", stages.bit_reversed(spec.doppler_fft)[spec.doppler_bins]),
    }
    kept = spec.window_hops * spec.radar.chirps
    state = [
        _Array("int32", "spectra", (kept, 2, spec.rows), "the window's range spectra"),
        _Array("int32", "nothing", (2, spec.rows)),
        _Array("int32", "sums", (len(spec.doppler_bins), spec.rows)),
    ]
    plans = {"matrix": spec.doppler_fft}
    return _with_ffts(spec, spec.rows, _Layout(constants, tables, [], state, plans))


@_layout.register
def _raw(spec: raw.RawFrames) -> _Layout:
    constants = {
        **{name: getattr(raw, name) for name in ("FRACTION_BITS", "NEAR_LENGTH", "TAP_BITS")},
        "NEAR_ONLY": int(spec.near_only),
        "NEAR_TAPS": len(spec.near_taps),
        "NEAR_STRIDE": spec.near_stride,
        "CODE_SHIFT": spec.shift,
    }
    tables = {
        "leakage": ("int32_t", np.array(spec.background)),
        "near_taps": ("int32_t", spec.near_taps),
    }
    chirp = (len(spec.background),)
    echoes = _Array("int32", "near_echoes", (spec.window_hops, raw.NEAR_LENGTH * spec.radar.rx))
    work, state = [_Array("int32", "levels", chirp)], [_Array("int32", "sums", chirp), echoes]
    if not spec.near_only:
        state.append(_Array("int8", "codes", (prod(spec.image_shape),)))
    return _Layout(constants, tables, work, state)


def _state_arrays(spec: Spec, layout: _Layout) -> list[_Array]:
    return [*layout.state, _Array("uint16", "partial", (spec.radar.rx * spec.radar.samples,))]


def state_consumers(spec: Spec) -> dict[str, int]:
    """The state's bytes by purpose, less its few counters."""
    layout, images = _layout(spec), _Array("int8", "images", (len(spec.images), *spec.image_shape))
    work = max(layout.work, key=lambda array: array.nbytes)
    found: Counter[str] = Counter()
    for array in (work, images, *_state_arrays(spec, layout)):
        found[array.purpose] += array.nbytes
    return dict(found)


def front_end_context(spec: Spec) -> dict[str, Any]:
    layout = _layout(spec)
    shared = "LOG_BITS CHECKED_CHIRP_STEP FAULTY_SHARE DEAD_SWING SATURATED_SHARE"
    constants = {
        "ADC_MAX": ADC_MAX,
        "COMBINED_MASK": (1 << (spec.radar.rx * ADC_MAX).bit_length()) - 1,
        "WINDOW_HOPS": spec.window_hops,
        **{name: getattr(stages, name) for name in shared.split()},
        "HASH_FACTOR": stages.HASH_FACTOR,
        "HASHED_FRAMES": stages.HASHED_FRAMES,
    }
    return {
        "constants": constants | layout.constants,
        "tables": {**layout.tables, "log_correction": ("uint8_t", stages.LOG_CORRECTION)},
        "plans": layout.plans,
        "work_arrays": layout.work,
        "state_arrays": _state_arrays(spec, layout),
    }
