"""Integer activations, per-channel int8 weights, and integer biases."""

from dataclasses import replace

import numpy as np

from radarc.errors import InputError
from radarc.fixedpoint import INT32_MAX
from radarc.ir.graph import Array, Graph, Node, Op, Quantization, Tensor
from radarc.ops import (
    Clip,
    Constant,
    HardSwish,
    LeakyRelu,
    Linear,
    Reshape,
    Round,
    Select,
    Softmax,
    Squash,
    Table,
    Unary,
)
from radarc.ops.limits import RELU, UNLIMITED
from radarc.ops.unary import CODES
from radarc.quantize.scales import MIN_SCALE, Scales, joins

_BIAS_BITS = {8: 24, 16: 40}  # leaves the rest of the accumulator to the products
_MAX_PRODUCTS = 0.9 * 2**31
_MAX_DOUBLINGS = 64


def convert(scales: Scales) -> Graph:
    """Each weight goes to its nearest code."""
    graph = scales.graph
    made = {tensor: replace(tensor, quantization=scales.choose(tensor)) for tensor in graph.inputs}
    nodes: list[Node] = []
    for node in graph.nodes:
        inputs = [made[tensor] for tensor in node.inputs]
        result = replace(node.output, quantization=_output_quantization(node, inputs, scales))
        for index, source in enumerate(inputs):
            if node.op.keeps_scale and source.q != result.q:
                inputs[index] = Tensor(f"{result.name}#input{index}", source.shape, result.q)
                nodes.append(_integer(Node(Clip(), (source,), inputs[index])))
        converted = _integer(Node(node.op, tuple(inputs), result))
        nodes.append(_without_overflow(converted, is_free=not scales.demanded(node.output)))
        made[node.output] = nodes[-1].output
    sources, results = (tuple(made[t] for t in ends) for ends in (graph.inputs, graph.outputs))
    return Graph(sources, tuple(nodes), results, graph.channels_first)


def _output_quantization(node: Node, inputs: list[Tensor], scales: Scales) -> Quantization:
    op, bits = node.op, scales.bits(node.output)
    if op == Clip() and bits > inputs[0].q.bits:
        exact = Quantization(inputs[0].q.scale / 128, 0, bits)
        return scales.demanded(node.output) or exact
    if op.keeps_scale:
        agreed = len({tensor.q for tensor in inputs}) == 1 and not isinstance(op, Select)
        return inputs[0].q if agreed or not joins(node) else scales.choose(node.output)
    if isinstance(op, Softmax | Round):
        return op.fixed_output(bits)
    if isinstance(op, Squash):
        # Only a table can give another scale.
        demanded = scales.demanded(node.output) if bits == 8 else None
        return demanded or op.fixed_output(bits)
    return scales.choose(node.output)


def _integer(node: Node) -> Node:
    """`node` has quantized tensors, and still its float op."""
    op: Op = node.op
    if isinstance(op, Linear):
        op = _quantize_weights(op, node.input.q)
    elif isinstance(op, Constant):
        op = Constant(node.output.q.encode(op.values))
    elif isinstance(op, Unary):
        op = _activation(replace(node, op=Clip()) if isinstance(op, Round) else node)
    return replace(node, op=op)


def _activation(node: Node) -> Op:
    """TFLite's own operator where both interpreters compute it well, and otherwise a table."""
    op, source, result = node.op, node.input.q, node.output.q
    assert isinstance(op, Unary)
    if op == Clip() and source == result:
        return Reshape(node.output.shape)
    native = isinstance(op, LeakyRelu | Squash | HardSwish) or op in (Clip(RELU), Clip(UNLIMITED))
    if source.bits > 8 or result.bits > 8:
        if not native:
            raise InputError(f"{op.describe(node)} {node.output.name!r} has no 16-bit form.")
        return op
    # Codes outside the function's domain, such as a logarithm's below zero, take the nearest one.
    real = op.run_float(source.decode(CODES))
    (defined,) = np.nonzero(~np.isnan(real))
    exact = result.encode(real[defined[np.abs(defined - np.arange(256)[:, None]).argmin(axis=1)]])
    if source == result and np.array_equal(exact, CODES):
        return Reshape(node.output.shape)
    if (
        native
        and not op.fault(node)
        and not (isinstance(op, Squash) and op.interpreters_may_differ(node))
    ):
        close = np.abs(op.on_codes(node, CODES).astype(int) - exact).max() <= 1
        return op if close else Table(exact)
    return Table(exact)


def _without_overflow(node: Node, is_free: bool) -> Node:
    """An output that hardly varies has a scale too fine for the arithmetic, and gets a coarser."""
    fault = node.op.fault(node)
    for _ in range(_MAX_DOUBLINGS):
        if not node.op.fault(node):
            return node
        if not is_free or node.op.keeps_scale:
            break
        coarser = replace(node.output.q, scale=2 * node.output.q.scale)
        node = replace(node, output=replace(node.output, quantization=coarser))
    raise InputError(
        f"Cannot quantize {node.op.label(node)} {node.output.name!r}: {fault}. "
        "Check that its input varies over the samples, or make the layer smaller."
    )


def as_bias(steps: Array, source: Quantization) -> Array:
    """One that is too large saturates, so that the layer's overflow check finds it."""
    kind, limit = (np.int32, INT32_MAX) if source.bits == 8 else (np.int64, 2**62)
    return np.clip(np.round(steps), -limit, limit).astype(kind)


def _quantize_weights(op: Linear, source: Quantization) -> Linear:
    magnitudes = np.abs(op.weights)
    if op.weight_scales is None:
        scales = magnitudes.max(axis=(1, 2, 3)) / 127
        # A channel whose weights have withered needs a scale at which its bias still fits.
        widest = np.float64(source.scale * 2 ** _BIAS_BITS[source.bits])
        scales = np.maximum(scales, np.abs(op.bias) / widest)
        if source.bits == 8:
            mass = magnitudes.sum((1, 2, 3), np.float64)
            scales = np.maximum(scales, mass * source.reach / _MAX_PRODUCTS)
        scales = np.maximum(scales, MIN_SCALE).astype(np.float32)
    else:
        scales = np.where(op.weight_scales > 0, op.weight_scales, MIN_SCALE).astype(np.float32)
    weights = np.round(op.weights / scales[:, None, None, None])
    return replace(
        op,
        weights=np.clip(weights, -128, 127).astype(np.int8),
        bias=as_bias(op.bias / (source.scale * scales.astype(np.float64)), source),
        weight_scales=scales,
    )
