"""A data set's recordings as the windows that the device would compute, cached on disk."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from inspect import getfile
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from safetensors.numpy import load_file, save

from radarc.data.dataset import Entry
from radarc.dsp.base import Spec, Window
from radarc.dsp.spec import FrontEnd
from radarc.ir.graph import Array
from radarc.models.examples import Distortion
from radarc.progress import tracked
from radarc.radar.recordings import Recording
from radarc.radar.recordings.recording import Frames
from radarc.runtime.features import compiled_windows, front_end_library
from radarc.storage import cache_root, digest, write_bytes_whole

_PARALLEL_FROM_S = 3000  # of recordings; below this, starting workers costs more than they save
_DISTORTED_STRETCHES = 1500


@dataclass(frozen=True)
class Windows:
    """Those of one recording, in order."""

    images: NDArray[np.int8]
    contrast: NDArray[np.int64]
    fault: NDArray[np.bool_]
    first: NDArray[np.int64]  # frame, counted as the sensor did
    last: NDArray[np.int64]

    @classmethod
    def of(cls, found: Iterable[Window], spec: Spec) -> Windows:
        # Bytes grow in place, so a long recording takes no more memory than its images.
        images, rest = bytearray(), []
        for window in found:
            images += window.images.tobytes()
            rest += [window.contrast, window.fault, window.frame]
        contrast, fault, last = np.array(rest, np.int64).reshape(-1, 3).T.copy()
        stacked = np.frombuffer(images, np.int8).reshape(-1, len(spec.images), *spec.image_shape)
        return cls(stacked, contrast, fault.astype(bool), last + 1 - spec.window_frames, last)


def clip_labels(entry: Entry, windows: Windows) -> tuple[Array, Array]:
    """Each window's label and disturber: those of the clip that holds all of it, or empty."""
    period, found = entry.radar.frame_period_s, np.full(len(windows.last), -1)
    for index, clip in enumerate(entry.clips):
        found[
            ((windows.first + 1) * period > clip.start_s) & (windows.last * period < clip.end_s)
        ] = index
    labels, disturbers = zip(*((c.label, c.disturber) for c in entry.clips), ("", ""), strict=True)
    return np.array(labels)[found], np.array(disturbers)[found]


def recording_windows(recording: Recording, spec: Spec, library: Path, every: int = 1) -> Windows:
    """A gap that is too long to bridge starts the window afresh, as on the device."""
    found = (
        Window(part.start + window.frame, window.images, window.contrast, window.fault)
        for part in recording.segments()
        for window in compiled_windows(library, spec, recording.blocks(part))
        if (window.frame + 1) % every == 0
    )
    own = Windows.of(found, spec)
    return Windows(
        own.images, own.contrast, own.fault, *map(recording.ticks, (own.first, own.last))
    )


def _cached_for_each(
    purpose: str,
    entries: Sequence[Entry],
    compute: Callable[[Entry], Windows],
    *key: object,
    effort: int = 1,
) -> list[Windows]:
    code = digest(Path(__file__), *key)
    paths = [
        cache_root() / f"windows/{digest(code, e.fingerprint, e.stamp)}.safetensors"
        for e in entries
    ]
    missing = [
        (entry, path) for entry, path in zip(entries, paths, strict=True) if not path.exists()
    ]
    if missing:
        slow = sum(entry.duration_s for entry, _ in missing) * effort
        run = Parallel(-1 if slow > _PARALLEL_FROM_S else 1, "loky", return_as="generator")
        for _ in tracked(
            run(delayed(_store)(compute, *job) for job in missing), purpose, len(missing)
        ):
            pass
    return [Windows(**load_file(path)) for path in paths]


def _store(compute: Callable[[Entry], Windows], entry: Entry, path: Path) -> None:
    write_bytes_whole(path, save(vars(compute(entry))))


def dataset_windows(entries: Sequence[Entry], spec: Spec, every: int = 1) -> list[Windows]:
    """With `every`, only windows that end on every n-th frame."""
    library = front_end_library(spec)
    compute = partial(_plain, spec=spec, library=library, every=every)
    return _cached_for_each("Extracting features", entries, compute, library.name, spec, every)


def _plain(entry: Entry, spec: Spec, library: Path, every: int) -> Windows:
    return recording_windows(entry.open(), spec, library, every)


def distorted_images(
    entries: Sequence[Entry],
    spec: FrontEnd,
    labels: Sequence[str],
    choose: Callable[[Frames, FrontEnd], Sequence[Distortion]],
) -> Array:
    """Changed copies of stretches with these labels. `choose` gives the changes that suit each."""
    seconds = sum(c.end_s - c.start_s for e in entries for c in e.clips if c.label in labels)
    length = spec.window_frames + 2 * spec.hop_frames
    step = max(length // 4, round(seconds / spec.radar.frame_period_s / _DISTORTED_STRETCHES))
    library = front_end_library(spec)
    compute = partial(
        _distorted, spec=spec, library=library, labels=labels, choose=choose, step=step
    )
    key = (
        library.name,
        spec,
        labels,
        step,
        Path(getfile(choose)),
        [entry.clips for entry in entries],
    )
    found = _cached_for_each("Distorting recordings", entries, compute, *key, effort=10)
    return np.concatenate([own.images[~own.fault] for own in found])


def _distorted(
    entry: Entry,
    spec: FrontEnd,
    library: Path,
    labels: Sequence[str],
    choose: Callable[[Frames, FrontEnd], Sequence[Distortion]],
    step: int,
) -> Windows:
    recording, rng = entry.open(), np.random.default_rng(int(entry.fingerprint, 16))
    times = recording.ticks(np.arange(len(recording))) * entry.radar.frame_period_s

    def windows() -> Iterable[Window]:
        for clip in (clip for clip in entry.clips if clip.label in labels):
            first, stop = np.searchsorted(times, (clip.start_s, clip.end_s))
            for start in range(first, stop - spec.window_frames + 1, step):
                frames = recording[
                    start : min(start + spec.window_frames + 2 * spec.hop_frames, stop)
                ]
                for change in choose(frames, spec):
                    yield from compiled_windows(library, spec, [change(rng, frames, spec.radar)])

    return Windows.of(windows(), spec)
