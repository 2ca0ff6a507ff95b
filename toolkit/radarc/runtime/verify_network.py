"""Holds the interpreters and the compiled network against the integer graph."""

import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from radarc.codegen.schedule import Plan
from radarc.firmware_templates.harness import Model
from radarc.ir.graph import Array, Graph, sample_count
from radarc.runtime.build import Toolchain, compile_library, library_name
from radarc.runtime.checks import Check, attempt, first_difference
from radarc.runtime.interpreters import installed_oracles
from radarc.runtime.machines import describe, target_machine
from radarc.runtime.verify_oracles import verify_oracle

_CHECKED_MACS = 5e8
_POISON = 0xA5A5_A5A5_A5A5_A5A5


def verification_inputs(graph: Graph, typical: Mapping[str, Array] | None) -> dict[str, Array]:
    """Seeded noise and extremes, which reach every weight, and typical samples where known."""
    work = max(graph.macs, 20 * sum(node.output.size for node in graph.nodes))
    count = int(np.clip(_CHECKED_MACS // work, 4, 48))
    rng, inputs = np.random.default_rng(0), {}
    for tensor in graph.inputs:
        q, (low, high) = tensor.q, tensor.q.codes
        codes = rng.integers(low, high + 1, (count, *tensor.shape[1:]), q.dtype)
        codes[1] = np.where(codes[1] < 0, low, high)
        if typical:
            known = typical[tensor.name]
            codes[count // 2 :] = known[
                np.linspace(0, len(known) - 1, count - count // 2, dtype=int)
            ]
        else:
            # Quieter samples, because full-scale noise may saturate a whole layer.
            codes[count // 2 :] = q.saturate(codes[count // 2 :].astype(int) // 4)
        inputs[tensor.name] = codes
    return inputs


def one_input(graph: Graph, typical: Mapping[str, Array] | None) -> dict[str, Array]:
    """To measure on: a typical sample, where there are any."""
    return {name: codes[-1:] for name, codes in verification_inputs(graph, typical).items()}


def verify_network(
    graph: Graph, plan: Plan, builds: Mapping[Toolchain, Model], inputs: Mapping[str, Array]
) -> list[Check]:
    expected = graph.run(inputs)
    count = sample_count(inputs)
    any_model = next(iter(builds.values()))
    tflite = (any_model.folder / f"{any_model.manifest['name']}.tflite").read_bytes()

    def code_fault(tools: Toolchain, model: Model) -> str | None:
        model.scratch[:] = _POISON
        if wrong_output := first_difference(expected, model.infer(inputs)):
            return _first_wrong_layer(plan, tools, model, inputs) or wrong_output
        return _wrong_constant(plan, model)

    success = f"every bit, {count} inputs"
    with ThreadPoolExecutor() as pool:
        oracles = [
            pool.submit(verify_oracle, oracle, graph, tflite, expected)
            for oracle in installed_oracles()
        ]
        compiled = [
            attempt(
                f"integer graph = {describe(tools)}", success, partial(code_fault, tools, model)
            )
            for tools, model in builds.items()
        ]
        return [*(future.result() for future in oracles), *compiled]


def _wrong_constant(plan: Plan, model: Model) -> str | None:
    """One step in one of a million weights may change no output of the test inputs."""
    for step in plan.steps:
        for kind, values in step.constants.items():
            if (
                model.machine.read(model.symbol(f"{step.symbol}_{kind}"), values.nbytes)
                != values.tobytes()
            ):
                return f"the library holds wrong {kind} for layer {step.symbol} ({step.name!r})"
    return None


def _first_wrong_layer(
    plan: Plan, tools: Toolchain, model: Model, given: Mapping[str, Array]
) -> str | None:
    """Builds the same sources again so that they keep every layer's output, and compares those."""
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, library_name("traced", tools.target))
        compile_library(
            model.folder, replace(tools, flags=(*tools.flags, "-DTRACE_LAYERS")), library
        )
        machine = target_machine(library, model.manifest["name"], tools)
    steps, expected = plan.steps, plan.graph.run(given)
    wrong = dict.fromkeys(steps, 0)
    for sample in range(len(expected[plan.inputs[0].tensor.name])):
        scratch = np.zeros(plan.traced_bytes, np.int8)
        kept = {
            s: scratch[s.output.trace :][: s.output.tensor.nbytes].view(s.output.tensor.q.dtype)
            for s in steps
        }
        # Rows that nothing reads are never made, so they start out right.
        for step, values in kept.items():
            values[:] = expected[step.output.tensor.name][sample].ravel()
        inputs = [np.ascontiguousarray(expected[port.tensor.name][sample]) for port in plan.inputs]
        outputs = [np.zeros(port.tensor.nbytes, np.int8) for port in plan.outputs]
        machine.call(model.symbol("infer"), scratch, inputs, outputs)
        for step, values in kept.items():
            wrong[step] += int(np.sum(values != expected[step.output.tensor.name][sample].ravel()))
    for step, count in wrong.items():
        if count:
            return f"layer {step.symbol} ({step.name!r}) differs first, in {count:,} values"
    return None
