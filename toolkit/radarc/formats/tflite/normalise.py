"""A copy of a TFLite file on which LiteRT's reference kernels agree with TFLite Micro.

It edits the flatbuffer directly, so that the check does not depend on radarc's own reader.
"""

from math import prod
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from radarc.formats.tflite.schema import ModelEditor, op_name, parse, shape_of, type_name


def normalise_tflite(data: bytes) -> bytes:
    """Dense layers become 1x1 convolutions: LiteRT rounds its dense layers in floating point."""
    editor = ModelEditor(parse(data))
    operators, editor.subgraph.operators = editor.subgraph.operators, []
    for tensor in editor.subgraph.tensors:
        if tensor.quantization and tensor.shape is not None and len(tensor.shape) == 1:
            tensor.quantization.quantizedDimension = 0
    for operator in operators:
        name = op_name(editor.model, operator)
        if name in ("ADD", "SUB") and operator.builtinOptions:
            operator.builtinOptions.potScaleInt16 = False
        if name == "FULLY_CONNECTED":
            _as_convolution(editor, operator)
        else:
            editor.subgraph.operators.append(operator)
    return editor.serialise()


def _as_convolution(editor: ModelEditor, dense: Any) -> None:
    source, weights, bias = (*map(int, dense.inputs), -1)[:3]
    result, tensors = int(dense.outputs[0]), editor.subgraph.tensors
    outputs, depth = tensors[weights].shape
    count = prod(shape_of(tensors[source])) // depth

    def viewed(index: int, *shape: int) -> int:
        old = tensors[index]
        tensors.append(schema.TensorT(list(shape), old.type, old.buffer, b"", old.quantization))
        return len(tensors) - 1

    if bias < 0:
        scales = tensors[source].quantization.scale * tensors[weights].quantization.scale
        given = schema.QuantizationParametersT(
            scale=scales, zeroPoint=np.zeros(len(scales), np.int64)
        )
        kind = np.int32 if type_name(tensors[source]) == "int8" else np.int64
        bias = editor.constant(f"bias.{result}", np.zeros(outputs, kind), given)
    pixels, sums = viewed(source, 1, 1, count, depth), viewed(result, 1, 1, count, outputs)
    fused = dense.builtinOptions.fusedActivationFunction if dense.builtinOptions else 0
    options = schema.Conv2DOptionsT(strideW=1, strideH=1, fusedActivationFunction=fused)
    editor.reshape(source, pixels)
    editor.operator(
        "CONV_2D", 3, [pixels, viewed(weights, outputs, 1, 1, depth), bias], sums, options
    )
    editor.reshape(sums, result)
