"""The outcome of one check, and comparing tensors bit for bit."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from radarc.errors import GateError
from radarc.ir.graph import Array


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    detail: str


def attempt(name: str, success: str, find_fault: Callable[[], str | None]) -> Check:
    """`find_fault` describes what is wrong, or returns nothing. A crash is a fault too."""
    try:
        fault = find_fault()
    except GateError as error:
        fault = str(error)
    return Check(name, fault is None, fault or success)


def first_difference(expected: Mapping[str, Array], found: Mapping[str, Array]) -> str | None:
    """The first of the expected tensors that `found` has with other values."""
    for name, values in expected.items():
        if name in found and (count := np.count_nonzero(values.ravel() != found[name].ravel())):
            return f"{name!r} differs first, in {count:,} of {values.size:,} values"
    return None
