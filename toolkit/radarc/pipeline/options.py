"""The options that apply to one kind of model only."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from radarc.errors import InputError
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
