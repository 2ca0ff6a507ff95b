"""Each layer's cost, and its error against float."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from radarc.codegen.schedule import Plan
from radarc.codegen.steps import Step
from radarc.ir.graph import Array, Tensor
from radarc.ops import Reshape


def snr_db(exact: Array, noise_power: float) -> float:
    signal = np.mean(np.square(exact, dtype=np.float64))
    return float(10 * np.log10((signal + 1e-30) / (noise_power + 1e-30)))


def _twin(tensor: Tensor, floats: Mapping[str, Array]) -> Array | None:
    """A conversion between int8 and int16 is named after the tensor whose values it has."""
    values = floats.get(re.sub(r"#int(8|16)$", "", tensor.name))
    return values if values is not None and values[0].size == tensor.size else None


def _errors(
    step: Step, codes: Mapping[str, Array], floats: Mapping[str, Array]
) -> dict[str, float]:
    work = [node for node in step.nodes if not isinstance(node.op, Reshape)]
    if not work or (exact := _twin(result := work[-1].output, floats)) is None:
        return {}
    noise = float(np.mean((result.q.decode(codes[result.name]).ravel() - exact.ravel()) ** 2))
    # Values beyond a range count only if that shows: a sigmoid's flat ends need no codes.
    if (start := _twin(work[0].output, floats)) is None:
        work, start = work[-1:], exact
    own = work[0].output.q.encode(start).ravel()
    at_an_end = np.isin(own, work[0].output.q.codes)
    for node in work[1:]:
        own = node.run(own)
    wrong = np.abs(result.q.decode(own) - exact.ravel()) > 1.5 * result.q.scale
    saturated = 100 * float(np.mean(at_an_end & wrong))
    return {"rms_error": noise**0.5, "snr_db": snr_db(exact, noise), "saturated": saturated}


def layer_figures(
    plan: Plan, codes: Mapping[str, Array] | None = None, floats: Mapping[str, Array] | None = None
) -> list[dict[str, Any]]:
    """`codes` and `floats` hold every tensor of both graphs for the same inputs."""
    rows = []
    for step in plan.steps:
        row: dict[str, Any] = {
            "symbol": step.symbol,
            "name": step.name,
            "description": step.description,
            "shape": list(step.shape[1:]),
            "macs": sum(node.op.macs(node) for node in step.nodes),
            "constant_bytes": step.constant_bytes,
            "scratch_bytes": step.output.size,
            "scratch_offset": step.output.offset,
            "life": list(step.output.life),
            "saturated": None,
            "rms_error": None,
            "snr_db": None,
        }
        rows.append(row | (_errors(step, codes, floats) if codes and floats else {}))
    return rows
