"""Which tensors have 16 bits, and the conversions between them and the rest."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

from radarc import ops
from radarc.ir.graph import Graph, Node, Op, Tensor
from radarc.ops.limits import RELU, UNLIMITED

_MAX_SUMMED = 1 << 14  # int16 values whose sum surely fits, with room to rescale it


@dataclass(frozen=True)
class Widths:
    graph: Graph  # still in float, where a conversion changes nothing
    wide: frozenset[str]
    origins: dict[str, str]  # for each new tensor, the one whose values it has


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
    return not isinstance(op, ops.ReduceMax | ops.Bilinear)


def with_widths(graph: Graph, layers: Collection[str], wide_ports: bool) -> Widths:
    """These layers take and give int16, and the ops after them keep it as far as they can."""
    wide = {tensor.name for tensor in graph.inputs if wide_ports}
    computed_wide = set(graph.inputs if wide_ports else ())
    origins: dict[str, str] = {}
    forms = {(tensor, wide_ports): tensor for tensor in graph.inputs}
    nodes: list[Node] = []

    def add(op: Op, inputs: tuple[Tensor, ...], of: Tensor, is_wide: bool, plain: bool) -> None:
        made = of if plain else replace(of, name=f"{of.name}#int{16 if is_wide else 8}")
        forms[of, is_wide], origins[made.name] = made, of.name
        wide.update([made.name] * is_wide)
        nodes.append(Node(op, inputs, made))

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
        result = node.output
        if node.inputs:
            is_wide = result.name in layers
            if not isinstance(node.op, ops.Linear):
                is_wide = _has_wide_form(node) and not computed_wide.isdisjoint(node.inputs)
            computed_wide.update([result] * is_wide)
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
    return Widths(graph.with_nodes(nodes), frozenset(wide), origins)
