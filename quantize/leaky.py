"""A finer int8 form of LeakyReLU, for layers whose rounding matters more than their cost.

TFLite rounds the layer's output over its whole range, and then rounds the activation again. As two
sets of channels with a fused ReLU, one for each sign, it is rounded once, in steps half as large.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from radarc.ir.graph import Graph, Node, Tensor
from radarc.ops import Conv, LeakyRelu, Reshape
from radarc.ops.limits import RELU, UNLIMITED
from radarc.quantize.factor import is_plain_conv


def split_leaky(graph: Graph, layers: Iterable[str]) -> Graph:
    """The same function in float, for those of these layers that have such a form."""
    for name in layers:
        layer = next((node for node in graph.nodes if node.output.name == name), None)
        if layer and (chain := _chain(graph, layer)):
            changed = _split(*chain)
            graph = graph.with_nodes(changed.get(node, node) for node in graph.nodes)
    return graph


def _chain(graph: Graph, layer: Node) -> list[Node] | None:
    """The layer, its LeakyReLU, any flattening, and the one layer that reads the result."""
    leaky = graph.sole_consumer(layer.output)
    if not (is_plain_conv(layer) and leaky and isinstance(leaky.op, LeakyRelu)):
        return None
    assert isinstance(layer.op, Conv)
    chain, channels = [layer, leaky], layer.output.shape[-1]
    while (node := graph.sole_consumer(chain[-1].output)) and node.input.shape[-1] % channels == 0:
        chain.append(node)
        if not isinstance(node.op, Reshape):
            return chain if is_plain_conv(node) and layer.op.limits == UNLIMITED else None
    return None


def _split(layer: Node, leaky: Node, *rest: Node) -> dict[Node, Node]:
    def doubled(tensor: Tensor) -> Tensor:
        return Tensor(f"{tensor.name}#signs", (*tensor.shape[:-1], 2 * tensor.shape[-1]))

    *reshapes, reader = rest
    first, last = layer.op, reader.op
    assert isinstance(first, Conv) and isinstance(last, Conv) and isinstance(leaky.op, LeakyRelu)
    weights, bias = (np.concatenate([values, -values]) for values in (first.weights, first.bias))
    op = replace(first, weights=weights, bias=bias, limits=RELU)
    changed = {layer: Node(op, layer.inputs, source := doubled(layer.output))}
    for node in reshapes:
        result = doubled(node.output)
        changed[node], source = Node(Reshape(result.shape), (source,), result), result
    by_pixel = last.weights.reshape(*last.weights.shape[:3], -1, len(first.weights))
    both = np.concatenate([by_pixel, np.float32(-leaky.op.alpha) * by_pixel], axis=-1)
    op = replace(last, weights=both.reshape(*both.shape[:3], -1))
    return {**changed, reader: Node(op, (source,), reader.output)}
