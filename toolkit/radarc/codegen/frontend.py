"""The constants and tables that the C front end is compiled with."""

from __future__ import annotations

from typing import Any

import numpy as np

from radarc.dsp import spec as dsp
from radarc.fixedpoint import to_q31
from radarc.radar.config import ADC_MAX

_BATCH = 8  # FFTs side by side: one AVX2 vector, or two NEON vectors


def front_end_context(spec: dsp.FrontEnd) -> dict[str, Any]:
    largest_fft = max(spec.range_fft, spec.doppler_fft)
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
    return {"constants": constants, "tables": tables, "batch": _BATCH, "largest_fft": largest_fft}
