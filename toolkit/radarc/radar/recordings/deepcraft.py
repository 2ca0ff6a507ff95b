"""A DEEPCRAFT Studio session: a frame a row of text, its shape in XML, and its labels."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from math import prod
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from radarc.containers import MAX_SETTINGS_BYTES, MAX_TEXT_BYTES, read_limited
from radarc.errors import InputError
from radarc.radar.config import check_plausible
from radarc.radar.recordings.arrays import in_order, likeliest_order
from radarc.radar.recordings.recording import LATEST, Array, Recording, Span, mapped, spooled
from radarc.radar.recordings.scaling import as_counts
from radarc.radar.recordings.text import line_chunks
from radarc.radar.settings import Settings

_AXES = ("antenna", "chirp", "sample")
_MAX_AXES = 16


def _payload(session: Path, track: ElementTree.Element) -> Path:
    """Only its name counts, so that a session reads nothing outside its folder."""
    name = (track.findtext("PayloadFile") or "?").replace("\\", "/").split("/")[-1]
    return session.parent / Path(name).name


def _axes(track: ElementTree.Element) -> dict[str, int]:
    axes = islice(track.iter("Axis"), _MAX_AXES)
    return {a.get("name", "").lower().rstrip("s"): int(a.get("size", 0)) for a in axes}


def read_session(session: Path, given: Settings) -> Recording:
    text = read_limited(session, MAX_SETTINGS_BYTES, "a DEEPCRAFT session")
    try:
        tracks = list(ElementTree.fromstring(text).iter("Track"))
        found = [t for t in tracks if t.get("type") == "datacsv" and "sample" in _axes(t)]
        rates = [float(track.get("frequency") or 0) for track in found]
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{session} is damaged ({error}). Save it again.") from None
    if len(found) != 1:
        raise InputError(
            f"{session} has {len(found)} tracks with an axis of samples. Keep one radar track."
        )
    path = _payload(session, found[0])
    rx, chirps, samples = (max(_axes(found[0]).get(name, 1), 1) for name in _AXES)
    shape, stamps = (rx, chirps, samples), [np.zeros(0)]
    settings = {**given, "rx": rx, "chirps": chirps, "samples": samples}
    check_plausible(settings, session)
    notes: list[str] = []

    def rows() -> Iterator[bytes]:
        for table in _tables(path, 1 + prod(shape), notes):
            stamps.append(table[:, 0].copy())
            yield np.clip(table[:, 1:], -LATEST, LATEST).astype(np.float32).tobytes()

    file, _ = spooled(rows())
    times = np.concatenate(stamps)
    read, scaled = as_counts(mapped(file, np.float32, (prod(shape),)), len(times), path)
    orders = [(1, 2, 0), (0, 1, 2)][: 1 + (rx > 1)]
    order = likeliest_order(read, len(times), shape, orders, path, assumed=True)
    period = (
        1 / rates[0] if rates[0] > 0 else float(np.median(np.diff(times))) if len(times) > 1 else 0
    )
    lost = np.zeros(0)
    if period > 0:
        settings["frame_period_s"] = period
        check_plausible(settings, session)
        lost = np.round(np.diff(times) / period) - 1
    gaps = {int(frame) + 1: int(lost[frame]) for frame in np.flatnonzero(lost > 0)}
    labels = dict.fromkeys(_payload(session, t) for t in tracks if t.get("type") == "labelcsv")
    start = float(times[0]) if len(times) else 0
    spans = tuple(span for file in labels if file.is_file() for span in _spans(file, start))
    frames = in_order(read, shape, order)
    kind = "DEEPCRAFT session"
    return Recording(
        path, kind, settings, len(times), frames, gaps=gaps, notes=(*notes, *scaled), spans=spans
    )


def _tables(path: Path, columns: int, notes: list[str]) -> Iterator[Array]:
    if not path.is_file():
        raise InputError(f"{path} is missing. Keep a session's files together.")
    cut = False
    for chunk in line_chunks(path):
        lines = [line for line in chunk if not line.lstrip('"').startswith(("#", "Time"))]
        if (
            cut := bool(lines)
            and not lines[-1].endswith("\n")
            and lines[-1].count(",") < columns - 1
        ):
            lines.pop()
        try:
            table = (
                np.loadtxt(lines, delimiter=",", quotechar='"', ndmin=2)
                if lines
                else np.zeros((0, columns))
            )
        except ValueError as error:
            raise InputError(
                f"{path} is damaged ({error}). Use the file as DEEPCRAFT wrote it."
            ) from None
        if table.shape[1] != columns or not np.all(np.abs(table[:, 0]) < LATEST):
            raise InputError(
                f"{path} must have a time and {columns - 1} samples a row, as its session says."
            )
        yield table
    notes += ["The last frame is cut short, and is left out."] * cut


def _spans(path: Path, start_s: float) -> Iterator[Span]:
    for row in _label_rows(path):
        try:
            first, length = float(row[0]) - start_s, float(row[1])
            if not abs(first) + abs(length) < LATEST:
                raise ValueError("it has no time")
            yield Span(first, first + length, row[2].strip())
        except ValueError, IndexError:
            raise InputError(
                f"{path} has the row {row}. Each must have a time, a length and a label."
            ) from None


def _label_rows(path: Path) -> list[list[str]]:
    data = read_limited(path, MAX_TEXT_BYTES, "a label file")
    try:
        lines = (line for line in io.StringIO(data.decode("utf-8-sig"), None) if line.strip())
        return list(csv.reader(own for own in lines if own.lstrip('"#')[:4].lower() != "time"))
    except (UnicodeError, csv.Error) as error:
        raise InputError(f"{path} is damaged ({error}). Save its labels again.") from None
