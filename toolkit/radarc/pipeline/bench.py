"""`radarc bench`: a network's time or instructions, in all and by layer, and its peers' times."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from radarc.codegen.schedule import Plan
from radarc.errors import InputError
from radarc.firmware_templates.harness import Model, Native
from radarc.ir.graph import Array
from radarc.pipeline.built import Built, throwaway_bundle
from radarc.pipeline.load import open_manifest
from radarc.pipeline.open_source import open_source
from radarc.pipeline.options import FamilyOptions, NetworkOptions
from radarc.pipeline.wishes import Wishes
from radarc.progress import announce
from radarc.report.layers import layer_figures
from radarc.runtime.build import Toolchain
from radarc.runtime.foreign import ForeignMachine
from radarc.runtime.machines import why_not_run
from radarc.runtime.peers import Call, peers, time_in_turns
from radarc.runtime.resources import checked_counts
from radarc.runtime.verify_network import one_input
from radarc.target import find_target

DEFAULT_TARGETS = ("host", "cortex-a53")
_LAYER_TURN_S = 0.001


def bench(
    model: str | Path,
    targets: Sequence[str] = DEFAULT_TARGETS,
    *,
    data: Any = None,
    cc: str | None = None,
    layers: bool = True,
) -> dict[str, Any]:
    """Measures one inference of a family, checkpoint, model file or bundle on each target.

    `layers` adds each layer's figures, from a second build in which only one layer works at a time.
    """
    toolchains = [Toolchain(find_target(name), cc) for name in targets]
    onnx = None
    if Path(model).is_dir():
        model = Path(model, f"{open_manifest(Path(model))['name']}.tflite")
        if (in_float := model.with_suffix(".onnx")).exists():
            onnx = in_float.read_bytes()
    source = Wishes().source(open_source(model, FamilyOptions(), NetworkOptions(data)))
    inputs = one_input(source.graph, source.typical_inputs)
    buffers = list(inputs.values()), [np.empty(t.shape, t.q.dtype) for t in source.graph.outputs]
    results: dict[str, dict[str, Any]] = {}
    timed: dict[str, Call] = {}
    alive = []  # The timed calls use their scratch.
    for tools in toolchains:
        chip = tools.target
        if reason := why_not_run(chip):
            raise InputError(f"Cannot measure {reason}.")
        announce(f"Building for {chip.name}")
        with throwaway_bundle("model", source, chip) as (folder, plan):
            compiled = Built(folder, tools, alone=True).own
            profiling = replace(tools, flags=("-DPROFILE_LAYERS",))
            profiled = layers and Built(folder, profiling, alone=True).own
        counts = checked_counts(compiled, source.graph, inputs)
        results[chip.name] = {
            "scratch_bytes": compiled.scratch.nbytes,
            "instructions": counts.get("infer"),
            "cycles": counts.get("infer_cycles"),
            "layers": _by_layer(profiled, plan, buffers) if profiled else [],
        }
        if isinstance(compiled.machine, Native):
            timed[chip.name] = compiled.machine.bind("model_infer", compiled.scratch, *buffers)
            alive.append(compiled)
    if timed:
        others = peers(source.graph, source.tflite, onnx or source.onnx, inputs)
        for name, seconds in time_in_turns({**timed, **others}).items():
            results.setdefault(name, {})["time_s"] = seconds
    return {"provenance": source.provenance, "macs": source.graph.macs, "results": results}


def _by_layer(model: Model, plan: Plan, buffers: Sequence[list[Array]]) -> list[dict[str, Any]]:
    """What each adds to a run in which none works."""
    machine, scratch = model.machine, np.append(model.scratch, np.uint64(0))

    def run(layer: int) -> None:
        scratch[-1] = layer
        machine.call("model_infer", scratch, *buffers)

    calls = {layer: partial(run, layer) for layer in range(len(plan.steps) + 1)}
    costs: list[Mapping[str, float]]
    if isinstance(machine, ForeignMachine):
        counted = ((machine.count_instructions(call), machine.cycles) for call in calls.values())
        costs = [{"instructions": n, **({"cycles": c} if c else {})} for n, c in counted]
    else:
        costs = [{"time_s": own} for own in time_in_turns(calls, _LAYER_TURN_S).values()]
    *working, idle = costs
    return [
        {key: row[key] for key in ("symbol", "description", "macs")}
        | {key: max(cost[key] - idle[key], 0) for key in idle}
        for row, cost in zip(layer_figures(plan), working, strict=True)
    ]
