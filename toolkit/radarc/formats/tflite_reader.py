"""An int8 TFLite file to an integer graph, with TFLite Micro's meaning."""

from __future__ import annotations

import struct
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from radarc.errors import InputError
from radarc.formats.tflite_schema import IDENTIFIER, op_name, window_geometry
from radarc.ir.graph import Array, Graph, Node, Op, Quantization, Tensor
from radarc.ops import Conv, LeakyRelu, Linear, Reshape, Sigmoid, TransposedConv
from radarc.ops.linear import Pair

MAX_TENSOR_SIZE = 1 << 26
_ACTIVATIONS = schema.ActivationFunctionType
_FUSED_RANGES = {
    _ACTIVATIONS.NONE: (-np.inf, np.inf),
    _ACTIVATIONS.RELU: (0, np.inf),
    _ACTIVATIONS.RELU_N1_TO_1: (-1, 1),
    _ACTIVATIONS.RELU6: (0, 6),
}
_TYPE_NAMES = {v: k.lower() for k, v in vars(schema.TensorType).items() if isinstance(v, int)}


class _Unsupported(Exception):  # noqa: N818
    """Why one operator cannot be compiled."""


def _require(condition: object, reason: str) -> None:
    if not condition:
        raise _Unsupported(reason)


def tensor_names(model: Any) -> list[str]:
    """The file's tensor names, numbered where they are missing or repeated."""
    names = [(t.name or b"").decode(errors="replace") for t in model.subgraphs[0].tensors]
    counts = Counter(names)
    return [name if name and counts[name] == 1 else f"{name}#{i}" for i, name in enumerate(names)]


class _Reader:
    def __init__(self, model: Any) -> None:
        self.model, self.tensors = model, model.subgraphs[0].tensors
        self.names = tensor_names(model)
        self.nodes: list[Node] = []

    def activation(self, index: int) -> Tensor:
        tensor, name = self.tensors[index], self.names[index]
        kind, given = _TYPE_NAMES.get(tensor.type), tensor.quantization
        _require(kind == "int8", f"{name!r} is {kind}; convert the model to int8 throughout")
        _require(
            given and given.scale is not None and len(given.scale) == 1, f"{name!r} has no scale"
        )
        scale, zero_point = float(given.scale[0]), int(given.zeroPoint[0])
        _require(0 < scale < np.inf and -128 <= zero_point <= 127, f"{name!r} has a bad scale")
        shape = tuple(map(int, tensor.shape))
        _require(shape[:1] == (1,), f"{name!r} has shape {shape}; convert with a batch of 1")
        _require(
            min(shape) > 0 and prod(shape) <= MAX_TENSOR_SIZE,
            f"{name!r} has shape {shape}; the limit is {MAX_TENSOR_SIZE:,} values",
        )
        return Tensor(name, shape, Quantization(scale, zero_point))

    def constant(self, index: int, dtype: str) -> Array:
        tensor, name = self.tensors[index], self.names[index]
        data = self.model.buffers[tensor.buffer].data
        _require(data is not None and len(data), f"{name!r} is not stored inside the flatbuffer")
        _require(_TYPE_NAMES.get(tensor.type) == dtype, f"{name!r} is not {dtype}")
        _require(tensor.sparsity is None, f"{name!r} is sparse")
        return np.frombuffer(data.tobytes(), dtype).reshape(tensor.shape)

    def add(self, op: Op, source: Tensor, result: Tensor) -> Tensor:
        node = Node(op, (source,), result)
        _require(op.output_shape(source.shape) == result.shape, "its shapes do not agree")
        if isinstance(op, Linear):
            _require(source.shape[3:] == op.weights.shape[3:], "grouped kernels are not supported")
            _require(not op.can_overflow(node), "its 32-bit sums can overflow on some input")
        self.nodes.append(node)
        return result

    def weighted(self, operator: Any, bias_at: int) -> dict[str, Any]:
        """The fields that all ops with weights share."""
        weights = self.constant(operator.inputs[1], "int8")
        given = self.tensors[operator.inputs[1]].quantization
        _require(not np.any(given.zeroPoint), "its weights have a zero point")
        _require(len(given.scale) == 1 or given.quantizedDimension == 0, "its scales are misplaced")
        _require(np.all((given.scale >= 0) & np.isfinite(given.scale)), "its scales are bad")
        has_bias = len(operator.inputs) > bias_at and operator.inputs[bias_at] >= 0
        bias = self.constant(operator.inputs[bias_at], "int32") if has_bias else np.int32(0)
        fused = operator.builtinOptions.fusedActivationFunction if operator.builtinOptions else 0
        _require(fused in _FUSED_RANGES, "its fused activation is not supported")
        result = self.activation(operator.outputs[0]).q
        # The interpreters divide in single precision before they round.
        steps = np.array(_FUSED_RANGES[fused], np.float32) / np.float32(result.scale)
        low, high = Quantization(1.0, result.zero_point).encode(steps)
        return {
            "weights": weights,
            "bias": np.broadcast_to(bias, len(weights)),
            "weight_scales": np.broadcast_to(given.scale, len(weights)),
            "clamp": (int(low), int(high)),
        }


