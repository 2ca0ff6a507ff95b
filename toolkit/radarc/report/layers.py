"""Each layer's cost, and its error against float."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from radarc.codegen.schedule import Plan
from radarc.codegen.steps import Step
from radarc.ir.graph import Array, Tensor


def snr_db(exact: Array, noise_power: float) -> float:
    signal = np.mean(np.square(exact, dtype=np.float64))
    return float(10 * np.log10((signal + 1e-30) / (noise_power + 1e-30)))


def _twin_name(tensor: Tensor, floats: Mapping[str, Array]) -> str | None:
    """A conversion between int8 and int16 has the values of the tensor that it is named after."""
    name = re.sub(r"#int(8|16)$", "", tensor.name)
    return name if name in floats and floats[name][0].size == tensor.size else None


def _saturated(step: Step, floats: Mapping[str, Array]) -> float:
    """The per cent of float values beyond a range. A sigmoid's flat ends, say, do not count."""
    first, result = step.nodes[0].output, step.output.tensor
    exact = floats[str(_twin_name(result, floats))].ravel()
    name = _twin_name(first, floats)
    codes = first.q.encode(floats[name]) if name else result.q.encode(exact)
    beyond = np.isin(codes, (first if name else result).q.codes)
    for node in step.nodes[1:] if name else ():
        codes = node.run(codes)
    wrong = np.abs(result.q.decode(codes).ravel() - exact) > 1.5 * result.q.scale
    return 100 * float(np.mean(beyond.ravel() & wrong))


def layer_figures(
    plan: Plan, codes: Mapping[str, Array] | None = None, floats: Mapping[str, Array] | None = None
) -> list[dict[str, Any]]:
    """`codes` and `floats` hold every tensor of both graphs for the same inputs."""
    rows = []
    for step in plan.steps:
        tensor = step.output.tensor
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
        if codes and floats and step.nodes and (name := _twin_name(tensor, floats)):
            exact = floats[name].ravel()
            noise = float(np.mean((tensor.q.decode(codes[tensor.name]).ravel() - exact) ** 2))
            row["rms_error"] = noise**0.5
            row["snr_db"] = snr_db(exact, noise)
            row["saturated"] = _saturated(step, floats)
        rows.append(row)
    return rows
