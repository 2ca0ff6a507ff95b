"""A FAMILY argument."""

from __future__ import annotations

from radarc.errors import InputError


def check_family(family: str) -> None:
    if family.lower() != "hood":
        raise InputError(f"Unknown family {family!r}. The one family is `hood`.")


def check_count(option: str, value: int | None, allowed: range) -> None:
    if value is not None and value not in allowed:
        raise InputError(f"--{option} must be between {allowed[0]} and {allowed[-1]:,}.")
