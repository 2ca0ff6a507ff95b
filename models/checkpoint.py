"""Weights with all that is needed to export them, as one safetensors file."""

from dataclasses import dataclass, field, fields
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from radarc.data.split import THRESHOLDS, TRAIN
from radarc.errors import InputError
from radarc.formats.limits import check_model_size
from radarc.formats.refusal import Unsupported, require
from radarc.ir.graph import Array
from radarc.models import find_family
from radarc.models.labelled import Labelled
from radarc.radar.config import RadarConfig
from radarc.storage import write_whole

FORMAT_VERSION = 2  # Version 1 is the same without the optional fields and the samples.
_KEY = "radarc_checkpoint"
_SAMPLES = "samples/"
_TEXTS = ("label", "activity", "disturber")
MAX_CLASSES = 32  # a bit for each in the C's result
_MAX_IMAGE_SIZE, _MAX_STAGES, _MAX_WIDTH, _MAX_WINDOW_S = 256, 16, 1 << 16, 1e5
_LAST_CODE_POINT = 0x10FFFF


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
        check_model_size(path)
        remedy = "Make one with `radarc train`, or give a family's name."
        try:
            with safe_open(path, "numpy") as file:
                text = (file.metadata() or {})[_KEY]
                arrays = {name: file.get_tensor(name) for name in list(file.keys())}
            version = _Versioned.model_validate_json(text).format_version
            if not 1 <= version <= FORMAT_VERSION:
                raise InputError(f"{path} has checkpoint format {version}. Upgrade radarc.")
            description = Description.model_validate_json(text)
            _check_description(description)
            roles = {name.split("/")[1] for name in arrays if name.startswith(_SAMPLES)}
            samples = {role: _windows(arrays, role, description) for role in sorted(roles)}
            _check_weights(arrays)
            return cls(description, arrays, samples)
        except Unsupported as reason:
            raise InputError(f"{path} is damaged: {reason}. {remedy}") from None
        # NumPy lacks some of the format's types, which shows as an AttributeError or a TypeError.
        except SafetensorError, KeyError, TypeError, AttributeError, ValidationError:
            raise InputError(f"{path} is not a whole radarc checkpoint. {remedy}") from None


def _check_description(design: Description) -> None:
    family, classes, widths = find_family(design.family), design.classes, design.widths
    require(design.size in family.sizes, f"{family.name} has no size {design.size!r}")
    least_size = min(own.image_size for own in family.sizes.values())
    require(
        min(least_size, 16) <= design.image_size <= _MAX_IMAGE_SIZE
        and 0 < len(widths) <= _MAX_STAGES
        and all(0 < width <= _MAX_WIDTH for width in (*widths, design.latent)),
        "its layers' sizes are out of range",
    )
    require(0 < design.window_s < _MAX_WINDOW_S, "its window is out of range")
    require(
        0 < len(set(classes) - {""}) == len(classes) <= MAX_CLASSES
        and (family.has_open_classes or classes == family.classes),
        f"its classes do not suit {family.name}",
    )
    require(not design.data or TRAIN in design.data.roles, "it does not say what trained it")


def _check_weights(weights: dict[str, Array]) -> None:
    for name, values in weights.items():
        is_real = values.dtype.kind == "f" or name.endswith("num_batches_tracked")
        require(is_real and np.isfinite(values).all(), f"{name!r} is not all finite floats")
        require(not name.endswith("running_var") or np.all(values >= 0), f"{name!r} is negative")


def _windows(arrays: dict[str, Array], role: str, design: Description) -> Labelled:
    """Takes them out of `arrays`."""
    own = {f.name: arrays.pop(f"{_SAMPLES}{role}/{f.name}") for f in fields(Labelled)}
    spec, images = find_family(design.family).front_end(design), own["images"]
    require(
        images.dtype == np.int8
        and images.shape[1:] == (len(spec.images), *spec.image_shape)
        and all(
            own[name].dtype.kind in "iu" and own[name].shape == images.shape[:1]
            for name in ("contrast", "recording")
        )
        and all(_is_text(own[name], len(images)) for name in _TEXTS),
        f"its {role} windows do not fit its description",
    )
    for name in _TEXTS:
        own[name] = own[name].view(f"U{own[name].shape[1]}")[:, 0]
    lacking = set(design.classes) - set(own["label"].tolist())
    require(role != THRESHOLDS or not lacking, f"it has no windows of {min(lacking, default='')!r}")
    return Labelled(**own)


def _is_text(points: Array, count: int) -> bool:
    shaped = points.ndim == 2 and len(points) == count and points.shape[1] > 0
    return shaped and points.dtype == np.uint32 and points.max(initial=0) <= _LAST_CODE_POINT
