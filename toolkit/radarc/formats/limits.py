"""The largest model that radarc opens."""

from __future__ import annotations

from zipfile import ZipFile

from radarc.errors import InputError

MAX_MODEL_BYTES = 1 << 29


def check_archive(archive: ZipFile, limit: int = MAX_MODEL_BYTES) -> None:
    if sum(entry.file_size for entry in archive.infolist()) > limit:
        raise InputError(f"{archive.filename} unpacks to more than the limit of {limit >> 20} MiB.")
