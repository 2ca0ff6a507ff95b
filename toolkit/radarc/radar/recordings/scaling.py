"""ADC counts from the floats that Infineon's tools make of them."""

from pathlib import Path

import numpy as np

from radarc.errors import InputError
from radarc.radar.config import ADC_MAX
from radarc.radar.recordings.recording import Array, Reader

# counts = gain * value + offset. A coarse scaling comes before any finer one that it also fits.
_SCALINGS = {
    "counts": (1, 0),
    "2 * counts / 4095 - 1": (ADC_MAX / 2, ADC_MAX / 2),
    "counts / 4095": (ADC_MAX, 0),
    "counts / 4096": (4096, 0),
    "counts / 32768": (32768, 0),
}
_TOLERANCE = 0.05


def _counts(values: Array, scaling: str) -> Array | None:
    gain, offset = _SCALINGS[scaling]
    with np.errstate(invalid="ignore", over="ignore"):
        exact = values.astype(np.float32) * np.float32(gain) + np.float32(offset)
        counts = np.rint(exact)
        fits = (
            np.abs(exact - counts).max() <= _TOLERANCE
            and 0 <= counts.min() <= counts.max() <= ADC_MAX
        )
    return counts.astype(np.uint16) if fits else None


def as_counts(read: Reader, count: int, path: Path) -> tuple[Reader, tuple[str, ...]]:
    """A reader of integers, and a note if that took some undoing."""
    if count < 1 or read(0, 1).dtype.kind in "iu":
        return read, ()
    sample = np.concatenate([read(at, at + 1) for at in {0, count // 2, count - 1}])
    is_float = sample.dtype.kind == "f"
    scaling = next(
        (name for name in _SCALINGS if is_float and _counts(sample, name) is not None), None
    )
    if scaling is None:
        raise InputError(
            f"{path} holds {sample.dtype} that are no raw integer ADC counts, nor any of "
            f"{', '.join(list(_SCALINGS)[1:])}. Save the samples as the sensor gave them."
        )

    def convert(start: int, stop: int) -> Array:
        counts = _counts(read(start, stop), scaling)
        if counts is None:
            raise InputError(
                f"{path} starts as {scaling}, and has other values from about frame {start} on. "
                "Save the samples as the sensor gave them."
            )
        return counts

    return convert, (f"The samples are floats, read as {scaling}.",)