def _geometry(options: Any, wide: Tensor, narrow: Tensor, weights: Array) -> dict[str, Pair]:
    stride = (options.strideH, options.strideW)
    _require(min(stride) > 0, "its stride is not positive")
    same = options.padding == schema.Padding.SAME
    (rows, top), (columns, left) = (
        window_geometry(same, wide.shape[1 + axis], weights.shape[1 + axis], stride[axis])
        for axis in (0, 1)
    )
    _require((rows, columns) == narrow.shape[1:3], "its output size does not follow its padding")
    return {"stride": stride, "padding": (top, left)}


def _conv(reader: _Reader, operator: Any, result: Tensor) -> None:
    options, source = operator.builtinOptions, reader.activation(operator.inputs[0])
    _require(options.dilationHFactor == options.dilationWFactor == 1, "dilation is not supported")
    fields = reader.weighted(operator, bias_at=2)
    fields |= _geometry(options, source, result, fields["weights"])
    reader.add(Conv(size=(result.shape[1], result.shape[2]), **fields), source, result)


def _transposed_conv(reader: _Reader, operator: Any, result: Tensor) -> None:
    source, fields = reader.activation(operator.inputs[2]), reader.weighted(operator, bias_at=3)
    fields |= _geometry(operator.builtinOptions, result, source, fields["weights"])
    reader.add(TransposedConv(size=(result.shape[1], result.shape[2]), **fields), source, result)


def _dense(reader: _Reader, operator: Any, result: Tensor) -> None:
    source, fields = reader.activation(operator.inputs[0]), reader.weighted(operator, bias_at=2)
    _require(
        not (operator.builtinOptions and operator.builtinOptions.weightsFormat), "it is shuffled"
    )
    outputs, depth = fields["weights"].shape
    count = source.size // depth
    _require((source.size, result.size) == (count * depth, count * outputs), "its shapes differ")
    fields["weights"] = fields["weights"][:, None, None]
    pixels = replace(source, name=f"{result.name}#input", shape=(1, 1, count, depth))
    sums = replace(result, name=f"{result.name}#sums", shape=(1, 1, count, outputs))
    reader.add(Reshape(pixels.shape), source, pixels)
    reader.add(Conv(size=(1, count), **fields), pixels, sums)
    reader.add(Reshape(result.shape), sums, result)


def _reshape(reader: _Reader, operator: Any, result: Tensor) -> None:
    source = reader.activation(operator.inputs[0])
    _require(source.size == result.size, "it changes the number of values")
    _require(source.q == result.q, "it changes the scale")
    reader.add(Reshape(result.shape), source, result)


def _leaky_relu(reader: _Reader, operator: Any, result: Tensor) -> None:
    source, alpha = reader.activation(operator.inputs[0]), operator.builtinOptions.alpha
    _require(0 <= alpha < np.inf, "its slope is negative")
    _require(source.q.scale * max(alpha, 1) < 2**22 * result.q.scale, "its rescaling overflows")
    reader.add(LeakyRelu(alpha), source, result)


def _logistic(reader: _Reader, operator: Any, result: Tensor) -> None:
    _require(result.q == Sigmoid.fixed_output, "its output must have scale 1/256, zero point -128")
    reader.add(Sigmoid(), reader.activation(operator.inputs[0]), result)


_READERS: dict[str, Callable[[_Reader, Any, Tensor], None]] = {
    "CONV_2D": _conv,
    "FULLY_CONNECTED": _dense,
    "LEAKY_RELU": _leaky_relu,
    "LOGISTIC": _logistic,
    "RESHAPE": _reshape,
    "TRANSPOSE_CONV": _transposed_conv,
}


def read_tflite(data: bytes) -> Graph:
    if data[4:8] != IDENTIFIER:
        raise InputError("This is not a TFLite file: it lacks the TFL3 identifier.")
    try:
        return _read(schema.ModelT.InitFromPackedBuf(data, 0))
    except _Unsupported as reason:
        raise InputError(f"Cannot compile this model: {reason}.") from None
    except (struct.error, IndexError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"The TFLite file is damaged ({error}). Copy or convert it again."
        ) from None


def _read(model: Any) -> Graph:
    _require(len(model.subgraphs) == 1, "it has several subgraphs (control flow or signatures)")
    reader, subgraph = _Reader(model), model.subgraphs[0]
    problems = []
    for index, operator in enumerate(subgraph.operators):
        name = op_name(model, operator)
        try:
            _require(name in _READERS, "this operator is not supported")
            _READERS[name](reader, operator, reader.activation(operator.outputs[0]))
        except _Unsupported as reason:
            problems.append(f"  node {index}, {name}: {reason}")
    if problems:
        supported = f"radarc compiles int8 {', '.join(_READERS)}."
        raise InputError("\n".join(["Cannot compile this model:", *problems, supported]))
    inputs, outputs = (
        tuple(map(reader.activation, e)) for e in (subgraph.inputs, subgraph.outputs)
    )
    known = set(inputs)
    for node in reader.nodes:
        _require(node.input in known, f"{node.input.name!r} is neither an input nor computed")
        _require(node.output not in known, f"{node.output.name!r} is computed twice")
        known.add(node.output)
    _require(outputs and known - set(inputs) >= set(outputs), "an output is not computed")
    _require(len(set(outputs)) == len(outputs), "an output is listed twice")
    return Graph(inputs, (), outputs).with_nodes(reader.nodes)
