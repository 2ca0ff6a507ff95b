"""A CSV of labelled recordings."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from radarc.data.sheet import Cells, read_sheet
from radarc.errors import InputError
from radarc.progress import announce

_COLUMNS = {
    "path": ("path", "file", "filename", "filepath", "folder", "recording"),
    "label": ("label", "class"),
    "room": ("room", "location"),
    "start": ("start", "starttime", "from", "begin", "tstart", "t0", "onset"),
    "end": ("end", "endtime", "to", "stop", "tend", "t1", "until", "finish", "offset"),
    "duration": ("duration", "length"),
    "span": ("span", "timespan"),
    "disturber": ("disturber",),
}
_UNITS = {"": 1, "s": 1, "sec": 1, "secs": 1, "seconds": 1, "ms": 1e-3, "min": 60, "minutes": 60}
_NAMED = {
    word + unit: (column, factor)
    for column, words in _COLUMNS.items()
    for word in words
    for unit, factor in _UNITS.items()
    if not unit or column in ("start", "end", "duration", "span")
}


@dataclass(frozen=True)
class Row:
    place: str  # for messages
    path: Path
    label: str
    room: str
    disturber: str
    start_s: float | None
    end_s: float | None


def _seconds(cell: str, unit: float, place: str, separator: str) -> float | None:
    text = cell.lower().replace("\N{NO-BREAK SPACE}", " ")
    if text in ("", "-"):
        return None
    if clock := re.fullmatch(r"(?:(\d{1,9}):)?(\d{1,12}):([0-5]\d(?:[.,]\d+)?)", text):
        return 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + float(clock[3].replace(",", "."))
    number = re.fullmatch(r"\+?(\d{1,20}(?:[.,]\d*)?(?:e[+-]?\d{1,2})?|[.,]\d+) *([a-z]*)", text)
    if not number or number[2] not in _UNITS:
        raise InputError(
            f"{place}: {cell!r} is no time. Write seconds from the recording's start, such as "
            "90.5, or 1:30.5."
        )
    grouping = "." if separator == ";" else ","
    if re.fullmatch(rf"[1-9]\d{{0,2}}[{grouping}]\d{{3}}", number[1]):
        raise InputError(
            f"{place}: {cell!r} could be thousands or a decimal. Write it without grouping, or "
            "with another number of decimals."
        )
    return float(number[1].replace(",", ".")) * (_UNITS[number[2]] if number[2] else unit)


def read_table(path: Path) -> Iterator[Row]:
    sheet = read_sheet(path, _NAMED, ("path", "label"))
    # Ignoring a time span would label a whole recording.
    for header in sheet.ignored:
        if re.search(
            r"start|begin|first|last|(?<![a-z])end|stop|span|duration|room", header.lower()
        ):
            raise InputError(
                f"The column {header!r} of {path} is unknown. Name the times start and end, in "
                "seconds, and the room room; or rename a column that is none of those."
            )
    if "start" in sheet.columns and not {"end", "duration"} & set(sheet.columns):
        raise InputError(
            f"{path} has a column for the start, and none named end or duration. Add one."
        )
    if sheet.ignored:
        announce(f"These columns of {path} are ignored: {', '.join(map(repr, sheet.ignored))}")
    return (_row(cells, place, path.parent, sheet.separator) for place, cells in sheet.rows)


def _row(cells: Cells, place: str, folder: Path, separator: str) -> Row:
    def text(name: str) -> str:
        return cells.get(name, ("", 1))[0]

    if not text("path") or "\0" in text("path"):
        raise InputError(f"{place} has no path. Fill it in, or delete the row.")
    if text("span"):
        ends = re.split(r"\s*(?:-|\N{EN DASH}|\.\.|to)\s*", text("span"))
        if len(ends) != 2:
            raise InputError(f"{place}: {text('span')!r} is no time span. Write it like 30-90.")
        cells = {**cells, "start": (ends[0], cells["span"][1]), "end": (ends[1], cells["span"][1])}
    start, end, duration = (
        _seconds(*cells.get(name, ("", 1)), place, separator)
        for name in ("start", "end", "duration")
    )
    if duration is not None:
        if end is not None and abs((start or 0) + duration - end) > 1:
            raise InputError(f"{place}: its end and its duration disagree. Keep one.")
        end = (start or 0) + duration if end is None else end
    if end is not None and end <= (start or 0):
        raise InputError(f"{place}: its end is not after its start. Correct it.")
    recording = folder / text("path").replace("\\", "/")
    return Row(place, recording, text("label"), text("room"), text("disturber"), start, end)
