"""A large layer as two thin ones, which keep the directions in which its outputs vary most."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from radarc.errors import InputError
from radarc.ir.graph import Array, Graph, Node, sample_count
from radarc.ops import Conv, Linear
from radarc.ops.limits import UNLIMITED

_MAX_ROWS = 2000
_PROBE = 0.01  # of the outputs' spread


def is_plain_conv(node: Node) -> bool:
    """Of one group, and with no scales that bind its weights."""
    return isinstance(node.op, Conv) and node.op.groups(node) == 1 and node.op.weight_scales is None


def first_factor(name: str) -> str:
    """The second factor keeps the layer's name."""
    return f"{name}#factor"


def layer_sums(graph: Graph, samples: Mapping[str, Array], names: list[str]) -> dict[str, Array]:
    """For each of these layers, (pixels, channels) from all over the samples."""
    nodes = [node for node in graph.nodes if node.output.name in names]
    parts: dict[str, list[Array]] = {name: [] for name in names}
    upstream = replace(graph, outputs=tuple(node.input for node in nodes)).with_nodes(graph.nodes)
    share, rng = _MAX_ROWS / sample_count(samples), np.random.default_rng(0)
    for batch in graph.batches(samples, 16) if names else ():
        values = upstream.run(batch)
        for node in nodes:
            assert isinstance(node.op, Conv)
            sums = node.op.float_sums(values[node.input.name])
            rows = rng.permutation(sums.reshape(-1, sums.shape[3]))
            parts[node.output.name].append(rows[: int(np.ceil(share * len(sums)))])
    return {name: np.concatenate(own) for name, own in parts.items()}


def main_directions(op: Linear, sums: Array, rank: int) -> Array:
    """(rank, channels), orthonormal, the strongest first."""
    from sklearn.utils.extmath import randomized_svd  # slow to import

    # Faint answers to noise settle the directions that too few samples leave open.
    noise = np.random.default_rng(0).standard_normal((rank, op.weights[0].size), np.float32)
    probes = noise @ op.weights.reshape(len(op.weights), -1).T
    centred = sums - sums.mean(axis=0)
    probes *= _PROBE * max(centred.std(), 1e-20) / max(probes.std(), 1e-20)
    return randomized_svd(np.concatenate([centred, probes]), rank, random_state=0)[2]


def factors(node: Node, sums: Array, directions: Array) -> tuple[Node, Node]:
    from scipy.fft import dct

    op, mean = node.op, sums.mean(axis=0)
    assert isinstance(op, Conv)
    # Mixed, the directions are about equally strong, and so suit one scale.
    basis = dct(directions, axis=0, norm="ortho").astype(np.float32)
    weights, bias = np.tensordot(basis, op.weights, 1), basis @ (op.bias - mean)
    thin = replace(op, weights=weights, bias=bias, limits=UNLIMITED)
    first = Node.of(thin, first_factor(node.output.name), node.input)
    second = Conv(basis.T[:, None, None].copy(), mean, size=op.size, limits=op.limits)
    return first, Node(second, (first.output,), node.output)


def factored(graph: Graph, samples: Mapping[str, Array], ranks: Mapping[str, int]) -> Graph:
    sums, nodes = layer_sums(graph, samples, list(ranks)), []
    for node in graph.nodes:
        if (name := node.output.name) not in ranks:
            nodes.append(node)
            continue
        assert isinstance(node.op, Conv)
        if ranks[name] >= (full := min(len(node.op.weights), node.op.weights[0].size)):
            raise InputError(f"{name!r} has a rank of {full} at most. Give it a lower one.")
        nodes += factors(node, sums[name], main_directions(node.op, sums[name], ranks[name]))
    return graph.with_nodes(nodes)
