"""What a built bundle costs in flash, RAM and instructions."""

from collections.abc import Mapping
from typing import Any

from radarc.dsp.base import Spec
from radarc.errors import GateError
from radarc.firmware_templates.harness import Model
from radarc.ir.graph import Array, Graph
from radarc.runtime.build import Toolchain
from radarc.runtime.checks import first_difference
from radarc.runtime.features import in_sensor_order
from radarc.runtime.foreign import ForeignMachine
from radarc.runtime.link import linked_image
from radarc.runtime.verify_pipeline import Frames

# A Cortex-M stacks 8 registers for an interrupt, 18 more with its FPU, and may align by a word.
_INTERRUPT_BYTES = 108


def memory_figures(model: Model, tools: Toolchain, stacks: Mapping[str, int]) -> dict[str, Any]:
    """`stacks` is each function's worst case; the figure lets push interrupt the deepest."""
    manifest = model.manifest
    library = model.folder / manifest["library"]
    flash = library.stat().st_size
    if tools.target.triple:
        flash = linked_image(library, manifest["name"], tools).flash_bytes
    stack = max(stacks.values(), default=None)
    if stack and manifest["pipeline"]:
        stack = max(stacks[model.symbol(function)] for function in ("infer", "decide"))
        stack += stacks[model.symbol("push_packed")] + _INTERRUPT_BYTES * bool(tools.target.board)
    ram = {
        "state_bytes": model.allocate("state").nbytes if manifest["pipeline"] else 0,
        "scratch_bytes": model.scratch.nbytes,
        "stack_bytes": stack,
    }
    return {"flash_bytes": flash, "ram_bytes": sum(part or 0 for part in ram.values()), **ram}


def checked_counts(model: Model, graph: Graph, inputs: Mapping[str, Array]) -> dict[str, int]:
    """One inference's counts, if it is emulated. Code that is wrong is not measured."""
    if fault := first_difference(graph.predict(inputs), model.infer(inputs)):
        target = model.manifest["target"]
        raise GateError(f"The {target} code is wrong, so it was not measured: {fault}.")
    return instruction_counts(model, inputs, None) or {}


def instruction_counts(
    model: Model, inputs: Mapping[str, Array], stream: tuple[Spec, Frames] | None
) -> dict[str, int] | None:
    """Known only for code that runs under emulation."""
    machine = model.machine
    if not isinstance(machine, ForeignMachine):
        return None
    one = {name: values[-1:] for name, values in inputs.items()}
    counts = {"infer": machine.count_instructions(lambda: model.infer(one))}
    cycles = {"infer_cycles": machine.cycles}
    if stream:
        spec, frames = stream
        live = model.stream()
        live.push(in_sensor_order(frames[: spec.window_frames]))
        hop = in_sensor_order(frames[spec.window_frames :][: spec.hop_frames])
        counts["push_per_hop"] = machine.count_instructions(lambda: live.push(hop))
        pushing = machine.cycles
        counts["decide"] = machine.count_instructions(live.decide)
        counts["per_second"] = round((counts["push_per_hop"] + counts["decide"]) / spec.hop_s)
        cycles["cycles_per_second"] = round((pushing + machine.cycles) / spec.hop_s)
    return counts | (cycles if machine.cycles else {})
