"""What reading and writing TFLite files share: the flatbuffer, and its padding rules."""

from __future__ import annotations

from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from radarc.ir.graph import Array

IDENTIFIER = b"TFL3"
OPS = schema.BuiltinOperator
OP_NAMES = {code: name for name, code in vars(OPS).items() if isinstance(code, int)}
_ALIGNMENT = 16


def op_name(model: Any, operator: Any) -> str:
    code = model.operatorCodes[operator.opcodeIndex]
    # Older files have only the 8-bit field; newer ones cap it at 127.
    number = max(code.builtinCode, code.deprecatedBuiltinCode)
    return OP_NAMES.get(number, f"operator {number}")


def window_geometry(same: bool, extent: int, kernel: int, stride: int) -> tuple[int, int]:
    """A convolution's output length and leading padding along one axis.

    A transposed convolution has the padding of the convolution that would undo it.
    """
    length = -(-extent // stride) if same else (extent - kernel) // stride + 1
    return length, max((length - 1) * stride + kernel - extent, 0) // 2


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
        self.model.buffers.append(schema.BufferT(np.frombuffer(values.tobytes(), np.uint8)))
        return self.tensor(
            name, values.shape, values.dtype, quantization, len(self.model.buffers) - 1
        )

    def operator(
        self, name: str, version: int, inputs: list[int], output: int, options: Any = None
    ) -> None:
        codes, number = self.model.operatorCodes, getattr(OPS, name)
        if not any(code.builtinCode == number for code in codes):
            codes.append(schema.OperatorCodeT(min(number, 127), None, version, number))
        index = next(i for i, code in enumerate(codes) if code.builtinCode == number)
        kind = getattr(schema.BuiltinOptions, type(options).__name__[:-1]) if options else 0
        self.subgraph.operators.append(schema.OperatorT(index, inputs, [output], kind, options))

    def reshape(self, source: int, result: int) -> None:
        tensor = self.subgraph.tensors[result]
        shape = self.constant(f"shape.{result}", np.array(tensor.shape, np.int32))
        self.operator("RESHAPE", 1, [source, shape], result)

    def serialise(self) -> bytes:
        self.model.buffers = [_AlignedBuffer(buffer.data) for buffer in self.model.buffers]
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), IDENTIFIER)
        return bytes(builder.Output())
