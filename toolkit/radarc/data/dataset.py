"""A data set: recordings with labelled spans, from a folder for each label or from a CSV."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from math import inf
from pathlib import Path

from radarc.data.table import Row, read_table
from radarc.errors import InputError
from radarc.progress import announce
from radarc.radar.config import RadarConfig
from radarc.radar.recordings import Recording, Sensor, find_recordings, is_recording, read_recording
from radarc.storage import digest

type Labels = Sequence[str] | None  # None takes any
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


def _known(text: str, labels: Labels) -> str | None:
    word = normalised(text)
    return next(
        (own for own in labels or [word] if own.replace("_", "") == word.replace("_", "")), None
    )


def _choices(labels: Labels) -> str:
    return ", ".join(labels) if labels else "a name for each class, and ood"


def _rows_of_folder(folder: Path, labels: Labels, label_of_all: str) -> Iterator[Row]:
    """A folder just within a label's is a room, if its name holds several recordings."""
    found = []
    for path in find_recordings(folder):
        label, *below = (label_of_all,) * bool(label_of_all) + path.relative_to(folder).parts
        is_session = path.suffix.lower() == ".imsession"
        if not (len(below) > (is_session and not labels) and _known(label, labels)):
            if not is_session:
                raise InputError(
                    f"{path} is in no folder of a label ({_choices(labels)}). Move it into one, or "
                    f"out of {folder}."
                )
            label = ""
        found.append((path, label, below[0] if label and len(below) > 1 else ""))
    shared = Counter(room for _, _, room in found)
    return (
        Row(str(p), p, label, room * (shared[room] > 1), "", None, None) for p, label, room in found
    )


def _clips(row: Row, recording: Recording, labels: Labels) -> list[Clip]:
    """A row without a label takes those of the recording itself."""
    disturber = normalised(row.disturber or recording.tags.get("disturber", ""))
    start, end = row.start_s or 0, inf if row.end_s is None else row.end_s
    spans = [(start, end, row.label)]
    if not row.label:
        spans = [(max(a, start), min(b, end), label) for a, b, label in recording.spans]
        if not spans:
            raise InputError(f"{row.place} has no label. Give one: {_choices(labels)}.")
    elif start >= min(end, recording.duration_s) or recording.duration_s + _SLACK_S < end < inf:
        raise InputError(
            f"{row.place}: {start:g} to {end:g} s is not within the recording's "
            f"{recording.duration_s:.1f} s. Count seconds from its start."
        )
    clips = []
    for first, last, text in spans:
        if not (label := _known(text, labels)):
            raise InputError(f"{row.place}: the label {text!r} is unknown. Use {_choices(labels)}.")
        clips.append(Clip(max(first, 0), min(last, recording.duration_s), label, disturber))
    return [clip for clip in clips if clip.start_s < clip.end_s]


def _merged(rows: Sequence[tuple[str, Entry]]) -> Entry:
    """The rows for a recording and for its copies, each with its place."""
    entry, room = rows[0][1], ""
    for place, other in rows:
        if room and other.room and room != other.room:
            raise InputError(
                f"{place}: {entry.path} is in both {room!r} and {other.room!r}. Keep one."
            )
        room = room or other.room
    places = {clip: place for place, other in rows for clip in other.clips}
    clips = tuple(sorted(places, key=lambda c: (c.start_s, c.end_s, c.disturber, c.label)))
    longest: list[Clip] = []  # those so far that end last, of two different labels
    for clip in clips:
        for first in longest:
            if first.label != clip.label and first.end_s - clip.start_s > _SLACK_S:
                raise InputError(
                    f"{places[clip]}: the same part of {entry.path} is labelled both "
                    f"{first.label} and {clip.label}. Keep one."
                )
        last, *others = sorted([*longest, clip], key=lambda c: -c.end_s)
        longest = [last, *[c for c in others if c.label != last.label][:1]]
    return replace(entry, clips=clips, room=room)


def _entry(
    row: Row, recording: Recording, labels: Labels, sensor: Sensor, is_listed: bool
) -> Entry:
    """A room that a CSV names wins over the recording's own, and that over a folder's name."""
    rooms = (row.room, recording.tags.get("room", ""))
    return Entry(
        row.path,
        sensor,
        recording.radar,
        recording.fingerprint,
        digest(recording.path.stat().st_mtime_ns, recording.gaps, recording.settings),
        recording.duration_s,
        "simulated" in recording.tags,
        normalised(next(filter(None, rooms if is_listed else rooms[::-1]), "")),
        tuple(_clips(row, recording, labels)),
    )


def read_dataset(
    path: Path, labels: Labels, sensor: Sensor = None, label_of_all: str = ""
) -> list[Entry]:
    """All its recordings come from one kind of sensor. `sensor` serves those that do not say.

    With `label_of_all`, recordings need no label of their own, and `path` may be just one.
    """
    if not path.exists():
        raise InputError(f"{path} does not exist. --data takes a folder of recordings, or a CSV.")
    rows: Iterable[Row] = [Row(str(path), path, "", "", "", None, None)]
    if path.is_dir():
        rows = _rows_of_folder(path, labels, label_of_all)
    elif not (label_of_all and is_recording(path)):
        rows = read_table(path)
    entries: dict[str, list[tuple[str, Entry]]] = {}
    notes: dict[str, None] = {}
    opened = lru_cache(1)(partial(read_recording, sensor=sensor))
    for row in rows:
        if not row.path.exists():
            raise InputError(
                f"{row.place}: {row.path} does not exist. Paths start at the CSV's folder."
            )
        recording = opened(row.path)
        notes |= dict.fromkeys(f"{recording.path}: {note}" for note in recording.notes)
        entry = _entry(
            replace(row, label=row.label or label_of_all), recording, labels, sensor, path.is_file()
        )
        entries.setdefault(entry.fingerprint, []).append((row.place, entry))
    if not entries:
        raise InputError(
            f"{path} holds no recordings. Put them in a folder for each label ({_choices(labels)})."
        )
    for note in list(notes)[:_SHOWN_NOTES]:
        announce(note)
    if len(notes) > _SHOWN_NOTES:
        announce(
            f"There are {len(notes) - _SHOWN_NOTES} more such notes; `radarc inspect` shows each."
        )
    # Neither names nor the order of rows may change a result.
    found = [_merged(entries[key]) for key in sorted(entries)]
    for entry in found:
        if differences := found[0].radar.differences(entry.radar):
            raise InputError(
                f"{entry.path} was recorded with other settings than {found[0].path} "
                f"({'; '.join(differences)}). A data set takes one configuration."
            )
    return found
