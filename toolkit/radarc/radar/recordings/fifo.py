"""A dump of a BGT60's FIFO: packed bytes, perhaps with DreamHAT's headers, or 16-bit words."""

from dataclasses import replace
from math import prod
from pathlib import Path

import numpy as np

from radarc.errors import InputError
from radarc.firmware_templates.harness import MAX_UNREST, unpack, unrest
from radarc.radar.config import ADC_MAX
from radarc.radar.recordings.arrays import in_order, likeliest_order
from radarc.radar.recordings.recording import (
    Array,
    Recording,
    mapped,
    shape_of,
    whole_frames,
)
from radarc.radar.settings import Settings

_HEADER_BYTES = 12  # a version of 0, a sequence number and the payload's length
_FIFO_ORDER = (1, 2, 0)


def read_fifo(path: Path, settings: Settings) -> Recording:
    shape, size = shape_of(settings, path), path.stat().st_size
    words = np.fromfile(path, "<u2", min(size // 2, 1 << 16))
    version, _, length = np.pad(words[:6], (0, 6 - len(words[:6]))).view("<u4").tolist()
    has_headers = version == 0 and 0 < length < 1 << 24 and bool(np.any(words > ADC_MAX))
    is_packed = has_headers or bool(np.any(words > ADC_MAX))
    payload = prod(shape) * 3 // 2 if is_packed else prod(shape) * 2
    if (has_headers and length != payload) or (is_packed and prod(shape) % 2):
        raise InputError(
            f"{path} does not hold frames of (rx, chirps, samples) = {shape}, which take {payload} "
            "bytes. Give the configuration that it was recorded with."
        )
    skipped = _HEADER_BYTES * has_headers
    count, notes = whole_frames(size, skipped + payload)
    records = mapped(path, np.uint8, (skipped + payload,))

    def samples(start: int, stop: int) -> Array:
        data = records(start, stop)[:, skipped:]
        return unpack(data) if is_packed else data.view("<u2")

    kind = (
        "DreamHAT FIFO dump" if has_headers else f"FIFO dump, {'packed' if is_packed else '16-bit'}"
    )
    orders = [_FIFO_ORDER, (0, 1, 2)][: 1 + (shape[0] > 1 and not is_packed)]
    order = likeliest_order(samples, count, shape, orders, path, assumed=True)
    notes += ("The samples are stored one antenna after another.",) * (order != _FIFO_ORDER)
    recording = Recording(path, kind, settings, count, in_order(samples, shape, order), notes=notes)
    if has_headers:
        parts = (records(*block)[:, :skipped].copy() for block in recording.block_ranges())
        return _with_sequence(recording, np.concatenate(list(parts)).view("<u4").astype(np.int64))
    change = min(unrest(recording.read(at, min(at + 2, count))) for at in (0, count // 2))
    # Packed samples, taken as floats, are of any size.
    in_float = is_packed and np.all(np.abs(words[: len(words) & ~1].view("<f4")) <= ADC_MAX)
    if (in_float and len(np.unique(words)) > 16) or change > (0.5 if notes else MAX_UNREST):
        raise InputError(
            f"{path} does not look like frames of (rx, chirps, samples) = {shape} in 12-bit "
            "counts. Give the configuration that it was recorded with, or save it as .npy."
        )
    return recording


def _with_sequence(recording: Recording, headers: Array) -> Recording:
    (broken,) = np.nonzero(np.any(headers[:, ::2] != headers[0, ::2], axis=1))
    if len(broken):
        raise InputError(
            f"{recording.path} has lost bytes before frame {broken[0]}, whose header is out of "
            "place. Cut the file there, or record again."
        )
    # A counter that goes back is a new start, which counts as a long gap.
    steps = np.diff(headers[:, 1]) % 2**32
    restart = round(1 / recording.settings.get("frame_period_s", 1)) + 1
    lost = np.where((steps == 0) | (steps >= 2**31), restart, steps - 1)
    gaps = {int(frame) + 1: int(lost[frame]) for frame in np.flatnonzero(lost)}
    return replace(recording, gaps=gaps)
