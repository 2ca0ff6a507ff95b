"""Each layer's cost, and its error against float."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from radarc.codegen.schedule import Plan
from radarc.ir.graph import Array


def snr_db(exact: Array, noise_power: float) -> float:
    signal = np.mean(np.square(exact, dtype=np.float64))
    return float(10 * np.log10((signal + 1e-30) / (noise_power + 1e-30)))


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
            "rms_error": None,
            "snr_db": None,
        }
        if codes and floats and step.nodes and tensor.name in floats:
            exact = floats[tensor.name].ravel()
            noise = float(np.mean((tensor.q.decode(codes[tensor.name]).ravel() - exact) ** 2))
            row["rms_error"] = noise**0.5
            row["snr_db"] = snr_db(exact, noise)
        rows.append(row)
    return rows
