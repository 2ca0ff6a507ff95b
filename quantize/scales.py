"""The quantization of each activation."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from radarc.errors import InputError
from radarc.ir.graph import Graph, Node, Quantization, Tensor
from radarc.ops import (
    Binary,
    Concat,
    Constant,
    MaxPool,
    PRelu,
    Reshape,
    Round,
    Select,
    Transpose,
    Unary,
)
from radarc.quantize.calibrate import Ranges

MIN_SCALE = 1e-9
_DEAD_SCALE = 1e-6  # for a tensor that is always zero; a softmax could not take a finer one
_GRID = 4097


def joins(node: Node) -> bool:
    """Whether values from several places must share the output's scale."""
    op = node.op
    return (op.keeps_scale and isinstance(op, Concat | Binary)) or (
        isinstance(op, Select) and op.fill != 0
    )


def spanning(low: float, high: float, bits: int) -> Quantization:
    """Zero is always exact, because padding stands for it. TFLite's int16 is symmetric."""
    low, high = min(low, 0.0), max(high, 0.0)
    step = (high - low) / 255 if bits == 8 else max(-low, high) / 32767
    scale = float(np.float32(max(step, MIN_SCALE) if step else _DEAD_SCALE))
    return Quantization(scale, round(-low / scale) - 128 if bits == 8 else 0, bits)


class Scales:
    def __init__(
        self, graph: Graph, ranges: Ranges, fixed: Mapping[str, Quantization], bits: int
    ) -> None:
        self._graph, self._ranges, self._fixed, self.bits = graph, ranges, fixed, bits

    def choose(self, tensor: Tensor) -> Quantization:
        readers = self._graph.consumers[tensor]
        is_slope = any(isinstance(n.op, PRelu) and n.inputs[1] == tensor for n in readers)
        return self.demanded(tensor) or spanning(*self._range(tensor), 8 if is_slope else self.bits)

    def demanded(self, tensor: Tensor) -> Quantization | None:
        """What its readers would otherwise have to convert it to, with a second rounding."""
        if tensor.name in self._fixed:
            return self._fixed[tensor.name]
        readers = self._graph.consumers[tensor]
        prescribed = {n.op.quantization if isinstance(n.op, Round) else None for n in readers}
        if len(prescribed) == 1 and (found := prescribed.pop()):
            return found
        if not (reader := self._graph.sole_consumer(tensor)):
            return None
        if joins(reader):
            return self.choose(reader.output)
        passes_on = isinstance(reader.op, Reshape | Transpose | Select | MaxPool)
        return self.demanded(reader.output) if passes_on else None

    def _range(self, tensor: Tensor) -> tuple[float, float]:
        maker = self._graph.producers.get(tensor)
        if maker and isinstance(maker.op, Constant):
            return float(maker.op.values.min()), float(maker.op.values.max())
        if tensor.name not in self._ranges:
            raise InputError(
                f"The model gives no scale in {tensor.name.partition('#')[0]!r}, so it has to be "
                "calibrated. Give typical inputs with --data (a .npy or .npz file)."
            )
        low, high = self._ranges[tensor.name]
        reader = self._graph.sole_consumer(tensor)
        while reader and isinstance(reader.op, Reshape | Transpose | MaxPool | Select):
            if isinstance(reader.op, Select):
                low, high = self._ranges[reader.output.name]  # What a slice drops may saturate.
            reader = self._graph.sole_consumer(reader.output)
        if reader and isinstance(reader.op, Unary):
            return self._noticed(reader.op, low, high)
        return low, high

    def _noticed(self, op: Unary, low: float, high: float) -> tuple[float, float]:
        """Less the ends over which the function is flat, as a sigmoid is: those need no codes."""
        inputs = np.linspace(low, high, _GRID)
        outputs = op.run_float(inputs)
        if not np.isfinite(outputs).all():
            return low, high
        step = np.ptp(np.append(outputs, 0)) / 2**self.bits
        first, last = (
            int(np.argmax(np.abs(side - side[0]) > step / 4)) for side in (outputs, outputs[::-1])
        )
        if first + last >= _GRID or not first:
            return low, high
        return float(inputs[first - 1]), float(inputs[-last])
