"""Which tensors have 16 bits, and the conversions between them and the rest."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from radarc import ops
from radarc.ir.graph import Graph, Node, Op, Tensor
from radarc.ops.limits import RELU, RELU6, UNLIMITED
from radarc.quantize.calibrate import Spread, Spreads

_MAX_SUMMED = 1 << 14  # int16 values whose sum surely fits, with room to rescale it
_GRID = 1025


@dataclass(frozen=True)
class Widths:
    graph: Graph  # still in float, where a conversion changes nothing
    wide: frozenset[str]
    spreads: Spreads


def _has_wide_form(node: Node) -> bool:
    """In both interpreters."""
    match op := node.op:
        case ops.LeakyRelu():
            return op.alpha >= 0
        case ops.Unary():
            return isinstance(op, ops.Squash) or op in (ops.Clip(RELU), ops.Clip(UNLIMITED))
        case ops.Sum():
            return op.count(node) <= _MAX_SUMMED
        case ops.AveragePool():
            return op.kernel[0] * op.kernel[1] <= _MAX_SUMMED
    return not isinstance(op, ops.ReduceMax | ops.Bilinear | ops.ChannelAffine)


def _spelt_out(node: Node) -> list[Node]:
    """An activation that int8 looks up, as ops that may have a 16-bit form."""
    nodes: list[Node] = []

    def then(op: Op, first: Tensor, second: Tensor | float) -> Tensor:
        name = f"{node.output.name}#step{len(nodes)}"
        if not isinstance(second, Tensor):
            value = np.full((1,) * len(first.shape), second, np.float32)
            nodes.append(Node.of(ops.Constant(value), f"{name}#value"))
            second = nodes[-1].output
        nodes.append(Node.of(op, name, first, second))
        return nodes[-1].output

    match node.op:
        case ops.Fused(graph) if graph.inputs == node.inputs:
            # The rest of the network may have its own use for the same tensors.
            own = {t: replace(t, name=f"{node.output.name}#{t.name}") for t in graph.producers}
            own |= {node.input: node.input, graph.outputs[0]: node.output}
            return [Node(n.op, tuple(own[t] for t in n.inputs), own[n.output]) for n in graph.nodes]
        case ops.HardSwish() if len(node.input.shape) == 4:
            last = then(ops.Multiply(), node.input, then(ops.Add(RELU6), node.input, 3))
        case ops.HardSigmoid(slope, offset) if len(node.input.shape) == 4:
            last = then(ops.Add(RELU6), then(ops.Multiply(), node.input, 6 * slope), 6 * offset)
        case _:
            return [node]
    then(ops.Multiply(), last, 1 / 6)
    return [*nodes[:-1], replace(nodes[-1], output=node.output)]


def _widened(
    graph: Graph, spreads: dict[str, Spread], layers: Collection[str], wide: set[Tensor]
) -> Graph:
    """Adds to `wide` what is computed in int16, and to `spreads` the new tensors."""
    nodes = []
    for node in graph.nodes:
        parts = [node]
        if isinstance(node.op, ops.Linear):
            wide.update([node.output] * (node.output.name in layers))
        elif not wide.isdisjoint(node.inputs) and all(map(_has_wide_form, _spelt_out(node))):
            parts = _spelt_out(node)
            wide.update(part.output for part in parts if part.inputs)
        for part in parts[:-1]:
            given = spreads[node.input.name]
            function = ops.Fused(Graph(node.inputs, tuple(parts), (part.output,)))
            if part.inputs:
                values = function.run_float(np.linspace(given.low, given.high, _GRID))
                spreads[part.output.name] = Spread(float(values.min()), float(values.max()))
        nodes += parts
    return graph.with_nodes(nodes)


def with_widths(
    graph: Graph, spreads: Spreads, layers: Collection[str], wide_ports: bool
) -> Widths:
    """These layers take and give int16, and the ops after them keep it as far as they can."""
    computed_wide, known = set(graph.inputs if wide_ports else ()), dict(spreads)
    graph = _widened(graph, known, layers, computed_wide)
    forms = {(tensor, wide_ports): tensor for tensor in graph.inputs}
    nodes: list[Node] = []

    def add(op: Op, inputs: tuple[Tensor, ...], of: Tensor, is_wide: bool, plain: bool) -> None:
        name = of.name if plain else f"{of.name}#int{16 if is_wide else 8}"
        forms[of, is_wide] = replace(of, name=name)
        known.update({name: known[of.name]} if inputs else {})
        nodes.append(Node(op, inputs, forms[of, is_wide]))

    def converted(tensor: Tensor, is_wide: bool) -> Tensor:
        if (tensor, is_wide) not in forms:
            maker, other = graph.producers.get(tensor), forms.get((tensor, not is_wide))
            if maker and not maker.inputs:
                add(maker.op, (), tensor, is_wide, plain=not other)
            else:
                assert other
                add(ops.Clip(), (other,), tensor, is_wide, plain=other != tensor)
        return forms[tensor, is_wide]

    for node in graph.nodes:
        result, is_wide = node.output, node.output in computed_wide
        if node.inputs:
            inputs = tuple(converted(tensor, is_wide) for tensor in node.inputs)
            add(
                node.op,
                inputs,
                result,
                is_wide,
                result not in graph.outputs or is_wide == wide_ports,
            )
        if result in graph.outputs:
            converted(result, wide_ports)
    wide = frozenset(tensor.name for (_, is_wide), tensor in forms.items() if is_wide)
    return Widths(graph.with_nodes(nodes), wide, known)
