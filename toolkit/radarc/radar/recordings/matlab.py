"""Numbers and text from a MATLAB file before version 7.3.

SciPy's reader of version 5 crashes the process on some damaged files, and unpacks any amount.
"""

import struct
import warnings
import zlib
from collections.abc import Collection
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from radarc.containers import check_unpacked, limit_text
from radarc.errors import InputError

MAX_MAT_BYTES, _MAX_UNPACKED_BYTES = 1 << 30, 1 << 31
_NUMBERS = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8"}
_NUMBERS |= {13: "u8", 16: "u1", 17: "u2", 18: "u4"}  # The last three are Unicode's forms.
_MATRIX, _COMPRESSED, _UTF8 = 14, 15, 16
_TEXT, _NUMERIC, _IS_COMPLEX = 4, range(6, 16), 1 << 11
_HEADER_BYTES, _NAMED_WITHIN, _MAX_VARIABLES = 128, 1024, 1 << 16


class Variable(NamedTuple):
    """Flat, with the first axis changing fastest."""

    real: NDArray[Any]
    imaginary: NDArray[Any] | None = None

    def values(self, start: int, stop: int) -> NDArray[np.complex64]:
        with np.errstate(over="ignore", invalid="ignore"):
            values = self.real[start:stop].astype(np.complex64)
            if self.imaginary is not None:
                values.imag = self.imaginary[start:stop]
        return values


def _element(data: memoryview, order: str) -> tuple[int, memoryview, memoryview]:
    """Its type, its contents, and what follows it. A small one lies within its own tag."""
    kind, size = struct.unpack_from(f"{order}II", data)
    if kind >> 16:
        return kind & 0xFFFF, data[4:8][: kind >> 16], data[8:]
    padding = -size % 8 * (kind != _COMPRESSED)
    return kind, data[8 : 8 + size], data[8 + size + padding :]


def _heading(matrix: memoryview, order: str) -> tuple[str, int, int, memoryview]:
    """Its name, its flags, how many values it has, and the elements that hold them."""
    _, flags, rest = _element(matrix, order)
    _, lengths, rest = _element(rest, order)
    _, name, rest = _element(rest, order)
    count = prod(np.frombuffer(lengths[: len(lengths) & 252], f"{order}i4").tolist())
    return str(name[:64], "latin-1"), struct.unpack_from(f"{order}I", flags)[0], count, rest


def _variable(matrix: memoryview, order: str) -> Variable | None:
    """None for cells, structures and the like."""
    _, flags, count, rest = _heading(matrix, order)
    kind, first, rest = _element(rest, order) if count else (_UTF8, rest[:0], rest)
    if flags & 255 == _TEXT:
        width = {"1": 1, "2": 2, "4": 4}[_NUMBERS[kind][1]]
        encoding = f"utf-{8 * width}" + ("-le" if order == "<" else "-be") * (width > 1)
        return Variable(np.array([str(first[:4096], encoding, "replace")]))
    if flags & 255 not in _NUMERIC:
        return None
    stored = [(kind, first)]
    if flags & _IS_COMPLEX and count:
        stored.append(_element(rest, order)[:2])
    parts = [np.frombuffer(part, order + _NUMBERS[own]) for own, part in stored]
    if any(len(part) != count for part in parts):
        raise ValueError("it is cut short")
    return Variable(*parts)


def _version_5(path: Path, data: memoryview, names: Collection[str]) -> dict[str, Variable]:
    order = {b"\0\1IM": "<", b"\1\0MI": ">"}[bytes(data[_HEADER_BYTES - 4 : _HEADER_BYTES])]
    found: dict[str, Variable] = {}
    rest, unpacked = data[_HEADER_BYTES:], 0
    for _ in range(_MAX_VARIABLES):
        if len(rest) < 8:
            return found
        kind, matrix, rest = _element(rest, order)
        if kind == _COMPRESSED:
            start = memoryview(zlib.decompressobj().decompress(matrix[: 1 << 16], _NAMED_WITHIN))
            if _heading(start[8:], order)[0] not in names:
                continue
            size = 8 + struct.unpack_from(f"{order}II", start)[1]
            check_unpacked(path, unpacked := unpacked + size, _MAX_UNPACKED_BYTES)
            matrix = memoryview(zlib.decompressobj().decompress(matrix, size + 8))[8:]
        elif kind != _MATRIX:
            raise ValueError("it has something other than variables")
        if (name := _heading(matrix, order)[0]) in names and (own := _variable(matrix, order)):
            found[name] = own
    raise ValueError("it has too many variables")


def _version_4(path: Path, names: Collection[str]) -> dict[str, Variable]:
    """This format has no compression, and SciPy reads it in Python."""
    from scipy.io import loadmat

    try:
        with warnings.catch_warnings(action="ignore"):
            stored = loadmat(path, variable_names=list(names))
        flat = {name: stored[name].ravel("F") for name in names if name in stored}
    except Exception as error:  # It raises many kinds.
        raise ValueError(repr(error)) from None
    return {
        name: Variable(own.real, own.imag if np.iscomplexobj(own) else None)
        for name, own in flat.items()
    }


def read_variables(path: Path, names: Collection[str]) -> dict[str, Variable]:
    """Those of these names that it has."""
    if path.stat().st_size > MAX_MAT_BYTES:
        raise InputError(
            f"{path} is over the limit of {limit_text(MAX_MAT_BYTES)} for a .mat file. Split it."
        )
    data = path.read_bytes()
    try:
        return (
            _version_4(path, names) if 0 in data[:4] else _version_5(path, memoryview(data), names)
        )
    except (struct.error, zlib.error, KeyError, ValueError) as error:
        raise InputError(
            f"{path} is damaged, or no MATLAB file before version 7.3 ({error!r}). Save it again, "
            "with -v7."
        ) from None
