"""ONNX to a float graph.

Every ONNX value keeps its own layout here, with transposes around the channels-last ops; the
passes then remove those.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from radarc.errors import InputError
from radarc.ir.graph import Array, Graph, Node, Op, Tensor
from radarc.ops import ChannelAffine, Conv, LeakyRelu, Reshape, Sigmoid, Transpose, TransposedConv

_TO_NHWC, _TO_NCHW = Transpose((0, 2, 3, 1)), Transpose((0, 3, 1, 2))


class _Reader:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self.constants = {i.name: numpy_helper.to_array(i) for i in graph.initializer}
        self.values: dict[str, Tensor] = {}
        self.nodes: list[Node] = []
        self.channels_first: set[str] = set()

    def add(self, op: Op, name: str, source: Tensor) -> Tensor:
        self.nodes.append(Node.of(op, name, source))
        return self.nodes[-1].output

    def channels_last(self, op: Op, name: str, source: Tensor) -> Tensor:
        if len(source.shape) != 4:
            return self.add(op, name, source)
        result = self.add(op, name, self.add(_TO_NHWC, f"{name}.input", source))
        return self.add(_TO_NCHW, f"{name}.nchw", result)

    def input(self, value: onnx.ValueInfoProto) -> Tensor:
        shape = (1, *(d.dim_value for d in value.type.tensor_type.shape.dim[1:]))
        if len(shape) != 4:
            self.values[value.name] = Tensor(value.name, shape)
            return self.values[value.name]
        tensor = Tensor(value.name, _TO_NHWC.output_shape(shape))
        self.values[value.name] = self.add(_TO_NCHW, f"{value.name}.nchw", tensor)
        self.channels_first.add(value.name)
        return tensor

    def output(self, name: str) -> Tensor:
        source = self.values[name]
        if len(source.shape) != 4:
            return self.add(Reshape(source.shape), name, source)
        self.channels_first.add(name)
        return self.add(_TO_NHWC, name, source)


class _Call:
    """One ONNX node's operands and attributes."""

    def __init__(self, reader: _Reader, node: onnx.NodeProto) -> None:
        self.reader, self.node = reader, node
        self.source = reader.values[node.input[0]]
        self.attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
        # Weights are named after their layer, which says more than a numbered value does.
        weights = node.input[1] if len(node.input) > 1 else ""
        layer = weights.removesuffix(".weight") if weights.endswith(".weight") else node.output[0]
        taken = {*reader.values, *node.output, *(n.output.name for n in reader.nodes)}
        self.name = layer if layer not in taken else f"{node.output[0]}.{node.op_type.lower()}"

    def constant(self, index: int, default: Array | None = None) -> Array:
        name = self.node.input[index] if index < len(self.node.input) else ""
        if not name and default is not None:
            return default
        if name not in self.reader.constants:
            raise self.refusal(f"its input {index} is not a constant")
        return self.reader.constants[name]

    def require(self, **defaults: Any) -> None:
        for name, value in defaults.items():
            if self.attributes.get(name, value) != value:
                raise self.refusal(f"{name} = {self.attributes[name]} is not supported")

    def refusal(self, reason: str) -> InputError:
        return InputError(f"Cannot compile {self.node.op_type} {self.node.name!r}: {reason}.")


def _convolution(call: _Call) -> Tensor:
    call.require(group=1, dilations=[1, 1], auto_pad=b"NOTSET", output_shape=None)
    weights, extent = call.constant(1), np.array(call.source.shape[2:])
    if weights.ndim != 4:
        raise call.refusal("only two-dimensional kernels are supported")
    stride = np.array(call.attributes.get("strides", [1, 1]))
    before, after = np.reshape(call.attributes.get("pads", [0] * 4), (2, 2))
    kernel = np.array(weights.shape[2:])
    kind: type[Conv | TransposedConv]
    if call.node.op_type == "Conv":
        kind, weights = Conv, weights.transpose(0, 2, 3, 1)
        size = (extent + before + after - kernel) // stride + 1
    else:
        kind, weights = TransposedConv, weights.transpose(1, 2, 3, 0)
        extra = call.attributes.get("output_padding", 0)
        size = (extent - 1) * stride + kernel - before - after + extra
    bias = call.constant(2, np.zeros(len(weights), np.float32))
    down_across, top_left, rows_columns = ((int(a), int(b)) for a, b in (stride, before, size))
    op = kind(np.ascontiguousarray(weights), bias, down_across, top_left, rows_columns)
    return call.reader.channels_last(op, call.name, call.source)


def _gemm(call: _Call) -> Tensor:
    call.require(alpha=1.0, beta=1.0, transA=0)
    weights = call.constant(1) if call.attributes.get("transB") else call.constant(1).T
    bias = np.broadcast_to(call.constant(2, np.zeros(1, np.float32)), len(weights))
    add = call.reader.add
    pixel = add(Reshape((1, 1, 1, weights.shape[1])), f"{call.name}.input", call.source)
    result = add(Conv(weights[:, None, None], bias), call.name, pixel)
    return add(Reshape((1, len(weights))), f"{call.name}.vector", result)


def _batch_norm(call: _Call) -> Tensor:
    call.require(training_mode=0)
    if len(call.source.shape) not in (2, 4):
        raise call.refusal("its input must be a vector or an image")
    scale, bias, mean, variance = (call.constant(index) for index in range(1, 5))
    gain = scale / np.sqrt(variance + call.attributes.get("epsilon", 1e-5))
    return call.reader.channels_last(
        ChannelAffine(gain, bias - mean * gain), call.name, call.source
    )


def _reshape(call: _Call) -> Tensor:
    old = call.source.shape
    if call.node.op_type == "Flatten":
        call.require(axis=1)
        wanted = [1, -1]
    else:
        wanted = [int(n) or old[axis] for axis, n in enumerate(call.constant(1))]
    shape = np.empty(old, bool).reshape(wanted).shape
    if shape[0] != 1:
        raise call.refusal("it moves values across the batch axis")
    return call.reader.add(Reshape(shape), call.name, call.source)


def _leaky_relu(call: _Call) -> Tensor:
    alpha = float(np.float32(call.attributes.get("alpha", 0.01)))
    return call.reader.add(LeakyRelu(alpha), call.name, call.source)


_READERS: dict[str, Callable[[_Call], Tensor]] = {
    "BatchNormalization": _batch_norm,
    "Conv": _convolution,
    "ConvTranspose": _convolution,
    "Flatten": _reshape,
    "Gemm": _gemm,
    "LeakyRelu": _leaky_relu,
    "Reshape": _reshape,
    "Sigmoid": lambda call: call.reader.add(Sigmoid(), call.name, call.source),
}


def read_onnx(model: onnx.ModelProto) -> Graph:
    graph = model.graph
    unknown = [f"{n.op_type} {n.name!r}" for n in graph.node if n.op_type not in _READERS]
    if unknown:
        raise InputError(
            f"Cannot compile {', '.join(unknown)}. Supported ONNX ops: {', '.join(_READERS)}."
        )
    reader = _Reader(graph)
    inputs = tuple(reader.input(v) for v in graph.input if v.name not in reader.constants)
    for node in graph.node:
        reader.values[node.output[0]] = _READERS[node.op_type](_Call(reader, node))
    outputs = tuple(reader.output(value.name) for value in graph.output)
    return Graph(inputs, tuple(reader.nodes), outputs, frozenset(reader.channels_first))
