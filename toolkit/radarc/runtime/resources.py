"""What a built bundle costs in flash, RAM and instructions."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from radarc.dsp.spec import FrontEnd
from radarc.firmware_templates.harness import Model
from radarc.ir.graph import Array
from radarc.runtime.emulator import Emulator
from radarc.runtime.features import in_sensor_order
from radarc.runtime.verify_pipeline import Frames


def count_instructions(machine: Emulator, work: Callable[[], object]) -> int:
    with machine.counting() as count:
        work()
    return count.instructions


def measure(
    model: Model, inputs: Mapping[str, Array], stream: tuple[FrontEnd, Frames] | None
) -> dict[str, Any]:
    """Stack and instructions are known only for code that runs under emulation."""
    machine = model.machine
    figures: dict[str, Any] = {
        "flash_bytes": (model.folder / model.manifest["library"]).stat().st_size,
        "scratch_bytes": model.scratch.nbytes,
        "state_bytes": model.allocate("state").nbytes if stream else 0,
        "stack_bytes": None,
        "instructions": None,
    }
    if isinstance(machine, Emulator):
        one = {name: values[-1:] for name, values in inputs.items()}
        counts = {"infer": count_instructions(machine, lambda: model.infer(one))}
        if stream:
            spec, frames = stream
            live = model.stream()
            live.push(in_sensor_order(frames[: spec.window_frames]))
            hop = in_sensor_order(frames[spec.window_frames :][: spec.hop_frames])
            counts["push_per_hop"] = count_instructions(machine, lambda: live.push(hop))
            counts["decide"] = count_instructions(machine, live.decide)
            counts["per_second"] = round((counts["push_per_hop"] + counts["decide"]) / spec.hop_s)
        figures["instructions"] = counts
        figures["flash_bytes"] = machine.image.code_bytes + machine.image.constant_bytes
        figures["stack_bytes"] = machine.deepest_stack()
    parts = (figures[f"{part}_bytes"] or 0 for part in ("scratch", "state", "stack"))
    return {**figures, "ram_bytes": sum(parts)}
