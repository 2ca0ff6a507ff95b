"""Merges element-wise nodes, so that they cost one rounding and one table."""

from dataclasses import replace

from radarc.ir.graph import Graph, Node, Tensor
from radarc.ops import (
    Add,
    Binary,
    ChannelAffine,
    Clip,
    Constant,
    Fused,
    Linear,
    Multiply,
    PRelu,
    Reshape,
    Round,
    Unary,
)
from radarc.ops.limits import FUSABLE, UNLIMITED
from radarc.passes.rewriter import Rewriter


def fuse_limits(graph: Graph) -> Graph:
    """In a float graph, a ReLU joins the layer before it."""
    rewriter = Rewriter(graph)
    for node in rewriter:
        if isinstance(node.op, Clip) and node.op.limits in FUSABLE and not node.output.quantization:
            before = rewriter.private_producer(node.input)
            if not before or isinstance(op := before.op, PRelu):
                continue
            if isinstance(op, Linear | Add | Multiply) and op.limits == UNLIMITED:
                rewriter.absorb(node, before, replace(op, limits=node.op.limits))
    return rewriter.result()


def _varying_inputs(graph: Graph, node: Node) -> list[Tensor]:
    """Nothing, unless the node treats every element alike."""

    def is_scalar(tensor: Tensor) -> bool:
        maker = graph.producers.get(tensor)
        return tensor.size == 1 and maker is not None and isinstance(maker.op, Constant)

    op = node.op
    alike = isinstance(op, Unary | Binary | Reshape) and not isinstance(op, Round)
    if not (alike or (isinstance(op, ChannelAffine) and op.gain.size == 1)):
        return []
    if any(t.quantization and t.q.bits > 8 for t in (*node.inputs, node.output)):
        return []
    varying = [tensor for tensor in node.inputs if not is_scalar(tensor)]
    return varying if all(tensor.size == node.output.size for tensor in varying) else []


def fuse_pointwise(graph: Graph) -> Graph:
    """Whatever depends on one tensor alone, element by element, is one function of it."""
    roots: dict[Tensor, Tensor] = {}
    for node in graph.nodes:
        found = {roots.get(tensor, tensor) for tensor in _varying_inputs(graph, node)}
        if len(found) == 1:
            roots[node.output] = found.pop()

    rewriter = Rewriter(graph)
    for node in rewriter:
        if not (root := roots.get(node.output)):
            continue
        inner = Graph((root,), (), (node.output,)).with_nodes(
            n for n in graph.nodes if roots.get(n.output) == root or isinstance(n.op, Constant)
        )
        work = [n for n in inner.nodes if not isinstance(n.op, Reshape)]
        if work and (len(work) > 1 or not isinstance(work[0].op, Unary)):
            rewriter.put(Fused(inner), (rewriter.shaped(root, node.output.shape),), node.output)
    return rewriter.result()
