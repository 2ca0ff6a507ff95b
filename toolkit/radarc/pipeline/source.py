"""What an export starts from."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from radarc.codegen.render import Pipeline
from radarc.codegen.schedule import Plan
from radarc.firmware_templates.harness import Model
from radarc.ir.graph import Array, Graph
from radarc.radar.recordings import Recording
from radarc.runtime.checks import Check


@dataclass(frozen=True)
class Evaluation:
    """What quantization cost."""

    layers: list[dict[str, Any]]
    pictures: dict[str, str]
    gates: list[Check]
    accuracy: dict[str, Any] | None = None  # of a family
    errors: dict[str, Any] | None = None  # of a user's network
    reshaping: dict[str, Any] | None = None  # a reshaped model's loss against the original


class Evaluator(Protocol):
    def __call__(self, compiled: Model, plan: Plan) -> Evaluation: ...


@dataclass(frozen=True)
class Source:
    """An integer model, and whatever else its origin can supply."""

    provenance: str
    tflite: bytes
    graph: Graph  # the definition that everything is held against
    onnx: bytes | None = None
    pipeline: Pipeline | None = None
    typical_inputs: dict[str, Array] | None = None
    recording: Recording | None = None
    recordings: dict[str, list[str]] = field(default_factory=dict)  # fingerprints, by their role
    family: str | None = None
    checkpoint: bytes | None = None
    evaluate: Evaluator | None = None
    checks: list[Check] = field(default_factory=list)
    quantization: dict[str, Any] | None = None  # the recipe, and what led to it
