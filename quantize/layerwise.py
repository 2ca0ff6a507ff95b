"""Fitting layers to samples one after another, so that each also covers the errors before it."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from radarc.ir.graph import Array, Graph, Node, sample_count, spread
from radarc.ops import Linear
from radarc.ops.limits import clipped
from radarc.quantize.convert import as_bias
from radarc.quantize.recipe import Recipe
from radarc.quantize.rounding import INT4, INT8, compensated, int4_scales
from radarc.threads import side_by_side

_USUAL_VALUES, _LEAST_SAMPLES = 4e7, 256  # Small networks take more samples than the least.
_MAX_TENSOR_VALUES, _MAX_MACS, _PIECE = 2e7, 4e10, 1 << 18
# A node, its float op, its input, and the sums that it should give, to a new node and its output.
type Fit = Callable[[Node, Linear, Array, Array], tuple[Node, Array]]


def _in_pieces(function: Callable[..., Array], size: int, *arrays: Array) -> Array:
    """A convolution's windows take many times its input's memory."""
    step = max(_PIECE // size, 1)
    pieces = ([own[at : at + step] for own in arrays] for at in range(0, len(arrays[0]), step))
    return np.concatenate(list(side_by_side(lambda piece: function(*piece), pieces)))


def _walk(graph: Graph, exact: Graph, samples: Mapping[str, Array], fit: Fit) -> Graph:
    sizes = [tensor.size for tensor in (*exact.inputs, *exact.producers)]
    most = min(_MAX_TENSOR_VALUES // max(sizes), _MAX_MACS // max(exact.macs, 1))
    floats = spread(
        samples, int(min(max(_USUAL_VALUES // sum(sizes), _LEAST_SAMPLES), max(most, 1)))
    )
    count = sample_count(floats)
    found = {
        t.name: t.q.encode(floats[t.name]) if t.quantization else floats[t.name]
        for t in graph.inputs
    }
    originals = {node.output.name: node for node in exact.nodes}
    last_reader = {
        tensor.name: node
        for node in graph.nodes
        for tensor in (*node.inputs, *originals.get(node.output.name, node).inputs)
    }

    def run(node: Node, values: Mapping[str, Array]) -> Array:
        operands = [values[tensor.name] for tensor in node.inputs]
        if not operands:
            return node.run().repeat(count, 0)
        return _in_pieces(node.run, node.output.size, *operands)

    nodes = []
    for node in graph.nodes:
        name, fitted = node.output.name, node
        original = originals.get(name)
        if original and isinstance(op := original.op, Linear):
            sums = _in_pieces(op.float_sums, node.output.size, floats[original.input.name])
            fitted, found[name] = fit(node, op, found[node.input.name], sums)
            floats[name] = clipped(sums, op.limits)
        else:
            found[name] = run(node, found)
            floats.update({name: run(original, floats)} if original else {})
        nodes.append(fitted)
        for values in (found, floats):
            for done in [own for own in values if last_reader.get(own, node) is node]:
                del values[done]
    return graph.with_nodes(nodes)


def _mean(sums: Array) -> Array:
    return sums.mean(axis=(0, 1, 2), dtype=np.float64)


def fit_integer_layers(
    integer: Graph, exact: Graph, samples: Mapping[str, Array], recipe: Recipe
) -> Graph:
    """Error-compensating rounding, and bias correction: rounding shifts each channel's mean."""

    def fit(node: Node, original: Linear, codes: Array, wanted: Array) -> tuple[Node, Array]:
        op, source = node.op, node.input.q
        assert isinstance(op, Linear) and op.weight_scales is not None
        scales, is_free = op.weight_scales, original.weight_scales is None
        if is_free and recipe.rounding == "compensated" and op.weights[0].size > 1:
            inputs = (codes.astype(np.float32) - source.zero_point) * np.float32(source.scale)
            op = replace(op, weights=compensated(original, scales, INT8, inputs, wanted))
        sums = _in_pieces(partial(op.integer_sums, node), node.output.size, codes)
        # A layer that came quantized keeps its bias as well.
        if recipe.correct_bias and (is_free or op.weight_bits == 4):
            target = _mean(wanted) / (source.scale * scales.astype(np.float64))
            bias = as_bias(op.bias + target - _mean(sums), source)
            op, sums = replace(op, bias=bias), sums + (bias.astype(np.int64) - op.bias)
        if op.fault(node):
            return node, _in_pieces(node.run, node.output.size, codes)
        return replace(node, op=op), _in_pieces(partial(op.output_codes, node), sums[0].size, sums)

    return _walk(integer, exact, samples, fit)


def as_int4(op: Linear, inputs: Array, wanted: Array) -> Linear:
    """Still a float op, with weights on 4-bit steps and a corrected bias."""
    scales = int4_scales(op.weights)
    weights = compensated(op, scales, INT4, inputs, wanted) * scales[:, None, None, None]
    op = replace(op, weights=weights, weight_scales=scales, weight_bits=4)
    shift = _mean(wanted) - _mean(_in_pieces(op.float_sums, wanted[0].size, inputs))
    return replace(op, bias=op.bias + shift.astype(np.float32))


def with_int4(graph: Graph, samples: Mapping[str, Array], layers: Collection[str]) -> Graph:
    def fit(node: Node, op: Linear, inputs: Array, wanted: Array) -> tuple[Node, Array]:
        if node.output.name in layers:
            node = replace(node, op=as_int4(op, inputs, wanted))
        return node, _in_pieces(node.run, node.output.size, inputs)

    return _walk(graph, graph, samples, fit) if layers else graph
