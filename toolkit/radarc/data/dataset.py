"""A data set: recordings with labelled spans, from a folder for each label or from a CSV."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from math import inf
from pathlib import Path

from radarc.data.table import Row, read_table
from radarc.errors import InputError
from radarc.progress import announce
from radarc.radar.config import RadarConfig
from radarc.radar.recordings import Recording, Sensor, find_recordings, read_recording
from radarc.storage import digest

NO_DISTURBER = "none"  # with nobody present: an empty room
_SLACK_S = 1.0  # by which a span may overrun its recording, or another span
_SHOWN_NOTES = 8


@dataclass(frozen=True)
class Clip:
    start_s: float
    end_s: float
    label: str
    disturber: str = ""


@dataclass(frozen=True)
class Entry:
    """A recording, without its open files."""

    path: Path
    sensor: Sensor
    radar: RadarConfig
    fingerprint: str
    stamp: str  # changes when its files do
    duration_s: float
    is_simulated: bool
    room: str
    clips: tuple[Clip, ...]

    def open(self) -> Recording:
        return read_recording(self.path, self.sensor)


def normalised(word: str) -> str:
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", word).strip().casefold())


def _rows_of_folder(folder: Path, labels: Sequence[str]) -> Iterator[Row]:
    """A folder between a label's and a recording's own is its room."""
    for path in find_recordings(folder):
        label, *below = path.relative_to(folder).parts
        if normalised(label) not in labels and path.suffix.lower() != ".imsession":
            raise InputError(
                f"{path} is in no folder of a label. Move it into one of {', '.join(labels)}, or "
                f"out of {folder}."
            )
        own = 3 if path.name == "radar.npy" else 2 if path.suffix.lower() == ".imsession" else 1
        label = label if normalised(label) in labels else ""
        room = below[0] if label and len(below) > own else ""
        yield Row(str(path), path, label, room, "", None, None)


def _clips(row: Row, recording: Recording, labels: Sequence[str]) -> list[Clip]:
    """A row without a label takes those of the recording itself."""
    disturber = normalised(row.disturber or recording.tags.get("disturber", ""))
    start, end = row.start_s or 0, inf if row.end_s is None else row.end_s
    spans = [(start, end, row.label)]
    if not row.label:
        spans = [(max(a, start), min(b, end), label) for a, b, label in recording.spans]
        if not spans:
            raise InputError(f"{row.place} has no label. Give one of {', '.join(labels)}.")
    elif start >= min(end, recording.duration_s) or recording.duration_s + _SLACK_S < end < inf:
        raise InputError(
            f"{row.place}: {start:g} to {end:g} s is not within the recording's "
            f"{recording.duration_s:.1f} s. Count seconds from its start."
        )
    clips = []
    for first, last, text in spans:
        label = next(
            (own for own in labels if own.replace("_", "") == normalised(text).replace("_", "")),
            None,
        )
        if not label:
            raise InputError(
                f"{row.place}: the label {text!r} is unknown. Use {', '.join(labels)}."
            )
        clips.append(Clip(max(first, 0), min(last, recording.duration_s), label, disturber))
    return [clip for clip in clips if clip.start_s < clip.end_s]


def _merged(entry: Entry, other: Entry, place: str) -> Entry:
    """Further rows for a recording, or for a copy of it."""
    clips = tuple(
        sorted({*entry.clips, *other.clips}, key=lambda c: (c.start_s, c.end_s, c.disturber))
    )
    for first, second in combinations(clips, 2):
        if first.label != second.label and first.end_s - second.start_s > _SLACK_S:
            raise InputError(
                f"{place}: the same part of {entry.path} is labelled both {first.label} and "
                f"{second.label}. Keep one."
            )
    if entry.room and other.room and entry.room != other.room:
        raise InputError(
            f"{place}: {entry.path} is in both {entry.room!r} and {other.room!r}. Keep one."
        )
    return replace(entry, clips=clips, room=entry.room or other.room)


def read_dataset(path: Path, labels: Sequence[str], sensor: Sensor = None) -> list[Entry]:
    """All its recordings come from one kind of sensor. `sensor` serves those that do not say."""
    if not path.exists():
        raise InputError(f"{path} does not exist. --data takes a folder for each label, or a CSV.")
    entries: dict[str, Entry] = {}
    opened: Recording | None = None
    notes: dict[str, None] = {}
    last = None
    for row in _rows_of_folder(path, labels) if path.is_dir() else read_table(path):
        if not row.path.exists():
            raise InputError(
                f"{row.place}: {row.path} does not exist. Paths start at the CSV's folder."
            )
        if opened is None or row.path != last:
            opened, last = read_recording(row.path, sensor), row.path
        notes |= dict.fromkeys(f"{opened.path}: {note}" for note in opened.notes)
        entry = Entry(
            row.path,
            sensor,
            opened.radar,
            opened.fingerprint,
            digest(opened.path.stat().st_mtime_ns, opened.gaps, opened.settings),
            opened.duration_s,
            "simulated" in opened.tags,
            normalised(row.room or opened.tags.get("room", "")),
            tuple(_clips(row, opened, labels)),
        )
        first = next(iter(entries.values()), entry)
        if differences := first.radar.differences(entry.radar):
            raise InputError(
                f"{entry.path} was recorded with other settings than {first.path} "
                f"({'; '.join(differences)}). A data set takes one configuration."
            )
        entries[entry.fingerprint] = _merged(
            entries.get(entry.fingerprint, entry), entry, row.place
        )
    if not entries:
        raise InputError(
            f"{path} holds no recordings. Put them in folders named {', '.join(labels)}."
        )
    for note in list(notes)[:_SHOWN_NOTES]:
        announce(note)
    # Neither names nor the order of rows may change a result.
    return [entries[key] for key in sorted(entries)]
