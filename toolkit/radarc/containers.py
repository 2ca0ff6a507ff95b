"""Reading files of unknown origin, without taking their word for any size."""

import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import IO, Any

import numpy as np

from radarc.errors import InputError

MAX_SETTINGS_BYTES, MAX_TEXT_BYTES = 1 << 20, 1 << 24
NPY_MAGIC = np.lib.format.MAGIC_PREFIX
_ANY_RATIO_BYTES, _MAX_RATIO = 1 << 29, 100  # Samples are noisy, and shrink far less than this.
# A bad offset is an OSError, an unknown feature a RuntimeError, and a bad name a ValueError.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


def limit_text(size: int) -> str:
    return f"{size >> 30} GiB" if size % 2**30 == 0 else f"{size >> 20} MiB"


def read_limited(path: Path, limit: int, what: str) -> bytes:
    """A pipe or a device has no size to check beforehand."""
    with path.open("rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise InputError(
            f"{path} is over the limit of {limit_text(limit)} for {what}. Check that it is one."
        )
    return data


def check_unpacked(path: Path, size: int, limit: int) -> None:
    limit = min(limit, max(_ANY_RATIO_BYTES, _MAX_RATIO * path.stat().st_size))
    if size > limit:
        raise InputError(
            f"{path} unpacks to more than the limit of {limit_text(limit)}. Save less in it."
        )


@contextmanager
def _unzipping(path: Path) -> Iterator[None]:
    try:
        yield
    except _ZIP_ERRORS:
        raise InputError(f"{path} is cut short or damaged. Copy or save it again.") from None


class Archive:
    """A ZIP file. No member gives more bytes than it declares."""

    def __init__(self, path: Path, file: IO[bytes]) -> None:
        with _unzipping(path):
            self.path, self._zip = path, zipfile.ZipFile(file)
        entries = self._zip.infolist()
        # Python unpacks a piece of the other kinds whole, however large that turns out.
        if {entry.compress_type for entry in entries} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
            raise InputError(f"{path} is damaged, or not packed with deflate. Save it again.")
        self.sizes = {entry.filename: entry.file_size for entry in entries}

    def chunks(self, name: str) -> Iterator[bytes]:
        with _unzipping(self.path), self._zip.open(name) as member:
            while chunk := member.read(1 << 22):
                yield chunk

    def read(self, name: str, limit: int | None = None) -> bytearray:
        if limit:
            check_unpacked(self.path, self.sizes[name], limit)
        data = bytearray()
        for chunk in self.chunks(name):
            data += chunk
        return data


@contextmanager
def open_archive(path: Path, limit: int | None = None) -> Iterator[Archive]:
    """`limit` is for all that it holds."""
    with path.open("rb") as file:
        archive = Archive(path, file)
        if limit:
            check_unpacked(path, sum(archive.sizes.values()), limit)
        yield archive


def is_npy(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(NPY_MAGIC)) == NPY_MAGIC


def read_npy_header(file: IO[bytes], path: Path) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """The shape, whether the first axis changes fastest, and the type."""
    formats = np.lib.format
    try:
        with warnings.catch_warnings(action="ignore"):
            is_first = formats.read_magic(file) == (1, 0)
            read = formats.read_array_header_1_0 if is_first else formats.read_array_header_2_0
            shape, fortran, dtype = read(file)
    except Exception as error:  # NumPy lets its tokenizer's errors through.
        raise InputError(f"{path} is cut short or damaged ({error}). Copy it again.") from None
    counts = all(type(length) is int and length >= 0 for length in shape)
    if not counts or len(shape) > 32 or prod(filter(None, shape)) >= 1 << 56:
        raise InputError(f"{path} is damaged: no array has the shape {shape}. Copy it again.")
    return shape, fortran, dtype
