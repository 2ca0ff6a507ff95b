"""Holds the integer graph against the interpreters."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from radarc.errors import GateError
from radarc.formats.tflite.writer import write_tflite
from radarc.ir.graph import Array, Graph, Node, Tensor
from radarc.ops import Elu, HardSwish, Reshape, Softmax, Squash
from radarc.ops.unary import CODES
from radarc.runtime.checks import Check, first_difference
from radarc.runtime.interpreters import LITERT, interpret_apart


def _litert_differs(node: Node) -> bool:
    """Where LiteRT's reference kernels are known to round otherwise than TFLite Micro's."""
    if isinstance(node.op, Softmax):
        return node.input.q.bits > 8
    return (
        isinstance(node.op, Squash)
        and node.input.q.bits == 8
        and node.op.interpreters_may_differ(node)
    )


def _table_probe(graph: Graph, left_out: list[Node]) -> Graph | None:
    """The curved activations, each on its own, to be tried on all 256 codes."""
    nodes = [
        Node(
            node.op,
            (replace(node.input, name=f"{node.output.name}#codes", shape=(1, 256)),),
            replace(node.output, shape=(1, 256)),
        )
        for node in graph.nodes
        if isinstance(node.op, Squash | HardSwish | Elu) and node.input.q.bits == 8
        if node not in left_out
    ]
    ends = tuple(node.input for node in nodes), tuple(node.output for node in nodes)
    return Graph(ends[0], tuple(nodes), ends[1]) if nodes else None


def verify_oracle(oracle: str, graph: Graph, tflite: bytes, expected: Mapping[str, Array]) -> Check:
    """`expected` holds every tensor of the graph, for some inputs."""
    name = f"integer graph = {oracle}"
    usable = np.ones(len(expected[graph.inputs[0].name]), bool)
    for node in graph.nodes:
        if isinstance(node.op, Softmax):
            usable &= ~node.op.aborts_interpreters(node, expected[node.input.name])
    if not usable.any():
        return Check(
            name, False, "it would abort in a long softmax on every input; drop that layer"
        )
    inputs = {tensor.name: expected[tensor.name][usable] for tensor in graph.inputs}
    excused = list(filter(_litert_differs, graph.nodes)) if oracle == LITERT else []
    jobs = [(tflite, list(inputs.values()))]
    if probe := _table_probe(graph, excused):
        jobs.append((write_tflite(probe, "tables"), [CODES[None]] * len(probe.inputs)))
    try:
        found, *tables = interpret_apart(oracle, jobs)
    except GateError as error:
        return Check(name, False, str(error))
    if missing := [tensor.name for tensor in graph.outputs if tensor.name not in found]:
        return Check(name, False, f"it has no output {missing[0]!r}")

    wanted = {key: values[usable] for key, values in expected.items()}
    if taken := {tensor: _found(graph, tensor, found) for tensor in (n.output for n in excused)}:
        # The layers after those are still compared, from LiteRT's own values.
        wanted = graph.run(inputs | {tensor.name: values for tensor, values in taken.items()})
    fault = first_difference(wanted, found)
    if probe and not fault:
        fault = first_difference(
            probe.predict({t.name: CODES[None] for t in probe.inputs}), tables[0]
        )
    detail = f"every bit, {usable.sum()} inputs"
    if excused:
        detail += f", except in {excused[0].op.kind}, where radarc follows TFLite Micro"
    return Check(name, not fault, fault or detail)


def _found(graph: Graph, tensor: Tensor, found: Mapping[str, Array]) -> Array:
    """An output has its name only after a reshape."""
    same = (node.output for node in graph.consumers[tensor] if isinstance(node.op, Reshape))
    name = next(t.name for t in (tensor, *same) if t.name in found)
    return found[name].reshape(-1, *tensor.shape[1:])
