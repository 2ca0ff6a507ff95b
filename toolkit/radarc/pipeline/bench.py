"""`radarc bench`: a network's time here beside XNNPACK's, and its instructions on other targets."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from radarc.errors import GateError, InputError
from radarc.ir.graph import Array
from radarc.pipeline.bundle import write_bundle
from radarc.pipeline.load import open_manifest
from radarc.pipeline.open_source import open_source
from radarc.pipeline.options import FamilyOptions, NetworkOptions
from radarc.pipeline.wishes import Wishes
from radarc.progress import announce
from radarc.runtime.build import Toolchain, compile_library, library_name
from radarc.runtime.checks import first_difference
from radarc.runtime.machines import target_build, why_not_run
from radarc.runtime.resources import instruction_counts
from radarc.runtime.verify_network import verification_inputs
from radarc.target import find_target

DEFAULT_TARGETS = ("host", "cortex-a53")
_ROUNDS, _TURN_S = 15, 0.05


def bench(
    model: str | Path, targets: Sequence[str] = DEFAULT_TARGETS, *, data: Any = None
) -> dict[str, Any]:
    """Measures one inference of a family, checkpoint, model file or bundle on each target."""
    chips = [find_target(name) for name in targets]
    if Path(model).is_dir():
        model = Path(model, f"{open_manifest(Path(model))['name']}.tflite")
    source = Wishes().source(open_source(model, FamilyOptions(), NetworkOptions(data)))
    inputs = {
        name: codes[-1:]
        for name, codes in verification_inputs(source.graph, source.typical_inputs).items()
    }
    expected = source.graph.predict(inputs)
    results: dict[str, dict[str, Any]] = {}
    timed: dict[str, Callable[[], object]] = {}
    for chip in chips:
        if reason := why_not_run(chip):
            raise InputError(f"Cannot measure {reason}.")
        announce(f"Building for {chip.name}")
        with tempfile.TemporaryDirectory() as temporary:
            folder, tools = Path(temporary), Toolchain(chip)
            write_bundle(folder, "model", source, chip)
            compile_library(folder, tools, folder / "lib" / library_name("model", chip))
            compiled = target_build(folder, tools)
        if fault := first_difference(expected, compiled.infer(inputs)):
            raise GateError(f"The {chip.name} code is wrong, so it was not measured: {fault}.")
        counts = instruction_counts(compiled, inputs, None)
        results[chip.name] = {
            "scratch_bytes": compiled.scratch.nbytes,
            "instructions": counts and counts["infer"],
        }
        if not counts:
            buffers = list(inputs.values()), [np.empty_like(v) for v in expected.values()]
            timed[chip.name] = partial(
                compiled.machine.call, "model_infer", compiled.scratch, *buffers
            )
    if timed:
        results["XNNPACK"] = {}
        for name, seconds in _time_in_turns(
            {**timed, "XNNPACK": _xnnpack(source.tflite, inputs)}
        ).items():
            results[name]["time_s"] = seconds
    return {"provenance": source.provenance, "macs": source.graph.macs, "results": results}


def _xnnpack(model: bytes, inputs: Mapping[str, Array]) -> Callable[[], object]:
    interpreter = Interpreter(model_content=model, num_threads=1)
    interpreter.allocate_tensors()
    for details, values in zip(interpreter.get_input_details(), inputs.values(), strict=True):
        interpreter.set_tensor(details["index"], values.reshape(details["shape"]))
    return interpreter.invoke


def _time_in_turns(contenders: Mapping[str, Callable[[], object]]) -> dict[str, float]:
    """Median seconds a call. Taking turns exposes each to the same drift of a shared machine."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(_ROUNDS):
        for name, call in contenders.items():
            call()  # The other contender has just emptied the caches.
            now = time.perf_counter()
            end = now + _TURN_S
            while now < end:
                call()
                before, now = now, time.perf_counter()
                times[name].append(now - before)
    return {name: median(values) for name, values in times.items()}
