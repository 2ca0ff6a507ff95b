"""An integer graph to a TFLite file that LiteRT and TFLite Micro run alike."""

from __future__ import annotations

from itertools import product
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from radarc.errors import InputError
from radarc.formats.tflite_schema import ModelEditor, window_geometry
from radarc.ir.graph import Graph, Node, Tensor
from radarc.ops import Conv, LeakyRelu, Linear, Reshape, Sigmoid
from radarc.ops.linear import FULL_RANGE


def _quantization(scales: Any, zero_point: int = 0) -> Any:
    scales = np.atleast_1d(scales).astype(np.float32)
    return schema.QuantizationParametersT(
        scale=scales, zeroPoint=np.full(len(scales), zero_point, np.int64)
    )


def _zero_taps(node: Node, axis: int, same: bool) -> tuple[int, int] | None:
    """The zero taps before and after the kernel that make SAME or VALID give our padding."""
    op = node.op
    assert isinstance(op, Linear)
    wide, narrow = node.input.shape[1 + axis], op.size[axis]
    if not isinstance(op, Conv):
        wide, narrow = narrow, wide
    kernel = op.weights.shape[1 + axis]
    for before, after in sorted(product(range(kernel + op.stride[axis]), repeat=2), key=sum):
        geometry = window_geometry(same, wide, kernel + before + after, op.stride[axis])
        if geometry == (narrow, op.padding[axis] + before):
            return before, after
    return None


def _write_linear(editor: ModelEditor, node: Node, source: int, result: int) -> None:
    op, name = node.op, node.output.name
    assert isinstance(op, Linear) and op.weight_scales is not None and op.clamp == FULL_RANGE
    for same in (True, False):
        rows, columns = _zero_taps(node, 0, same), _zero_taps(node, 1, same)
        if rows and columns:
            break
    else:
        raise InputError(f"TFLite cannot express the padding of {name!r}. Pad to keep the size.")
    padded = np.pad(op.weights, ((0, 0), rows, columns, (0, 0)))
    weights = editor.constant(f"{name}.weights", padded, _quantization(op.weight_scales))
    bias_scales = _quantization(node.input.q.scale * op.weight_scales.astype(np.float64))
    bias = editor.constant(f"{name}.bias", op.bias, bias_scales)
    geometry = {
        "padding": schema.Padding.SAME if same else schema.Padding.VALID,
        "strideH": op.stride[0],
        "strideW": op.stride[1],
    }
    if isinstance(op, Conv):
        options = schema.Conv2DOptionsT(**geometry)
        editor.operator("CONV_2D", 3, [source, weights, bias], result, options)
    else:
        shape = editor.constant(f"{name}.shape", np.array(node.output.shape, np.int32))
        options = schema.TransposeConvOptionsT(**geometry)
        editor.operator("TRANSPOSE_CONV", 3, [shape, weights, source, bias], result, options)


def write_tflite(graph: Graph, description: str) -> bytes:
    subgraph = schema.SubGraphT(tensors=[], operators=[], name=b"main")
    editor = ModelEditor(schema.ModelT(3, [], [subgraph], description.encode(), [schema.BufferT()]))
    indices: dict[Tensor, int] = {}
    for tensor in (*graph.inputs, *(node.output for node in graph.nodes)):
        quantization = _quantization(tensor.q.scale, tensor.q.zero_point)
        indices[tensor] = editor.tensor(tensor.name, tensor.shape, np.int8, quantization)
    for node in graph.nodes:
        source, result = indices[node.input], indices[node.output]
        match node.op:
            case Linear():
                _write_linear(editor, node, source, result)
            case Reshape():
                editor.reshape(source, result)
            case LeakyRelu(alpha):
                editor.operator("LEAKY_RELU", 2, [source], result, schema.LeakyReluOptionsT(alpha))
            case Sigmoid():
                editor.operator("LOGISTIC", 2, [source], result)
            case other:
                raise InputError(f"{type(other).__name__} {node.output.name!r} has no int8 form.")
    subgraph.inputs = [indices[tensor] for tensor in graph.inputs]
    subgraph.outputs = [indices[tensor] for tensor in graph.outputs]
    return editor.serialise()
