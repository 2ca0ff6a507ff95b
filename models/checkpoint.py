"""Weights with all that is needed to export them, as one safetensors file."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from radarc.errors import InputError
from radarc.ir.graph import Array
from radarc.radar.config import RadarConfig
from radarc.storage import write_whole

FORMAT_VERSION = 1
_KEY = "radarc_checkpoint"


class _Versioned(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION


class Description(_Versioned, frozen=True):
    family: Literal["hood"]
    size: str
    image_size: int
    widths: tuple[int, int]
    latent: int
    radar: RadarConfig
    window_s: float
    provenance: str  # what the weights were trained on


@dataclass(frozen=True)
class Checkpoint:
    description: Description
    weights: dict[str, Array]

    def save(self, path: Path) -> None:
        data = save(self.weights, {_KEY: self.description.model_dump_json()})
        write_whole(path, lambda draft: draft.write_bytes(data))

    @classmethod
    def load(cls, path: Path) -> Checkpoint:
        try:
            with safe_open(path, "numpy") as file:
                text = (file.metadata() or {})[_KEY]
                weights = {name: file.get_tensor(name) for name in list(file.keys())}
            version = _Versioned.model_validate_json(text).format_version
            if version != FORMAT_VERSION:
                raise InputError(f"{path} has checkpoint format {version}. Upgrade radarc.")
            return cls(Description.model_validate_json(text), weights)
        except (SafetensorError, KeyError, TypeError, ValidationError):
            raise InputError(
                f"{path} is not a whole radarc checkpoint. "
                "Make one with `radarc train`, or give the family name `hood`."
            ) from None
