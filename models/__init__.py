"""The model families: a folder for each, and what they share."""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from radarc.errors import InputError

if TYPE_CHECKING:
    from radarc.models.family import Family

FAMILIES = ("hood", "mcrood", "food", "collision")


def find_family(name: str) -> Family:
    if name.lower() not in FAMILIES:
        raise InputError(f"Unknown family {name!r}. Choose from: {', '.join(FAMILIES)}.")
    return import_module(f"{__name__}.{name.lower()}.family").FAMILY


class _Command(ModuleType):
    """`radarc.models` is both this package and the function behind the command of that name."""

    def __call__(self) -> list[dict[str, Any]]:
        from radarc.models.weights import describe_family

        return [describe_family(find_family(name)) for name in FAMILIES]


sys.modules[__name__].__class__ = _Command
