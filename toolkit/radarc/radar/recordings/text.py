"""Recordings that are text."""

import io
from collections.abc import Iterator
from pathlib import Path

from radarc.errors import InputError

_CHUNK_CHARACTERS, _LONGEST_LINE = 1 << 22, 1 << 26


def line_chunks(path: Path) -> Iterator[list[str]]:
    """Its lines, without empty ones, a few megabytes at a time."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            while text := file.read(_CHUNK_CHARACTERS):
                if len(rest := file.readline(_LONGEST_LINE)) == _LONGEST_LINE:
                    raise InputError(
                        f"{path} has a line of over {_LONGEST_LINE:,} characters. Use the file as "
                        "it was recorded."
                    )
                yield [line for line in io.StringIO(text + rest) if line.strip()]
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Use the file as it was recorded.") from None
