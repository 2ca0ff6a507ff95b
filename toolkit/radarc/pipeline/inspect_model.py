"""A model's layers, its memory on each target, and what in it cannot be compiled."""

from dataclasses import asdict
from typing import Any

from radarc.codegen.schedule import Plan, plan_network
from radarc.formats.refusal import UnsupportedModelError
from radarc.ir.graph import Graph, Tensor
from radarc.ops import Linear
from radarc.passes import simplify
from radarc.pipeline.budget import Budget, parse_size
from radarc.pipeline.float_model import FloatModel
from radarc.pipeline.model_kind import kind_of, open_checkpoint, title_of
from radarc.pipeline.network import IntegerFile, open_network
from radarc.pipeline.samples import read_samples, source_shape
from radarc.quantize.calibrate import Spread
from radarc.quantize.convert import convert
from radarc.quantize.scales import Scales
from radarc.report.layers import layer_figures
from radarc.target import TARGETS, Target

# Allowances for what only a build can tell, above what the MLPerf Tiny models take.
_CODE_BYTES, _STEP_BYTES, _SPECIALISED_BYTES = 8192, 320, 1024
_STACK_BYTES = 1024


def inspect_model(
    model: Any, data: Any, example: Any, flash: int | str | None, ram: int | str | None
) -> dict[str, Any]:
    kind = kind_of(model)
    given = Budget(parse_size(flash, "--flash"), parse_size(ram, "--ram"))
    found: dict[str, Any] = {"kind": "model", "name": title_of(model), "format": kind.value}
    try:
        if kind.is_plain_network:
            samples = None if data is None else read_samples(data)
            network = open_network(model, kind, samples, example)
        else:
            network, found["checkpoint"] = _family_network(model)
    except UnsupportedModelError as error:
        return {**found, "unsupported": error.problems}
    graph = network.graph
    if isinstance(network, IntegerFile):
        precision = _integer_precision(graph)
    else:
        precision = "QDQ" if network.is_quantized else "float"
        # Sizes hardly depend on the scales, and nothing is built from these.
        names = (tensor.name for tensor in (*graph.inputs, *graph.producers))
        graph = convert(Scales(graph, dict.fromkeys(names, Spread(-4, 4)), {}))
    graph = simplify(graph)
    plans = {isa: plan_network(graph, isa) for isa in {t.isa for t in TARGETS.values()}}
    budget = given.for_microcontroller()
    return {
        **found,
        "unsupported": [],
        "precision": precision,
        "inputs": [_port(network.graph, tensor) for tensor in network.graph.inputs],
        "outputs": [_port(network.graph, tensor) for tensor in network.graph.outputs],
        "macs": graph.macs,
        "layers": layer_figures(plans[TARGETS["cortex-m4"].isa]),
        "budget": {"flash_bytes": budget.flash, "ram_bytes": budget.ram},
        "targets": [_fit(t, plans[t.isa], budget if t.board else given) for t in TARGETS.values()],
    }


def _integer_precision(graph: Graph) -> str:
    widths = {tensor.q.bits for tensor in graph.producers}
    name = "int8 and 16x8" if len(widths) > 1 else "16x8" if 16 in widths else "int8"
    has_int4 = any(isinstance(node.op, Linear) and node.op.weight_bits == 4 for node in graph.nodes)
    return name + " with int4 weights" * has_int4


def _family_network(model: Any) -> tuple[FloatModel, dict[str, Any]]:
    from radarc.pipeline.family_source import float_model_of

    checkpoint = open_checkpoint(model)
    described = checkpoint.description.model_dump(mode="json", exclude={"curve", "background"})
    return float_model_of(checkpoint), described


def _port(graph: Graph, tensor: Tensor) -> dict[str, Any]:
    quantization = asdict(tensor.q) if tensor.quantization else {}
    return {"name": tensor.name, "shape": list(source_shape(graph, tensor)), **quantization}


def _fit(target: Target, plan: Plan, budget: Budget) -> dict[str, Any]:
    specialised = sum(step.kernel.specialised for step in plan.steps if step.kernel)
    code = _CODE_BYTES + _STEP_BYTES * len(plan.steps) + _SPECIALISED_BYTES * specialised
    flash = code + sum(step.constant_bytes for step in plan.steps)
    ports = sum(port.tensor.nbytes for port in (*plan.inputs, *plan.outputs))
    ram = plan.arena_bytes + _STACK_BYTES + ports
    limits = ((flash, budget.flash), (ram, budget.ram))
    return {
        "target": target.name,
        "flash_bytes": flash,
        "ram_bytes": ram,
        "scratch_bytes": plan.arena_bytes,
        "fits": all(limit is None or need <= limit for need, limit in limits),
    }
