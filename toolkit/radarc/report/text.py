"""Sizes, counts and names, as every command prints them."""

from collections.abc import Iterable, Mapping
from typing import Any

# The figures' key "int8" stands for the integer model, which may have int16 or int4 layers.
PRECISION_NAMES = {"float": "float", "int8": "integer"}


def size_text(count: int) -> str:
    if count < 1024:
        return f"{count} B"
    if count >= 2**30:
        return f"{count / 2**30:.2f} GiB"
    return f"{count / 2**20:.2f} MiB" if count >= 2**20 else f"{count / 1024:.1f} KiB"


def count_text(count: int) -> str:
    return f"{count / 1e6:.2f} M" if count >= 100_000 else f"{count:,}"


def printable(lines: Iterable[str]) -> str:
    """Names come from the user's files, and must not steer the terminal."""
    return "\n".join(
        "".join(c if c.isprintable() else "?" for c in line).rstrip() for line in lines
    )


def estimate_text(figure: Mapping[str, Any]) -> str:
    interval = " ({:.1f} to {:.1f})".format(*figure["interval"]) if figure["interval"] else ""
    return f"{figure['value']:z.1f}{interval}"


def recordings_text(origin: str) -> str:
    return "simulated recordings" if origin == "simulated" else "recordings"
