"""A CSV with named columns, as people save it from a spreadsheet."""

import csv
import io
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from radarc.containers import MAX_TEXT_BYTES, read_limited
from radarc.errors import InputError

type Cells = dict[str, tuple[str, float]]  # by column: the text, and the unit that its header gives
type Spellings = Mapping[str, tuple[str, float]]  # a header's letters and digits -> column and unit
_HEADER_LINES, _LONGEST_CELL = 30, 4096
_COMMENT = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?])")  # not an error of a spreadsheet, such as #REF!


@dataclass(frozen=True)
class Sheet:
    separator: str
    columns: list[str]
    ignored: list[str]  # the other headers
    rows: list[tuple[str, Cells]]  # each with its place, for messages


def _header(
    text: str, path: Path, spellings: Spellings, required: Sequence[str]
) -> tuple[str, int, dict[int, tuple[str, float]]]:
    """The separator, the header's row, and what each column means. Titles may come first."""
    for separator in ",;\t|":
        rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        for number, cells in zip(range(_HEADER_LINES), rows, strict=False):
            words = [re.sub(r"[\W_]", "", cell.lower().replace("²", "2")) for cell in cells]
            columns = {index: spellings[w] for index, w in enumerate(words) if w in spellings}
            names = [name for name, _ in columns.values()]
            if not set(required) <= set(names):
                continue
            if twice := [name for name, count in Counter(names).items() if count > 1]:
                raise InputError(
                    f"{path} has two columns for the {twice[0]}. Remove or rename one."
                )
            return separator, number, columns
    raise InputError(f"{path} has no header with the columns {' and '.join(required)}. Add one.")


def read_sheet(path: Path, spellings: Spellings, required: Sequence[str]) -> Sheet:
    data = read_limited(path, MAX_TEXT_BYTES, "a CSV")
    try:
        text = io.StringIO(data.decode("utf-8-sig"), None).read()
        separator, header, columns = _header(text, path, spellings, required)
        lines = list(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True))
    except UnicodeError, csv.Error:
        raise InputError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    rows = []
    for number, cells in enumerate(lines[header + 1 :], header + 2):
        place = f"{path}, row {number}"
        if not "".join(cells).strip() or _COMMENT.match(cells[0]) or cells == lines[header]:
            continue
        if "".join(cells[len(lines[header]) :]).strip():
            raise InputError(
                f"{place} has more cells than the header. Quote cells that hold {separator!r}."
            )
        own = {
            name: (cells[i].strip() if i < len(cells) else "", unit)
            for i, (name, unit) in columns.items()
        }
        if any(len(cell) > _LONGEST_CELL for cell, _ in own.values()):
            raise InputError(f"{place} has a cell of over {_LONGEST_CELL} characters. Correct it.")
        rows.append((place, own))
    if not rows:
        raise InputError(f"{path} has a header and no rows. Fill it in.")
    ignored = [
        cell.strip() for i, cell in enumerate(lines[header]) if i not in columns and cell.strip()
    ]
    return Sheet(separator, [name for name, _ in columns.values()], ignored, rows)
