"""What must hold of a TFLite file, whichever of its parts the reader goes on to use."""

import re
from collections.abc import Iterator
from math import prod
from typing import Any

from ai_edge_litert import schema_py_generated as schema

from radarc.formats.limits import MAX_MODEL_BYTES, MAX_OPERATORS, Allowance
from radarc.formats.tflite.schema import shape_of, type_name

_SCHEMA_VERSION, _TABLES_AN_OPERATOR = 3, 16


def check_extent(data: bytes) -> None:
    """Any number of a flatbuffer's tables can be one and the same, and parsing copies each."""
    model = schema.Model.GetRootAs(data, 0)
    operators = Allowance(MAX_OPERATORS, "operators")
    tables = Allowance(_TABLES_AN_OPERATOR * MAX_OPERATORS, "tensors and buffers")
    contents = Allowance(MAX_MODEL_BYTES, "bytes of weights and names")

    def each(owner: Any, name: str, allowance: Allowance = tables) -> Iterator[Any]:
        allowance.take(count := getattr(owner, f"{name}Length")())
        return map(getattr(owner, name), range(count))

    for buffer in each(model, "Buffers"):
        contents.take(buffer.DataLength() + buffer.Size())
    for name, text in (("OperatorCodes", "CustomCode"), ("Metadata", "Name")):
        for table in each(model, name):
            contents.take(len(getattr(table, text)() or b""))
    for signature in each(model, "SignatureDefs"):
        contents.take(len(signature.SignatureKey() or b""))
        for entry in (*each(signature, "Inputs"), *each(signature, "Outputs")):
            contents.take(len(entry.Name() or b""))
    for subgraph in each(model, "Subgraphs"):
        contents.take(len(subgraph.Name() or b""))
        tables.take(subgraph.InputsLength() + subgraph.OutputsLength())
        for operator in each(subgraph, "Operators", operators):
            tables.take(operator.InputsLength() + operator.OutputsLength())
        for tensor in each(subgraph, "Tensors"):
            tables.take(tensor.VariantTensorsLength() + tensor.ShapeLength() // 8)
            tables.take(sparse.DimMetadataLength() if (sparse := tensor.Sparsity()) else 0)
            contents.take(len(tensor.Name() or b""))


def check_structure(model: Any) -> None:
    """The interpreters refuse these faults too, or crash on them. Raises ValueError."""
    if model.version != _SCHEMA_VERSION:
        raise ValueError(f"it has schema version {model.version}")
    subgraph = model.subgraphs[0]
    operators, count = subgraph.operators or [], len(subgraph.tensors)
    written = {*subgraph.inputs, *(index for own in operators for index in own.outputs)}
    read = {index for own in operators if own.inputs is not None for index in own.inputs}
    for index in (*written, *subgraph.outputs, *read - {-1}):
        if not 0 <= index < count:
            raise ValueError(f"it has no tensor {index}")
    for index, tensor in enumerate(subgraph.tensors):
        if fault := _fault(model, tensor, index in written):
            raise ValueError(f"tensor {index} {fault}")


def _fault(model: Any, tensor: Any, is_written: bool) -> str | None:
    if tensor.buffer >= len(model.buffers):
        return "has no buffer"
    buffer, shape, kind = model.buffers[tensor.buffer], shape_of(tensor), type_name(tensor)
    stored = buffer.size if buffer.offset > 1 else 0 if buffer.data is None else len(buffer.data)
    if stored and (is_written or tensor.isVariable):
        return "is both stored and computed"
    # A type's name holds its width, unless its values are bytes, texts or handles.
    bits = re.search(r"\d+", kind)
    is_plain = stored and tensor.sparsity is None and (bits or kind == "bool")
    if is_plain and not 0 <= prod(shape) * (int(bits[0]) if bits else 8) <= 8 * stored:
        return "has more values than its buffer"
    given = tensor.quantization
    if given is None or given.scale is None or not len(given.scale):
        return None
    if given.zeroPoint is not None and len(given.zeroPoint) not in (0, 1, len(given.scale)):
        return "has not a zero point for each scale"
    # Older converters give a bias the axis of its weights.
    if len(shape) > 1 and not 0 <= given.quantizedDimension < len(shape):
        return "has scales along an axis that it lacks"
    return None
