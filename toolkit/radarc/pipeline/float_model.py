"""From PyTorch through ONNX to a float graph, with each link checked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import onnxruntime
from torch import nn

from radarc.formats.onnx_reader import read_onnx
from radarc.ir.graph import Array, Graph
from radarc.models.to_onnx import run_torch, to_onnx
from radarc.passes import simplify
from radarc.runtime.checks import Check

_TOLERANCE = 1e-3  # of the largest output: a quarter of an int8 step
_CHECKED_SAMPLES = 16
_BATCH = 32


@dataclass(frozen=True)
class FloatModel:
    onnx: bytes
    graph: Graph
    session: onnxruntime.InferenceSession

    def predict(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """By ONNX Runtime, with images channels last on both sides."""
        first = _channels_first(inputs)
        parts = [
            self.session.run(
                None, {name: values[at : at + _BATCH] for name, values in first.items()}
            )
            for at in range(0, len(next(iter(first.values()))), _BATCH)
        ]
        joined = (np.moveaxis(np.concatenate(part), 1, -1) for part in zip(*parts, strict=True))
        return {
            tensor.name: values for tensor, values in zip(self.graph.outputs, joined, strict=True)
        }


def _channels_first(images: Mapping[str, Array]) -> dict[str, Array]:
    return {name: np.moveaxis(values, -1, 1).copy() for name, values in images.items()}


def _close(name: str, expected: Mapping[str, Array], found: Mapping[str, Array]) -> Check:
    errors = {
        output: float(
            np.abs(values.ravel() - found[output].ravel()).max() / (np.abs(values).max() + 1e-12)
        )
        for output, values in expected.items()
    }
    for output, error in errors.items():
        if not error <= _TOLERANCE:
            return Check(name, False, f"{output!r} is off by {error:.1e} (limit {_TOLERANCE:.0e})")
    return Check(name, True, f"within {max(errors.values()):.0e}")


def import_network(
    network: nn.Module, outputs: Sequence[str], samples: Mapping[str, Array]
) -> tuple[FloatModel, list[Check]]:
    """`samples` are float images, channels last."""
    few = {
        name: values[:: max(len(values) // _CHECKED_SAMPLES, 1)] for name, values in samples.items()
    }
    proto = to_onnx(network, _channels_first(few), outputs)
    data = proto.SerializeToString()
    session = onnxruntime.InferenceSession(data, providers=["CPUExecutionProvider"])
    model = FloatModel(data, simplify(read_onnx(proto)), session)
    by_runtime = model.predict(few)
    by_torch = dict(zip(outputs, run_torch(network, _channels_first(few)), strict=True))
    return model, [
        _close("PyTorch = ONNX Runtime", by_torch, _channels_first(by_runtime)),
        _close("ONNX Runtime = float graph", by_runtime, model.graph.predict(few)),
    ]
