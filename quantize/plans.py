"""From each layer's sensitivity to the layers worth widening, and those to shrink."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product

from radarc.ir.graph import Graph, Node
from radarc.ops import Linear
from radarc.quantize.recipe import layer_names
from radarc.quantize.sensitivity import RANKS, reach
from radarc.target import Isa

_REMAINING = (0.6, 0.3, 0.1)  # of the squared error, after each promotion
_UNPADDED = Isa("", 1, 1, 1, 1)
_SCALE_BYTES = 12  # a channel's bias, multiplier and exponent


def promotions(graph: Graph, errors: Mapping[str, float]) -> Iterator[tuple[str, ...]]:
    """Ever more layers for int16, first those that remove the most error for their work.

    An activation stays in 16 bits only if both its layer and the next ones have them.
    """
    layers = [node for node in graph.nodes if node.output.name in errors]
    needs = {
        layer.output.name: {n for n in (layer, *reach(graph, layer)) if n in layers}
        for layer in layers
    }
    chosen: set[Node] = set()
    left = {name: error**2 for name, error in errors.items() if error}
    total, steps = sum(left.values()), list(_REMAINING)
    while left and steps:
        best = max(left, key=lambda n: left[n] / (1 + sum(o.op.macs(o) for o in needs[n] - chosen)))
        chosen |= needs[best]
        left = {name: error for name, error in left.items() if not needs[name] <= chosen}
        if left and sum(left.values()) <= steps[0] * total:
            steps = [share for share in steps if sum(left.values()) > share * total]
            yield tuple(layer.output.name for layer in layers if layer in chosen)
    if layer_names(graph):
        yield ("*",)


@dataclass(frozen=True)
class Form:
    """One way to store a layer."""

    rank: int | None
    bits: int
    size: int  # bytes
    squared_error: float


type Forms = Mapping[str, list[Form]]


def layer_bytes(channels: int, depth: int, rank: int | None, bits: int, isa: Isa) -> int:
    if rank:
        thin, wide = (rank, depth), (channels, rank)
        return sum(layer_bytes(*shape, None, bits, isa) for shape in (thin, wide))
    padded = (channels + -channels % isa.tile_channels, depth + -depth % isa.tile_depth)
    return padded[0] * (padded[1] * bits // 8 + _SCALE_BYTES)


def least_bytes(channels: int, depth: int) -> int:
    """That any form of a layer takes, on any target."""
    return min(layer_bytes(channels, depth, rank, 4, _UNPADDED) for rank in (None, RANKS[0]))


def forms(
    graph: Graph, int4: Mapping[str, float], ranks: Mapping[str, Mapping[int, float]], isa: Isa
) -> Forms:
    """For each layer, with plain int8 first."""
    found = {}
    for node in graph.nodes:
        if isinstance(op := node.op, Linear):
            name, shape = node.output.name, (len(op.weights), op.weights[0].size)
            by_rank = [(None, 0.0), *ranks.get(name, {}).items()]
            by_bits = {8: 0.0, **({4: int4[name]} if name in int4 else {})}
            found[name] = [
                Form(rank, bits, layer_bytes(*shape, rank, bits, isa), first**2 + second**2)
                for (rank, first), (bits, second) in product(by_rank, by_bits.items())
            ]
    return found


def shrunk(options: Forms, limit: float) -> dict[str, Form]:
    """A form for each layer, with little error within `limit` bytes, or else the smallest."""
    chosen = {name: own[0] for name, own in options.items()}

    def spare() -> float:
        return limit - sum(form.size for form in chosen.values())

    def moves() -> Iterator[tuple[str, Form, int, float]]:
        for name, now in chosen.items():
            for form in options[name]:
                yield name, form, form.size - now.size, form.squared_error - now.squared_error

    while spare() < 0 and (smaller := [move for move in moves() if move[2] < 0]):
        name, chosen[name], *_ = min(smaller, key=lambda move: move[3] / -move[2])
    # The last step may have freed far more than was needed.
    while better := [move for move in moves() if move[3] < 0 and move[2] <= spare()]:
        name, chosen[name], *_ = min(better, key=lambda move: move[3] / max(move[2], 1))
    return chosen
