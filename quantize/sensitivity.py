"""What it costs to change one layer, while all the others stay in float."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from radarc.ir.graph import Array, Graph, Node, Quantization, sample_count, spread
from radarc.ops import Conv, Linear, Unary
from radarc.quantize.factor import factors, is_plain_conv, layer_sums, main_directions
from radarc.quantize.layerwise import as_int4

type Error = Callable[
    [Mapping[str, Array]], float
]  # of real outputs, for the first few of the probe
RANKS = (4, 8, 16, 24, 32, 48, 64, 96, 128, 192, 256)
_USUAL_LAYERS, _LEAST_SAMPLES, _FITTED_SAMPLES = 20, 16, 400
_SMALL = 0.01  # Factoring a layer with less than this share of the weights gains too little.


@dataclass(frozen=True)
class _Rounded(Unary):
    kind = "rounding"
    q: Quantization

    def run_float(self, *inputs: Array) -> Array:
        return self.q.decode(self.q.encode(inputs[0])).astype(inputs[0].dtype)


def reach(graph: Graph, layer: Node) -> Iterator[Node]:
    """What follows a layer, up to and including the next layers with weights."""
    passed = {layer.output}
    for node in graph.nodes:
        if not passed.isdisjoint(node.inputs):
            passed.update([] if isinstance(node.op, Linear) else [node.output])
            yield node


class Sensitivity:
    """The errors of several changes add as squares."""

    def __init__(self, graph: Graph, probe: Mapping[str, Array], error: Error) -> None:
        self.graph, self._error = graph, error
        self.layers = [node for node in graph.nodes if isinstance(node.op, Linear)]
        count = sample_count(probe) * _USUAL_LAYERS // max(len(self.layers), 1)
        self._values = graph.run({n: v[: max(count, _LEAST_SAMPLES)] for n, v in probe.items()})

    def _with(self, changes: Mapping[Node, tuple[Node, ...]]) -> float:
        stale = set().union(*(self.graph.dependents(node.output.name) for node in changes))
        nodes = tuple(new for node in self.graph.nodes for new in changes.get(node, (node,)))
        kept = {name: values for name, values in self._values.items() if name not in stale}
        return self._error(replace(self.graph, nodes=nodes).run(kept))

    def of_activations(self, integer: Graph) -> dict[str, float]:
        """By layer: its outputs in int8, and what is made of them before the next layers."""
        scales = {tensor.name: tensor.q for tensor in integer.producers}

        def rounded(node: Node) -> tuple[Node, Node]:
            before = replace(node.output, name=f"{node.output.name}#exact")
            rounding = _Rounded(scales[node.output.name])
            return replace(node, output=before), Node(rounding, (before,), node.output)

        def own(layer: Node) -> Iterator[Node]:
            after = (n for n in reach(self.graph, layer) if not isinstance(n.op, Linear))
            return (n for n in (layer, *after) if n.output.name in scales and not n.op.keeps_scale)

        return {
            layer.output.name: self._with({node: rounded(node) for node in own(layer)})
            for layer in self.layers
        }

    def of_int4(self, samples: Mapping[str, Array]) -> dict[str, float]:
        values, found = self.graph.run(spread(samples, sample_count(self._values))), {}
        for node in self.layers:
            if isinstance(node.op, Conv):
                inputs = values[node.input.name]
                op = as_int4(node.op, inputs, node.op.float_sums(inputs))
                found[node.output.name] = self._with({node: (replace(node, op=op),)})
        return found

    def of_ranks(self, samples: Mapping[str, Array]) -> dict[str, dict[int, float]]:
        """For the ranks that save at least a third of a large layer."""
        ops = {node: node.op for node in self.layers if isinstance(node.op, Linear)}
        total, options = sum(op.weights.size for op in ops.values()), {}
        for node, op in ops.items():
            sides = len(op.weights) + op.weights[0].size
            ranks = [rank for rank in RANKS if 1.5 * rank * sides <= op.weights.size]
            if is_plain_conv(node) and ranks and op.weights.size >= _SMALL * total:
                options[node] = ranks
        names = [node.output.name for node in options]
        sums, found = layer_sums(self.graph, spread(samples, _FITTED_SAMPLES), names), {}
        for name, (node, ranks) in zip(names, options.items(), strict=True):
            directions = main_directions(ops[node], sums[name], ranks[-1])
            found[name] = {
                rank: self._with({node: factors(node, sums[name], directions[:rank])})
                for rank in ranks
            }
        return found
