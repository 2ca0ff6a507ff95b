"""A reconstructing network's errors on windows, and the thresholds that those give."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np

from radarc.dsp.head import error_sums
from radarc.dsp.spec import PIXEL_STEP
from radarc.ir.graph import Array, Quantization
from radarc.models.labelled import as_inputs

Predictor = Callable[[Mapping[str, Array]], Mapping[str, Array]]
PIXELS = Quantization(PIXEL_STEP, -128)
_SCORED_AT_ONCE = 256


def as_floats(codes: Mapping[str, Array]) -> dict[str, Array]:
    return {name: PIXELS.decode(values).astype(np.float32) for name, values in codes.items()}


def reconstruction_errors(
    classes: Mapping[str, Mapping[str, str]],
    predict: Predictor,
    images: Array,
    in_float: bool = False,
) -> Array:
    """(windows, classes), in squared pixel steps."""
    used = {image for pairs in classes.values() for image in pairs.values()}
    parts = [np.zeros((0, len(classes)), np.int64)]
    for start in range(0, len(images), _SCORED_AT_ONCE):
        codes = as_inputs(images[start : start + _SCORED_AT_ONCE])
        inputs = {
            name: v for name, v in (as_floats(codes) if in_float else codes).items() if name in used
        }
        parts.append(error_sums(classes, {**inputs, **predict(inputs)}))
    return np.concatenate(parts)


def accepting_threshold(errors: Array, share: float) -> int:
    """The least error that accepts this share of them."""
    return int(np.ceil(np.quantile(errors, share, method="inverted_cdf")))
