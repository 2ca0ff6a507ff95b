"""Weights with all that is needed to export them, as one safetensors file."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from radarc.errors import InputError
from radarc.ir.graph import Array
from radarc.models import find_family
from radarc.models.labelled import Labelled
from radarc.radar.config import RadarConfig
from radarc.storage import write_whole

FORMAT_VERSION = 2  # Version 1 is the same without the optional fields and the samples.
_KEY = "radarc_checkpoint"
_SAMPLES = "samples/"
_TEXTS = ("label", "activity", "disturber")


class _Versioned(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION


class DataRecord(BaseModel, frozen=True):
    """Which recordings served which purpose, by their fingerprints."""

    origin: str  # "simulated" or "recorded"
    split_by: str
    roles: dict[str, list[str]]
    training_rooms: list[str] = []


class Description(_Versioned, frozen=True):
    family: str
    size: str
    image_size: int
    widths: tuple[int, ...]
    latent: int
    radar: RadarConfig
    window_s: float
    provenance: str  # what the weights were trained on
    classes: tuple[str, ...] = ("static", "very_static")
    background: tuple[int, ...] = ()  # These two are for a front end of raw samples.
    shift: int = 1
    # The rest is known where that was a data set.
    data: DataRecord | None = None
    thresholds: dict[str, float] = {}  # of the float network's scores
    curve: list[tuple[int, float, float | None]] = []  # step, training loss, validation loss


@dataclass(frozen=True)
class Checkpoint:
    description: Description
    weights: dict[str, Array]
    samples: dict[str, Labelled] = field(default_factory=dict)  # by role

    def save(self, path: Path) -> None:
        write_whole(path, lambda draft: draft.write_bytes(self.to_bytes()))

    def to_bytes(self) -> bytes:
        arrays = dict(self.weights)
        for role, windows in self.samples.items():
            for name, values in vars(windows).items():
                # Text is stored as its code points.
                stored = values[:, None].view(np.uint32) if name in _TEXTS else values
                arrays[f"{_SAMPLES}{role}/{name}"] = np.ascontiguousarray(stored)
        return save(arrays, {_KEY: self.description.model_dump_json()})

    @classmethod
    def load(cls, path: Path) -> Checkpoint:
        try:
            with safe_open(path, "numpy") as file:
                text = (file.metadata() or {})[_KEY]
                arrays = {name: file.get_tensor(name) for name in list(file.keys())}
            version = _Versioned.model_validate_json(text).format_version
            if not 1 <= version <= FORMAT_VERSION:
                raise InputError(f"{path} has checkpoint format {version}. Upgrade radarc.")
            description = Description.model_validate_json(text)
            roles = {name.split("/")[1] for name in arrays if name.startswith(_SAMPLES)}
            samples = {role: _windows(arrays, role, description) for role in sorted(roles)}
            return cls(description, arrays, samples)
        except (SafetensorError, KeyError, TypeError, ValueError, ValidationError):
            raise InputError(
                f"{path} is not a whole radarc checkpoint. "
                "Make one with `radarc train`, or give a family's name."
            ) from None


def _windows(arrays: dict[str, Array], role: str, design: Description) -> Labelled:
    """Takes them out of `arrays`."""
    own = {f.name: arrays.pop(f"{_SAMPLES}{role}/{f.name}") for f in fields(Labelled)}
    for name in _TEXTS:
        own[name] = own[name].view(f"U{own[name].shape[1]}")[:, 0]
    spec = find_family(design.family).front_end(design)
    if (
        own["images"].shape[1:] != (len(spec.images), *spec.image_shape)
        or len(set(map(len, own.values()))) != 1
    ):
        raise ValueError("its samples do not fit")
    return Labelled(**own)
