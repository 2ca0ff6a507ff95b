"""The options that apply to one kind of model only."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from radarc.errors import InputError
from radarc.models.family import Family
from radarc.pipeline.radar_network import Classifier, RadarFrontEnd, Reconstruction


@dataclass(frozen=True)
class FamilyOptions:
    size: str | None = None
    radar: Path | None = None
    window: float | None = None
    hop: float | None = None
    hold: float | None = None


@dataclass(frozen=True)
class NetworkOptions:
    data: Any = None
    example_inputs: Any = None
    front_end: RadarFrontEnd | None = None
    head: Classifier | Reconstruction | None = None


def refuse_options(options: FamilyOptions | NetworkOptions, reason: str) -> None:
    if given := [name for name, value in vars(options).items() if value is not None]:
        words = (
            f"--{name}" if name in (*vars(FamilyOptions()), "data") else name for name in given
        )
        raise InputError(f"{reason} Leave out {', '.join(words)}.")


def refuse_others(family: Family, **options: float | None) -> None:
    if others := [
        f"--{n}" for n, value in options.items() if value is not None and n not in family.options
    ]:
        raise InputError(
            f"{family.name} decides on every frame, and has no {' or '.join(others)}. Leave that "
            "out."
        )


def check_count(option: str, value: int | None, allowed: range) -> None:
    if value is not None and value not in allowed:
        raise InputError(f"--{option} must be between {allowed[0]} and {allowed[-1]:,}.")
