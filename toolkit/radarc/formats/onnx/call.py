"""One ONNX node's operands and attributes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import onnx

from radarc.formats.arithmetic import Operand
from radarc.formats.builder import Builder, View
from radarc.formats.refusal import require
from radarc.formats.registry import Registry
from radarc.ir.graph import Array


@dataclass(frozen=True)
class Call:
    builder: Builder
    node: onnx.NodeProto
    opset: int
    operands: list[Operand | None]
    weight_steps: Mapping[str, Array]  # for constants that come quantized: each value's scale
    batch: int  # the file's fixed batch, where one sample of it is compiled; otherwise 1

    @cached_property
    def _attributes(self) -> dict[str, Any]:
        return {a.name: onnx.helper.get_attribute_value(a) for a in self.node.attribute}

    def __getitem__(self, name: str) -> Any:
        return self._attributes[name]

    def get(self, name: str, default: Any = None) -> Any:
        value = self._attributes.get(name, default)
        return value.decode() if isinstance(value, bytes) else value

    @property
    def x(self) -> View:
        return self.view(0)

    def per_sample(self, length: int) -> int:
        """A first axis that was written for the file's whole batch."""
        return length // self.batch if length % self.batch == 0 else length

    def has(self, index: int) -> bool:
        return index < len(self.operands) and self.operands[index] is not None

    def operand(self, index: int) -> Operand:
        found = self.operands[index]
        require(found is not None, f"its input {index} is missing")
        assert found is not None
        return found

    def view(self, index: int) -> View:
        found = self.operand(index)
        return found if isinstance(found, View) else self.builder.constant(found.astype(np.float32))

    def constant(self, index: int, default: Any = None) -> Array:
        if default is not None and not self.has(index):
            return np.asarray(default)
        found = self.operand(index)
        require(
            not isinstance(found, View), f"its input {self.node.input[index]!r} is not constant"
        )
        assert not isinstance(found, View)
        return found

    def integers(self, index: int, attribute: str, default: Any = None) -> Any:
        """A list that newer opsets take as an input, and older ones as an attribute."""
        return (
            self.constant(index).ravel().tolist()
            if self.has(index)
            else self.get(attribute, default)
        )


reads: Registry[Call] = Registry()
