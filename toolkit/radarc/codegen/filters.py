"""How the templates spell values in C."""

from collections.abc import Callable
from functools import partial

import numpy as np

from radarc.codegen.kernels.layouts import shuffle_in_c
from radarc.codegen.names import comment, distinct_identifiers
from radarc.ir.graph import Array

_WIDTH = 96
_BYTES_PER_LINE = 24
_ESCAPES = np.array([list(b"\\x%02x" % byte) for byte in range(256)], np.uint8).view(np.uint32)


def _byte_string(values: Array) -> str:
    escaped = _ESCAPES[values.view(np.uint8)].tobytes().decode()
    width = 4 * _BYTES_PER_LINE
    return "\n".join(f'    "{escaped[at : at + width]}"' for at in range(0, len(escaped), width))


def _initialiser(values: Array) -> str:
    if values.ndim == 0:
        return str(values)
    items = [str(item).replace("[", "{").replace("]", "}") for item in values.tolist()]
    count = max(1, _WIDTH // (max(map(len, items)) + 2))
    lines = (f"    {', '.join(items[at : at + count])},\n" for at in range(0, len(items), count))
    return f"{{\n{''.join(lines)}}}"


def _string_literal(text: str) -> str:
    plain = (
        chr(b) if (chr(b).isalnum() and b < 128) or b in b" _-" else f"\\{b:03o}"
        for b in text.encode()
    )
    return f'"{"".join(plain)}"'


def _fold_fields(text: str) -> str:
    """An initialiser's fields, given a line each, on as few lines as they fit."""
    lines = [""]
    for field in text.splitlines():
        if lines[-1] and (len(lines[-1] + field) >= _WIDTH or "{" in lines[-1] + field):
            lines.append("")
        lines[-1] = f"{lines[-1]} {field}"
    return "".join(f"   {line}\n" for line in lines)


def _rows_needed(line: tuple[int, int, int]) -> str:
    slope, offset, divisor = line
    if not slope:
        return str(offset // divisor)
    text = "y" if slope == 1 else f"{slope} * y"
    text += f" {'+' if offset > 0 else '-'} {abs(offset)}" if offset else ""
    return text if divisor == 1 else f"({text}) / {divisor}"


FILTERS: dict[str, Callable[..., object]] = {
    "byte_string": _byte_string,
    "comment": comment,
    "fold_fields": _fold_fields,
    "identifiers": partial(distinct_identifiers, fallback="class"),
    "initialiser": _initialiser,
    "rows_needed": _rows_needed,
    "string_literal": _string_literal,
    "shuffle_in_c": shuffle_in_c,
}
