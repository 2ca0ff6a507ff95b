"""One TFLite operator's operands and options."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from radarc.formats.arithmetic import Operand
from radarc.formats.builder import Builder, View, check_size
from radarc.formats.refusal import require
from radarc.formats.registry import Registry
from radarc.formats.tflite.schema import FUSED_LIMITS, op_name, shape_of, stored_values, type_name
from radarc.ir.graph import Array, Quantization, Shape
from radarc.ops.limits import Limits

_BITS = {"int8": 8, "int16": 16}


def quantization_of(tensor: Any) -> Quantization | None:
    """None for a float tensor."""
    kind, given = type_name(tensor), tensor.quantization
    if kind == "float32":
        return None
    require(kind in _BITS, f"it has a tensor of {kind}; convert the model to int8 or 16x8")
    require(given and given.scale is not None and len(given.scale) == 1, "a tensor has no scale")
    q = Quantization(float(given.scale[0]), int(given.zeroPoint[0]), _BITS[kind])
    require(0 < q.scale < np.inf and q.codes[0] <= q.zero_point <= q.codes[1], "a scale is bad")
    return q


@dataclass(frozen=True)
class Call:
    builder: Builder
    model: Any
    operator: Any
    values: Mapping[int, Operand]  # what the operators so far have computed

    @property
    def name(self) -> str:
        return op_name(self.model, self.operator)

    @property
    def result(self) -> Quantization | None:
        return self.builder.result

    @property
    def shape(self) -> Shape:
        """Of the first output, as the file declares it."""
        shape = shape_of(self.model.subgraphs[0].tensors[self.operator.outputs[0]])
        check_size(shape)
        return shape

    @property
    def x(self) -> View:
        return self.view(0)

    @property
    def limits(self) -> Limits:
        fused = self.option("fusedActivationFunction")
        require(fused in FUSED_LIMITS, "its fused activation is not supported")
        return FUSED_LIMITS[fused]

    def option(self, name: str, default: Any = 0) -> Any:
        return getattr(self.operator.builtinOptions, name, default)

    def has(self, index: int) -> bool:
        return index < len(self.operator.inputs) and self.operator.inputs[index] >= 0

    def tensor(self, index: int) -> Any:
        require(self.has(index), f"its input {index} is missing")
        return self.model.subgraphs[0].tensors[self.operator.inputs[index]]

    def operand(self, index: int) -> Operand:
        found = self.values.get(int(self.operator.inputs[index]))
        found = stored_values(self.model, self.tensor(index)) if found is None else found
        require(found is not None, f"its input {index} is neither stored nor computed before it")
        assert found is not None
        return found

    def constant(self, index: int) -> Array:
        found = self.operand(index)
        require(not isinstance(found, View), f"its input {index} is not constant")
        assert not isinstance(found, View)
        return found

    def view(self, index: int) -> View:
        found, q = self.operand(index), quantization_of(self.tensor(index))
        require(bool(q) == bool(self.result), "it mixes float and integer tensors")
        if q and self.result and self.name not in ("QUANTIZE", "SOFTMAX"):
            require(q.bits == self.result.bits, "it mixes int8 and int16 activations")
            require(
                q.bits == 8 or q.zero_point == self.result.zero_point == 0, "int16 has a zero point"
            )
        return found if isinstance(found, View) else self.builder.constant(found, q)


reads: Registry[Call] = Registry()
