"""A recording, whatever its file format. Only the frames that are asked for are in memory."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from radarc.errors import InputError
from radarc.radar.config import ADC_MAX, RadarConfig
from radarc.radar.settings import Settings, complete
from radarc.storage import digest

type Array = NDArray[Any]
type Frames = NDArray[np.uint16]
type Reader = Callable[[int, int], Array]  # from one frame up to another
BRIDGED_S = 0.5  # Over a shorter gap the window carries on.
LATEST = 1e19  # of any time in a file; even a clock in nanoseconds stays below it
_BLOCK_SAMPLES, _MAX_LOST = 1 << 21, 1 << 48


class Span(NamedTuple):
    start_s: float
    end_s: float
    label: str


@dataclass(frozen=True)
class Recording:
    path: Path
    format: str
    settings: Settings  # has at least the frame's shape
    count: int
    read: Reader  # (frames, rx, chirps, samples), as the ADC gave them: real or complex
    limits: tuple[int, int] = (0, ADC_MAX)  # of the ADC
    gaps: Mapping[int, int] = field(default_factory=dict)  # frames lost before a frame
    notes: tuple[str, ...] = ()  # what was found and handled
    spans: tuple[Span, ...] = ()  # the file's own labels
    tags: Mapping[str, str] = field(default_factory=dict)  # such as its room

    def __post_init__(self) -> None:
        if self.count < 1:
            raise InputError(
                f"{self.path} holds no whole frame of (rx, chirps, samples) = {self.shape}. Check "
                "that it is complete, and that its configuration belongs to it."
            )
        if sum(self.gaps.values()) > _MAX_LOST:
            raise InputError(
                f"The times of {self.path} jump further than any clock does. Correct them, or "
                "its frame rate."
            )

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.settings["rx"], self.settings["chirps"], self.settings["samples"]

    @cached_property
    def radar(self) -> RadarConfig:
        return complete(self.settings, self.path)

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, frames: slice) -> Frames:
        """12-bit counts for the front end: of a wider ADC its upper bits, and of I and Q just I."""
        start, stop, _ = frames.indices(self.count)
        if stop <= start:
            return np.zeros((0, *self.shape), np.uint16)
        values, (low, high) = self.read(start, stop).real, self.limits
        if not values.max() <= high or (values.dtype.kind != "u" and not low <= values.min()):
            raise InputError(
                f"{self.path} has values outside {low} to {high} from about frame {start} on. "
                "radarc takes raw ADC counts."
            )
        if self.limits != (0, ADC_MAX):
            values = (values.astype(np.int32) - low) // ((high - low + 1) // (ADC_MAX + 1))
        return values.astype(np.uint16, copy=False)

    def as_iq(self) -> Recording:
        """A complex recording's first receiver, as two antennas: I and Q."""
        if not np.iscomplexobj(self.read(0, 1)):
            return self

        def read(start: int, stop: int) -> Array:
            values = self.read(start, stop)[:, 0]
            return np.stack([values.real, values.imag], axis=1)

        return replace(self, settings={**self.settings, "rx": 2, "iq": 1}, read=read)

    @property
    def frames(self) -> Frames:
        return self[:]

    def block_ranges(self, frames: range | None = None) -> Iterator[tuple[int, int]]:
        frames = range(self.count) if frames is None else frames
        step = max(1, _BLOCK_SAMPLES // prod(self.shape))
        return ((start, min(start + step, frames.stop)) for start in frames[::step])

    def blocks(self, frames: range | None = None) -> Iterator[Frames]:
        return (self[start:stop] for start, stop in self.block_ranges(frames))

    def segments(self) -> list[range]:
        """The runs of frames between gaps that are too long to bridge."""
        period = self.radar.frame_period_s
        starts = [0, *(frame for frame, lost in self.gaps.items() if lost * period > BRIDGED_S)]
        return list(map(range, starts, [*starts[1:], self.count], strict=True))

    def ticks(self, frames: Array | int) -> Array:
        """Frame numbers as the sensor counted them, lost frames included."""
        lost = np.cumsum([0, *self.gaps.values()])
        return frames + lost[np.searchsorted(list(self.gaps), frames, "right")]

    @property
    def duration_s(self) -> float:
        return (self.count + sum(self.gaps.values())) * float(self.settings["frame_period_s"])

    @cached_property
    def fingerprint(self) -> str:
        """The same for a copy under another name, or in another format."""
        return digest(
            self.count,
            *(self[at : at + 1].tobytes() for at in (0, self.count // 2, self.count - 1)),
        )


def mapped(
    source: Path | IO[bytes], dtype: DTypeLike, shape: tuple[int, ...], offset: int = 0
) -> Reader:
    """For frames of this shape. Each read maps its own part, so memory does not pile up."""
    size = prod(shape) * np.dtype(dtype).itemsize
    return lambda start, stop: np.asarray(
        np.memmap(source, dtype, "r", offset + start * size, (stop - start, *shape))
    )


def spooled(chunks: Iterable[bytes]) -> tuple[IO[bytes], int]:
    """A nameless file and its size, for samples that come as text or compressed."""
    file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as its reader)
    file.writelines(chunks)
    file.flush()
    return file, file.tell()


def whole_frames(size: int, frame_size: int) -> tuple[int, tuple[str, ...]]:
    count, rest = divmod(max(size, 0), frame_size)
    return count, ("The last frame is cut short, and is left out.",) * bool(rest)


def shape_of(settings: Settings, path: Path) -> tuple[int, int, int]:
    shape = settings.get("rx", 0), settings.get("chirps", 0), settings.get("samples", 0)
    if min(shape) < 1:
        raise InputError(
            f"{path} does not say how it was recorded. Give the sensor's configuration with "
            "--radar."
        )
    return shape
