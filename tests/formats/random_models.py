"""Random ONNX graphs on their way to integers, with each step held against an oracle."""

import re
from functools import cache

import numpy as np

from radarc.errors import InputError
from radarc.ir.graph import Graph
from radarc.pipeline.float_model import from_onnx
from radarc.quantize import quantize
from tests.formats.random_onnx import RandomGraph


@cache
def integer_model(seed, bits=8):
    """None where an activation, or two that merge, have no 16-bit form."""
    model = from_onnx(RandomGraph(seed, wide=bits > 8).model(), None)
    samples = model.noise()
    (check,) = model.check(samples)
    assert check.passed, f"graph {seed}: {check.name}: {check.detail}"
    try:
        graph = quantize(model.graph, samples, {}, bits)
    except InputError as error:
        assert bits > 8 and re.search("no 16-bit form|slope is negative", str(error)), (
            f"graph {seed}: {error}"
        )
        return None
    assert_close_to_float(seed, graph, model.graph, samples)
    return graph


def assert_close_to_float(seed, graph, exact, samples):
    """Given inputs that are right, each layer is within a few steps. Errors do not add up here."""
    floats = exact.run(samples)
    for node in graph.nodes:
        if node.inputs and all(t.name in floats for t in (*node.inputs, node.output)):
            operands = [tensor.q.encode(floats[tensor.name]) for tensor in node.inputs]
            wanted = node.output.q.decode(node.output.q.encode(floats[node.output.name]))
            error = np.sqrt(np.mean((node.output.q.decode(node.run(*operands)) - wanted) ** 2))
            steps = node.output.q.scale + sum(tensor.q.scale for tensor in node.inputs)
            limit = 0.05 * np.abs(floats[node.output.name]).max() + 4 * steps
            assert error <= limit, f"graph {seed}: {node.op.describe(node)} is off by {error}"


def side_by_side(seeds, bits=8):
    """One model of all these graphs, so that one build covers them."""
    return joined_graphs([graph for seed in seeds if (graph := integer_model(seed, bits))])


def joined_graphs(graphs):
    parts = (sum((getattr(g, part) for g in graphs), ()) for part in ("inputs", "nodes", "outputs"))
    return Graph(*parts)
