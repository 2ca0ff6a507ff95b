"""Many independent layers in one model, so that one build covers them all."""

from dataclasses import replace

import numpy as np

from radarc.ir.graph import Graph, Node
from radarc.ops import Conv, LeakyRelu, Reshape, Sigmoid
from tests.support import Builder

EDGES = (1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33)


def random_layer(b, x):
    rng = b.rng
    channels = int(rng.choice(EDGES))
    kernel, stride = (tuple(map(int, rng.integers(1, top, 2))) for top in (5, 4))
    kind = rng.choice(["conv", "transposed", "dense"], p=[0.5, 0.35, 0.15])
    if kind == "dense":
        return b.dense(x, int(rng.integers(1, 4)), int(rng.integers(1, 4)), channels)
    if kind == "transposed" and x.size < 3000:
        padding = tuple((k - 1) // 2 for k in kernel)
        # Output sizes that are a multiple of the stride, which TFLite's SAME can express.
        extra = tuple(s + 2 * p - k for k, s, p in zip(kernel, stride, padding, strict=True))
        return b.conv(x, channels, kernel, stride, padding, extra)
    if rng.random() < 0.3 and min(x.shape[1:3]) >= max(kernel):
        return b.conv(x, channels, kernel, stride, (0, 0))
    kernel = tuple(k | 1 for k in kernel)
    return b.conv(x, channels, kernel, stride, tuple(k // 2 for k in kernel))


def random_graph(seed, chains=14, awkward=False):
    """Sizes below, at and above every tile edge; branches, inner outputs and odd reshapes."""
    b = Builder(seed)
    rng, outputs, shared = b.rng, [], []
    for _ in range(chains):
        if shared and rng.random() < 0.3:
            x = shared[rng.integers(len(shared))]
        else:
            x = b.input(int(rng.integers(1, 9)), int(rng.choice(EDGES)), int(rng.choice(EDGES)))
        for _ in range(rng.integers(1, 4)):
            x = random_layer(b, x)
            shared.append(x)
            if rng.random() < 0.1:
                outputs.append(x)
            if rng.random() < 0.6:
                x = b.add(LeakyRelu(0.125) if rng.random() < 0.7 else Sigmoid(), x)
            if rng.random() < 0.2:
                x = b.add(Reshape((1, x.shape[2], x.shape[1], x.shape[3])), x)
        outputs.append(x)
    plain = [b.conv(b.input(3, 9, 16), 5) for _ in range(3 * awkward)]
    graph = b.graph(*dict.fromkeys(outputs), *plain)
    return _with_awkward_layers(graph) if awkward else graph


def packed_layers():
    """int4 in whole and part tiles, in a dense layer, and in a depthwise one."""
    b = Builder(9)
    x = b.conv(b.input(3, 13, 5, name="for int4"), 19)
    weights = b.rng.normal(size=(19, 3, 3, 1)).astype(np.float32)
    x = b.add(Conv(weights, np.zeros(19, np.float32), padding=(1, 1), size=(3, 13)), x)
    return _renamed(b.graph(b.dense(x, 7), int4=("*",)), "int4")


def broad_layers():
    """What the whole-product kernels take: 1 to 64 channels, each count of pixels, short runs."""
    b, outputs = Builder(10), []
    for width, depth, channels in ((7, 1, 64), (12, 20, 64), (9, 3, 64), (8, 16, 32), (2, 36, 8)):
        outputs.append(b.conv(b.input(2, width, depth), channels))
    outputs += [b.dense(b.input(1, 1, depth), 64) for depth in (4, 52)]
    outputs += [b.conv(b.input(2, 32, depth), 1) for depth in (9, 24)]
    outputs.append(b.conv(b.input(2, 29, 17), 40))
    graph = b.graph(*outputs)
    # Some of them as after a ReLU, where negative sums saturate.
    rectified = [
        replace(t, quantization=replace(t.q, zero_point=-128)) for t in graph.outputs[:5:2]
    ]
    return _renamed(graph, "broad", {own.name: own for own in rectified})


def _renamed(graph, prefix, changed=()):
    own = {
        t: replace(dict(changed).get(t.name, t), name=f"{prefix} {t.name}")
        for t in (*graph.inputs, *graph.producers)
    }
    nodes = tuple(Node(n.op, (own[n.input],), own[n.output]) for n in graph.nodes)
    return Graph(tuple(map(own.get, graph.inputs)), nodes, tuple(map(own.get, graph.outputs)))


def _with_awkward_layers(graph):
    """What vector tiles cannot take: multipliers above a half, and pairs of weights of -128."""
    *others, large, lowest, dead = graph.nodes
    small = np.sign(large.op.weights) * (np.abs(large.op.weights) > 110)
    scales = np.float32([0.4, 0.5, 0.9, 1.0, 2.5]) * large.output.q.scale / large.input.q.scale
    changes = (
        {"weights": small.astype(np.int8), "bias": np.zeros(5, np.int32), "weight_scales": scales},
        {
            "weights": np.full_like(lowest.op.weights, -128),
            "weight_scales": lowest.op.weight_scales / 16,
        },
        {"weight_scales": dead.op.weight_scales * np.float32([1, 1e-9, 1, 1e-5, 1])},
    )
    pairs = zip((large, lowest, dead), changes, strict=True)
    return graph.with_nodes([*others, *(replace(n, op=replace(n.op, **c)) for n, c in pairs)])
