"""A CSV of labelled recordings, as people save it from a spreadsheet."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from radarc.errors import InputError

MAX_TABLE_BYTES = 1 << 24
_COLUMNS = {
    "path": ("path", "file", "filename", "filepath", "folder", "recording"),
    "label": ("label", "class"),
    "room": ("room",),
    "start": ("start", "starttime", "from", "begin"),
    "end": ("end", "endtime", "to", "stop"),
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
_HEADER_LINES = 30


@dataclass(frozen=True)
class Row:
    place: str  # for messages
    path: Path
    label: str
    room: str
    disturber: str
    start_s: float | None
    end_s: float | None


def _header(text: str, path: Path) -> tuple[str, int, dict[int, tuple[str, float]]]:
    """The separator, the header's row, and what each column means. Titles may come first."""
    for separator in ",;\t|":
        rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        for number, cells in zip(range(_HEADER_LINES), rows, strict=False):
            words = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
            columns = {index: _NAMED[word] for index, word in enumerate(words) if word in _NAMED}
            names = [name for name, _ in columns.values()]
            if not {"path", "label"} <= set(names):
                continue
            if twice := [name for name in names if names.count(name) > 1]:
                raise InputError(
                    f"{path} has two columns for the {twice[0]}. Remove or rename one."
                )
            # Ignoring a time span would label a whole recording.
            for index, word in enumerate(words):
                if index not in columns and re.match("start|end|time|span|duration|room", word):
                    raise InputError(
                        f"The column {cells[index]!r} of {path} is unknown. Name the times start "
                        "and end, in seconds, and the room room; or rename a column that is none "
                        "of those."
                    )
            return separator, number, columns
    raise InputError(f"{path} has no header with the columns path and label. Add one.")


def _seconds(cell: str, unit: float, place: str, separator: str) -> float | None:
    text = cell.lower().replace("\N{NO-BREAK SPACE}", " ")
    if text in ("", "-"):
        return None
    if clock := re.fullmatch(r"(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)", text):
        return 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + float(clock[3].replace(",", "."))
    number = re.fullmatch(r"\+?(\d+(?:[.,]\d*)?(?:e[+-]?\d{1,2})?|[.,]\d+) *([a-z]*)", text)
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
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(
            f"{path} is over 16 MiB, so it is no list of recordings. Give a folder or a CSV."
        )
    try:
        text = path.read_text("utf-8-sig")
        separator, header, columns = _header(text, path)
        rows = list(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True))
    except (UnicodeError, csv.Error):
        raise InputError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    for number, cells in enumerate(rows[header + 1 :], header + 2):
        place = f"{path}, row {number}"
        if not "".join(cells).strip() or cells[0].lstrip().startswith("#") or cells == rows[header]:
            continue
        if "".join(cells[len(rows[header]) :]).strip():
            raise InputError(
                f"{place} has more cells than the header. Quote cells that hold {separator!r}."
            )
        found = {
            name: (cells[i].strip() if i < len(cells) else "", unit)
            for i, (name, unit) in columns.items()
        }
        yield _row(found, place, path.parent, separator)


def _row(cells: dict[str, tuple[str, float]], place: str, folder: Path, separator: str) -> Row:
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
    end = (start or 0) + duration if end is None and duration is not None else end
    recording = folder / text("path").replace("\\", "/")
    return Row(place, recording, text("label"), text("room"), text("disturber"), start, end)
