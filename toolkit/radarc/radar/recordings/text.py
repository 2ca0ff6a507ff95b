"""Recordings that are text."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from radarc.errors import InputError

_CHUNK_CHARACTERS = 1 << 22


def line_chunks(path: Path) -> Iterator[list[str]]:
    """Its lines, without empty ones, a few megabytes at a time."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            while lines := file.readlines(_CHUNK_CHARACTERS):
                yield [line for line in lines if line.strip()]
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Use the file as it was recorded.") from None
