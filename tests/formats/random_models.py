"""Random ONNX graphs on their way to integers, with each step held against an oracle."""

from functools import cache
from typing import get_args

import numpy as np

from radarc.ir.graph import Graph
from radarc.ops import Conv, Linear
from radarc.pipeline.float_model import from_onnx
from radarc.quantize.quantizer import Quantizer
from radarc.quantize.recipe import RangeMethod, Recipe
from tests.formats.random_onnx import RandomGraph


def mixed_recipe(graph, rng):
    """Every method, and each layer in a precision of its own."""
    layers = [node for node in graph.nodes if isinstance(node.op, Linear)]
    bits = {
        n.output.name: rng.choice([4, 8, 16] if isinstance(n.op, Conv) else [8, 16]) for n in layers
    }
    return {
        "int4": [name for name, own in bits.items() if own == 4],
        "int16": [name for name, own in bits.items() if own == 16],
        "int16_ports": rng.random() < 0.3,
        "ranges": str(rng.choice(get_args(RangeMethod))),
        "equalize": True,
        "rounding": "compensated",
    }


@cache
def integer_model(seed, bits=8):
    """`bits` is 8, 16 or "mixed"."""
    model = from_onnx(RandomGraph(seed, wide=bits == 16).model(), None)
    samples = model.noise()
    (check,) = model.check(samples)
    assert check.passed, f"graph {seed}: {check.name}: {check.detail}"
    choices = {"int16": ("*",), "int16_ports": True} if bits == 16 else {}
    if bits == "mixed":
        choices = mixed_recipe(model.graph, np.random.default_rng(seed))
    quantizer, recipe = Quantizer(model.graph, samples, {}), Recipe(**choices)
    quantizer = quantizer.of(quantizer.reshaped(recipe, lambda own: own))
    graph, (exact, _) = quantizer.integer(recipe), quantizer.prepared(recipe)
    np.testing.assert_allclose(
        *(
            np.concatenate([v.ravel() for v in g.predict(samples).values()])
            for g in (exact, quantizer.graph)
        ),
        rtol=1e-3,
        atol=1e-3,
    )
    assert_close_to_float(seed, graph, exact, samples)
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
    return joined_graphs([integer_model(seed, bits) for seed in seeds])


def joined_graphs(graphs):
    parts = (sum((getattr(g, part) for g in graphs), ()) for part in ("inputs", "nodes", "outputs"))
    return Graph(*parts)
