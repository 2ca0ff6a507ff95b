"""What an export starts from."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from radarc.codegen.render import Pipeline
from radarc.codegen.schedule import Plan
from radarc.errors import InputError
from radarc.firmware_templates.harness import Model
from radarc.formats.tflite_reader import read_tflite
from radarc.formats.tflite_schema import IDENTIFIER
from radarc.ir.graph import Array, Graph
from radarc.pipeline.budget import Budget
from radarc.radar.infineon import Recording
from radarc.runtime.checks import Check

MAX_MODEL_BYTES = 1 << 29


@dataclass(frozen=True)
class Evaluation:
    accuracy: dict[str, Any]
    layers: list[dict[str, Any]]
    pictures: dict[str, str]


class Evaluator(Protocol):
    def __call__(self, compiled: Model, plan: Plan) -> Evaluation: ...


@dataclass(frozen=True)
class Source:
    """An int8 model, and whatever else its origin can supply."""

    provenance: str
    tflite: bytes
    graph: Graph  # the definition that everything is held against
    onnx: bytes | None = None
    pipeline: Pipeline | None = None
    typical_inputs: dict[str, Array] | None = None
    recording: Recording | None = None
    evaluate: Evaluator | None = None
    checks: list[Check] = field(default_factory=list)


@dataclass(frozen=True)
class FamilyOptions:
    size: str | None = None
    radar: Path | None = None
    window: float | None = None
    hop: float | None = None
    hold: float | None = None


def _is_family(model: str | Path) -> bool:
    return isinstance(model, str) and model.lower() == "hood"


def _is_tflite(path: Path) -> bool:
    if not path.is_file():
        raise InputError(
            f"{path} is neither a model file nor a family. "
            "Give `hood`, a checkpoint from `radarc train`, or an int8 .tflite file."
        )
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_MODEL_BYTES >> 20} MiB for a model.")
    with path.open("rb") as file:
        return file.read(8)[4:] == IDENTIFIER


def is_plain_network(model: str | Path) -> bool:
    return not _is_family(model) and _is_tflite(Path(model))


def open_source(model: str | Path, options: FamilyOptions, budget: Budget | None = None) -> Source:
    """`model` is a family's name, a checkpoint or a TFLite file, whatever its suffix.

    A family that cannot fit the budget is refused before anything is simulated or trained.
    """
    if _is_family(model):
        return _hood(None, options, budget)
    path = Path(model)
    if not _is_tflite(path):
        return _hood(path, options, budget)
    if given := [f"--{name}" for name, value in vars(options).items() if value is not None]:
        raise InputError(f"A TFLite file is compiled as it is. Leave out {', '.join(given)}.")
    data = path.read_bytes()
    return Source(f"as they are in {path.name}", data, read_tflite(data))


def _hood(checkpoint: Path | None, options: FamilyOptions, budget: Budget | None) -> Source:
    from radarc.pipeline.hood import hood_source  # Only this path needs PyTorch.

    return hood_source(checkpoint, options, budget or Budget())
