"""A float graph in TensorFlow's usual ops, so that its converter can quantize the same network."""

from typing import Any

import numpy as np
import tensorflow as tf

from radarc import ops
from radarc.formats.images import named_padding
from radarc.ir.graph import Graph, Node
from radarc.ops.limits import RELU, RELU6, UNLIMITED, Limits

_SIMPLE = {
    ops.Sigmoid: tf.sigmoid,
    ops.Add: tf.add,
    ops.Multiply: tf.multiply,
    ops.HardSwish: lambda x: x * tf.nn.relu6(x + 3) * (1 / 6),
}


def _limited(x: Any, limits: Limits) -> Any:
    usual = {UNLIMITED: tf.identity, RELU: tf.nn.relu, RELU6: tf.nn.relu6}
    return usual[limits](x) if limits in usual else tf.clip_by_value(x, *limits)


def _padded(x: Any, op: Any) -> tuple[Any, str]:
    if (same := named_padding(op, tuple(x.shape[1:3]))) is not None:
        return x, "SAME" if same else "VALID"
    return tf.pad(x, [(0, 0), *((own, own) for own in op.padding), (0, 0)]), "VALID"


def _node(node: Node, *inputs: Any) -> Any:
    x = inputs[0] if inputs else None
    match op := node.op:
        case ops.Conv():
            x, padding = _padded(x, op)
            if op.groups(node) > 1:
                x = tf.nn.depthwise_conv2d(
                    x, op.weights.transpose(1, 2, 0, 3), [1, *op.stride, 1], padding
                )
            else:
                x = tf.nn.conv2d(x, op.weights.transpose(1, 2, 3, 0), op.stride, padding)
            return _limited(tf.nn.bias_add(x, op.bias), op.limits)
        case ops.TransposedConv():
            # A kernel of 3 with a stride of 2, as HOOD has it.
            weights = np.pad(op.weights, ((0, 0), (0, 1), (0, 1), (0, 0))).transpose(1, 2, 0, 3)
            x = tf.nn.conv2d_transpose(x, weights, node.output.shape, op.stride)
            return _limited(tf.nn.bias_add(x, op.bias), op.limits)
        case ops.MaxPool(kernel, stride):
            x, padding = _padded(x, op)
            return tf.nn.max_pool2d(x, kernel, stride, padding)
        case ops.Mean(axes):
            return tf.reduce_mean(x, axes, keepdims=True)
        case ops.Reshape(shape):
            return tf.reshape(x, shape)
        case ops.Transpose(axes):
            return tf.transpose(x, axes)
        case ops.LeakyRelu(alpha):
            return tf.nn.leaky_relu(x, alpha)
        case ops.Clip(limits):
            return _limited(x, limits)
        case ops.HardSigmoid():
            return tf.nn.relu6(x + 3) * (1 / 6)
    return _limited(_SIMPLE[type(op)](*inputs), getattr(op, "limits", UNLIMITED))


def as_function(graph: Graph) -> Any:
    """It takes one sample, and gives a dict by output name."""

    def run(*inputs: Any) -> dict[str, Any]:
        values = dict(zip(graph.inputs, inputs, strict=True))
        for node in graph.nodes:
            values[node.output] = _node(node, *(values[tensor] for tensor in node.inputs))
        return {tensor.name: values[tensor] for tensor in graph.outputs}

    specs = [tf.TensorSpec(tensor.shape, name=tensor.name) for tensor in graph.inputs]
    return tf.function(run, input_signature=specs).get_concrete_function()
