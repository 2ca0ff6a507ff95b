"""What reading and writing TFLite files share: the flatbuffer, and its vocabulary."""

from collections import Counter
from math import prod
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from radarc.fixedpoint import round_away
from radarc.formats.refusal import require
from radarc.ir.graph import Array, Shape
from radarc.ops.limits import RELU, RELU1, RELU6, UNLIMITED

IDENTIFIER = b"TFL3"
MAX_CONCATENATED = 10  # TFLite Micro's limit
OPS = schema.BuiltinOperator
OP_NAMES = {code: name for name, code in vars(OPS).items() if isinstance(code, int)}
_ACTIVATIONS = schema.ActivationFunctionType
FUSED_LIMITS = {
    _ACTIVATIONS.NONE: UNLIMITED,
    _ACTIVATIONS.RELU: RELU,
    _ACTIVATIONS.RELU_N1_TO_1: RELU1,
    _ACTIVATIONS.RELU6: RELU6,
}
_TYPE_NAMES = {v: k.lower() for k, v in vars(schema.TensorType).items() if isinstance(v, int)}
_ALIGNMENT = 16


def op_name(model: Any, operator: Any) -> str:
    code = model.operatorCodes[operator.opcodeIndex]
    # Older files have only the 8-bit field; newer ones cap it at 127.
    number = max(code.builtinCode, code.deprecatedBuiltinCode)
    return OP_NAMES.get(number, f"operator {number}")


def type_name(tensor: Any) -> str:
    return _TYPE_NAMES.get(tensor.type, "of an unknown type")


def tensor_names(model: Any) -> list[str]:
    """The file's tensor names, numbered where they are missing or repeated."""
    names = [(t.name or b"").decode(errors="replace") for t in model.subgraphs[0].tensors]
    counts = Counter(names)
    return [name if name and counts[name] == 1 else f"{name}#{i}" for i, name in enumerate(names)]


def shape_of(tensor: Any) -> Shape:
    return () if tensor.shape is None else tuple(map(int, tensor.shape))


def stored_values(model: Any, tensor: Any) -> Array | None:
    """A constant's values. Other tensors have none."""
    data, kind, shape = model.buffers[tensor.buffer].data, type_name(tensor), shape_of(tensor)
    if data is None or not len(data):
        return None
    require(tensor.sparsity is None, "a constant of it is sparse")
    if kind == "int4":
        pairs = np.stack([data << 4, data], axis=1).view(np.int8) >> 4
        return pairs.ravel()[: prod(shape)].reshape(shape)
    require(kind.startswith(("int", "uint", "float", "bool")), f"a constant of it is {kind}")
    return np.frombuffer(data.tobytes(), kind).reshape(shape)


def nearest_indices(extent: int, length: int, align_corners: bool, half_pixel: bool) -> Array:
    """The pixels that RESIZE_NEAREST_NEIGHBOR takes, which it finds in single precision."""
    shorter = align_corners and length > 1
    step = np.float32(extent - shorter) / np.float32(length - shorter)
    places = (np.arange(length, dtype=np.float32) + np.float32(half_pixel / 2)) * step
    return np.minimum(round_away(places) if align_corners else places, extent - 1).astype(int)


def parse(data: bytes) -> Any:
    return schema.ModelT.InitFromPackedBuf(data, 0)


class _AlignedBuffer(schema.BufferT):  # type: ignore[misc]
    """TFLite Micro reads weights in place, and the generated packer does not align them."""

    def Pack(self, builder: flatbuffers.Builder) -> Any:  # noqa: N802
        if self.data is not None:
            builder.Prep(_ALIGNMENT, len(self.data))
        return super().Pack(builder)


class ModelEditor:
    """Appends tensors and operators to a model's only subgraph."""

    def __init__(self, model: Any) -> None:
        self.model, self.subgraph = model, model.subgraphs[0]

    def tensor(self, name: str, shape: Any, dtype: Any, quantization: Any, buffer: int = 0) -> int:
        kind = getattr(schema.TensorType, np.dtype(dtype).name.upper())
        self.subgraph.tensors.append(
            schema.TensorT(list(shape), kind, buffer, name.encode(), quantization)
        )
        return len(self.subgraph.tensors) - 1

    def constant(self, name: str, values: Array, quantization: Any = None) -> int:
        return self.tensor(name, values.shape, values.dtype, quantization, self.buffer(values))

    def int4_constant(self, name: str, values: Array, quantization: Any) -> int:
        first, second = np.append(values, np.zeros(values.size % 2, np.int8)).reshape(-1, 2).T
        buffer = self.buffer((first & 15) | (second << 4))
        index = self.tensor(name, values.shape, np.int8, quantization, buffer)
        self.subgraph.tensors[index].type = schema.TensorType.INT4
        return index

    def buffer(self, values: Array) -> int:
        self.model.buffers.append(schema.BufferT(np.frombuffer(values.tobytes(), np.uint8)))
        return len(self.model.buffers) - 1

    def operator(
        self, name: str, version: int, inputs: list[int], output: int, options: Any = None
    ) -> None:
        codes, number = self.model.operatorCodes, getattr(OPS, name)
        if (number, version) not in (known := [(c.builtinCode, c.version) for c in codes]):
            codes.append(schema.OperatorCodeT(min(number, 127), None, version, number))
        index = [*known, (number, version)].index((number, version))
        kind = getattr(schema.BuiltinOptions, type(options).__name__[:-1]) if options else 0
        self.subgraph.operators.append(schema.OperatorT(index, inputs, [output], kind, options))

    def reshape(self, source: int, result: int) -> None:
        tensor = self.subgraph.tensors[result]
        shape = self.constant(f"shape.{result}", np.array(tensor.shape, np.int32))
        self.operator("RESHAPE", 1, [source, shape], result)

    def serialise(self) -> bytes:
        # Tools take the list of operators to be what a file needs.
        operators = [o for subgraph in self.model.subgraphs for o in subgraph.operators]
        used = sorted({operator.opcodeIndex for operator in operators})
        self.model.operatorCodes = [self.model.operatorCodes[index] for index in used]
        for operator in operators:
            operator.opcodeIndex = used.index(operator.opcodeIndex)
        self.model.buffers = [_AlignedBuffer(buffer.data) for buffer in self.model.buffers]
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), IDENTIFIER)
        return bytes(builder.Output())
