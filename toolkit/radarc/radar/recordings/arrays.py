"""NumPy's .npy and .npz files, in whatever order their axes were saved."""

from collections.abc import Callable, Iterator, Sequence
from itertools import permutations
from math import prod
from pathlib import Path
from typing import IO, Any

import numpy as np

from radarc.containers import check_unpacked, is_npy, open_archive, read_npy_header
from radarc.errors import InputError
from radarc.firmware_templates.harness import unrest
from radarc.radar.config import check_plausible
from radarc.radar.recordings.recording import (
    Array,
    Reader,
    Recording,
    mapped,
    shape_of,
    spooled,
    whole_frames,
)
from radarc.radar.recordings.scaling import as_counts
from radarc.radar.settings import Settings

MAX_UNPACKED_BYTES = 1 << 35
_AXES = ("rx", "chirps", "samples")
_USUAL, _FIFO = (0, 1, 2), (1, 2, 0)
_PROBED_FRAMES = 4
type Order = tuple[int, ...]


def read_header(file: IO[bytes], path: Path) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    header = read_npy_header(file, path)
    if header[2].kind not in "iufc" or not header[0]:
        raise InputError(f"{path} is damaged, or holds {header[2]}. Save an array of ADC counts.")
    return header


def _from_archive(path: Path) -> tuple[IO[bytes], int]:
    """Its largest array."""
    with open_archive(path) as archive:
        if not archive.sizes:
            raise InputError(f"{path} is empty. Save an array of ADC counts.")
        (name, size), *others = sorted(archive.sizes.items(), key=lambda entry: -entry[1])
        if others and others[0][1] > size / 4:
            raise InputError(
                f"{path} has several large arrays ({name}, {others[0][0]}). "
                "Save each recording in a file of its own."
            )
        check_unpacked(path, size, MAX_UNPACKED_BYTES)
        return spooled(archive.chunks(name))


def _orders(lengths: tuple[int, ...], shape: tuple[int, int, int]) -> Iterator[Order]:
    """The ways in which a stored frame of these lengths could hold (rx, chirps, samples)."""
    long = [n for n in lengths if n > 1]
    seen = set()
    for order in permutations(range(3)):
        used = tuple(axis for axis in order if shape[axis] > 1)
        is_flat = len(long) <= 1 and order in (_USUAL, _FIFO)
        if used not in seen and (is_flat or long == [shape[axis] for axis in used]):
            seen.add(used)
            yield order


def in_order(read: Reader, shape: tuple[int, int, int], order: Order) -> Reader:
    stored, back = [shape[axis] for axis in order], (0, *(1 + np.argsort(order)))
    return lambda start, stop: read(start, stop).reshape(-1, *stored).transpose(back)


def likeliest_order(
    read: Reader,
    count: int,
    shape: tuple[int, int, int],
    orders: Sequence[Order],
    path: Path,
    assumed: bool,
) -> Order:
    """Most echoes stand still, so a wrong order shows. With `assumed`, doubt keeps the first."""
    if len(orders) == 1 or count < 1:
        return orders[0]
    probed = min(count, _PROBED_FRAMES)
    scores = {order: unrest(in_order(read, shape, order)(0, probed)) for order in orders}
    best, second = sorted(scores, key=scores.__getitem__)[:2]
    if assumed:
        return best if 4 * scores[best] < scores[orders[0]] and scores[best] < 0.5 else orders[0]
    if 1.5 * scores[best] > scores[second]:
        raise InputError(
            f"The order of the samples in {path} is ambiguous. Save it with the axes (frames, rx, "
            "chirps, samples)."
        )
    return best


def read_array(path: Path, settings: Settings, is_native: bool = False) -> Recording:
    """A native file is in the usual order, and gives what its settings leave out."""
    source: Path | IO[bytes] = path
    if path.suffix.lower() == ".npz" and not is_npy(path):
        source, size = _from_archive(path)
        source.seek(0)
        (lengths, fortran, dtype), offset = read_header(source, path), source.tell()
    else:
        with path.open("rb") as file:
            (lengths, fortran, dtype), offset = read_header(file, path), file.tell()
        size = path.stat().st_size
    if is_native and len(lengths) == 4:
        settings = {**dict(zip(_AXES, lengths[1:], strict=True)), **settings}
    shape = shape_of(settings, path)
    check_plausible(settings, path)
    frame_size = prod(shape)
    count, notes = whole_frames(size - offset, frame_size * dtype.itemsize)
    if count < prod(lengths) // frame_size:
        notes = (f"The file is cut short: it has {count} of {prod(lengths) // frame_size} frames.",)

    read: Callable[[int, int], Array] = mapped(source, dtype, (frame_size,), offset)
    inner = lengths[1:] if len(lengths) > 1 else (frame_size,)
    frames_last = prod(inner) != frame_size and prod(lengths[:-1]) == frame_size
    if prod(lengths) == frame_size:
        inner = lengths
    elif (fortran or frames_last) and len(lengths) > 1:
        if size - offset < prod(lengths) * dtype.itemsize:
            raise InputError(f"{path} is cut short. Copy it again.")
        whole = np.memmap(source, dtype, "r", offset, lengths, "F" if fortran else "C")
        frames = np.moveaxis(whole, -1, 0) if frames_last else whole
        inner, count, read = (
            frames.shape[1:],
            len(frames),
            lambda start, stop: np.array(frames[start:stop]),
        )
    orders = list(_orders(inner, shape)) if prod(inner) == frame_size else []
    if not orders:
        raise InputError(
            f"{path} has shape {lengths}, but its configuration describes frames of "
            f"(rx, chirps, samples) = {shape}. Check that the two belong together."
        )
    read, scaled = as_counts(read, count, path)
    is_flat = sum(n > 1 for n in inner) < sum(n > 1 for n in shape)
    order = likeliest_order(read, count, shape, orders, path, orders[0] == _USUAL and not is_flat)
    if order != _USUAL:
        notes += (f"The axes were saved as (frames, {', '.join(_AXES[axis] for axis in order)}).",)
    kind = "NumPy array"
    return Recording(
        path, kind, settings, count, in_order(read, shape, order), notes=notes + scaled
    )
