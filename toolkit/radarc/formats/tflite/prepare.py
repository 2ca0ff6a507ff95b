"""An imported file as the bundle ships it: self-contained, and of one kind of number throughout."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from radarc.errors import InputError
from radarc.formats import refusal
from radarc.formats.builder import check_size
from radarc.formats.limits import MAX_VALUES, Allowance
from radarc.formats.tflite.schema import (
    IDENTIFIER,
    MAX_CONCATENATED,
    ModelEditor,
    op_name,
    parse,
    shape_of,
    stored_values,
    type_name,
)
from radarc.formats.tflite.soundness import check_extent, check_structure

# It has no TILE, pads SPACE_TO_BATCH_ND with the code 0, and misplaces values in BROADCAST_TO.
_NEVER_ON_MICRO = {"TILE", "SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND", "BROADCAST_TO"}
_NARROW_ON_MICRO = {"GATHER", "DEPTH_TO_SPACE", "SPACE_TO_DEPTH", "MIRROR_PAD", "PACK", "UNPACK"}


@contextmanager
def reading(data: bytes) -> Iterator[Any]:
    """The parsed model. Whatever goes wrong in reading it becomes an InputError."""
    if data[4:8] != IDENTIFIER:
        raise InputError("This is not a TFLite file: it lacks the TFL3 identifier.")
    try:
        check_extent(data)
        check_structure(model := parse(data))
        yield model
    except refusal.Unsupported as reason:
        raise refusal.UnsupportedModelError([f"the model: {reason}"]) from None
    except (struct.error, *refusal.MALFORMED) as error:
        raise InputError(
            f"The TFLite file is damaged ({error}). Copy or convert it again."
        ) from None


def prepare_tflite(data: bytes) -> bytes:
    """The same bytes, unless something has to change."""
    with reading(data) as model:
        editor = ModelEditor(model)
        steps = (_expand_weights, _drop_conversions, _make_ports_signed)
        changes = [_take_in_buffers(model, data), *(step(editor) for step in steps)]
        return editor.serialise() if any(changes) else data


def _take_in_buffers(model: Any, data: bytes) -> bool:
    """TFLite Micro runs a file with weights past the flatbuffer, and is silently wrong."""
    outside = [buffer for buffer in model.buffers if buffer.offset > 1]
    for buffer in outside:
        buffer.data = np.frombuffer(data, np.uint8, buffer.size, buffer.offset)
    return bool(outside)


def _dequantized(model: Any, tensor: Any) -> np.ndarray | None:
    values, given = stored_values(model, tensor), tensor.quantization
    if values is None or values.dtype.kind == "f":
        return values if values is None else values.astype(np.float32)
    shape = [-1 if axis == given.quantizedDimension else 1 for axis in range(values.ndim)]
    check_size(values.shape)
    with np.errstate(all="ignore"):
        steps = values - given.zeroPoint.reshape(shape)
        return (steps * given.scale.reshape(shape)).astype(np.float32)


def _expand_weights(editor: ModelEditor) -> bool:
    """A float model may keep its weights as float16 or int8."""
    model, tensors, changed = editor.model, editor.subgraph.tensors, False
    weights = Allowance(MAX_VALUES, "weights")
    for operator in list(editor.subgraph.operators):
        name, expanded = op_name(model, operator), {}
        if name == "DEQUANTIZE":
            expanded[operator.outputs[0]] = _dequantized(model, tensors[operator.inputs[0]])
        elif type_name(tensors[operator.outputs[0]]) == "float32" and name != "GATHER":
            packed = [i for i in operator.inputs if type_name(tensors[i]) in ("int8", "int4")]
            expanded = {
                index: _dequantized(model, tensors[index]) for index in packed if index >= 0
            }
        for index, values in expanded.items():
            if values is not None:
                weights.take(values.size)
                tensors[index].buffer, tensors[index].quantization = editor.buffer(values), None
                tensors[index].type, changed = schema.TensorType.FLOAT32, True
                if name == "DEQUANTIZE":
                    editor.subgraph.operators.remove(operator)
    return changed


def _drop_conversions(editor: ModelEditor) -> bool:
    """The integer tensor next to a float input or output takes its place and its name."""
    subgraph = editor.subgraph
    moved: dict[int, int] = {}
    for operator in list(subgraph.operators):
        name = op_name(editor.model, operator)
        if name not in ("QUANTIZE", "DEQUANTIZE"):
            continue
        source, result = int(operator.inputs[0]), int(operator.outputs[0])
        outer, inner = (source, result) if name == "QUANTIZE" else (result, source)
        ports = subgraph.inputs if name == "QUANTIZE" else subgraph.outputs
        others = [o for o in subgraph.operators if o is not operator and outer in o.inputs]
        free = inner not in (*subgraph.inputs, *subgraph.outputs, *moved.values())
        if (
            outer in ports
            and type_name(subgraph.tensors[outer]) == "float32"
            and free
            and not others
        ):
            subgraph.operators.remove(operator)
            old, new = subgraph.tensors[outer], subgraph.tensors[inner]
            moved[outer], old.name, new.name = inner, new.name, old.name
    subgraph.inputs = [moved.get(index, index) for index in subgraph.inputs]
    subgraph.outputs = [moved.get(index, index) for index in subgraph.outputs]
    for signature in editor.model.signatureDefs or []:
        for entry in (*(signature.inputs or []), *(signature.outputs or [])):
            entry.tensorIndex = moved.get(entry.tensorIndex, entry.tensorIndex)
    return bool(moved)


def _make_ports_signed(editor: ModelEditor) -> bool:
    """A uint8 port of an int8 model is the same numbers, 128 higher."""
    subgraph, changed = editor.subgraph, False
    for index in (*subgraph.inputs, *subgraph.outputs):
        tensor = subgraph.tensors[index]
        users = [o for o in subgraph.operators if index in o.inputs or index in o.outputs]
        only_converted = all(op_name(editor.model, o) == "QUANTIZE" for o in users)
        if type_name(tensor) == "uint8" and only_converted and tensor.quantization:
            tensor.quantization.zeroPoint = tensor.quantization.zeroPoint - 128
            tensor.type, changed = schema.TensorType.INT8, True
    return changed


def beyond_micro(data: bytes) -> list[str]:
    """The operators of an integer file that TFLite Micro lacks, or gets wrong."""
    with reading(data) as model:
        tensors, found = model.subgraphs[0].tensors, []
        for operator in model.subgraphs[0].operators:
            name, source = op_name(model, operator), tensors[operator.inputs[0]]
            if (
                name in _NEVER_ON_MICRO
                or (name in _NARROW_ON_MICRO and type_name(source) == "int16")
                or (name == "STRIDED_SLICE" and len(shape_of(source)) > 4)
                or (name == "CONCATENATION" and len(operator.inputs) > MAX_CONCATENATED)
            ):
                found.append(name)
        return sorted(set(found))
