"""The quantization of each activation."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from radarc.errors import InputError
from radarc.ir.graph import Graph, Node, Quantization, Tensor
from radarc.ops import (
    Binary,
    Clip,
    Concat,
    Constant,
    MaxPool,
    PRelu,
    Reshape,
    Round,
    Select,
    Squash,
    Transpose,
    Unary,
)
from radarc.quantize.calibrate import Spreads
from radarc.quantize.recipe import RangeMethod

MIN_SCALE = 1e-9
_DEAD_SCALE = 1e-6  # for a tensor that is always zero; a softmax could not take a finer one
_GRID = 4097
# A tensor this small shows too few values to tell its tails, and each of them carries much.
_FEW, _HEADROOM = 256, 1.4
_WIDE_HEADROOM = 2  # int16 has a bit to spare for values beyond the samples'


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


@dataclass(frozen=True)
class Scales:
    graph: Graph
    spreads: Spreads
    fixed: Mapping[str, Quantization]
    wide: Collection[str] = ()
    method: RangeMethod = "min-max"

    def bits(self, tensor: Tensor) -> int:
        readers = self.graph.consumers[tensor]
        is_slope = any(isinstance(n.op, PRelu) and n.inputs[1] == tensor for n in readers)
        return 16 if tensor.name in self.wide and not is_slope else 8

    def choose(self, tensor: Tensor) -> Quantization:
        if demanded := self.demanded(tensor):
            return demanded
        if (bits := self.bits(tensor)) == 8:
            return self._of_squash(tensor) or spanning(*self._range(tensor, self.method), bits)
        low, high = self._range(tensor, "min-max")
        return spanning(_WIDE_HEADROOM * low, _WIDE_HEADROOM * high, bits)

    def _of_squash(self, tensor: Tensor) -> Quantization | None:
        """A sigmoid or a tanh that was computed in int16 ends with the same codes as in int8."""
        maker = self.graph.producers.get(tensor)
        while maker and (maker.op == Clip() or isinstance(maker.op, Reshape | Transpose)):
            maker = self.graph.producers.get(maker.input)
        is_wide = maker and maker.output.name in self.wide
        return maker.op.int8_output if maker and is_wide and isinstance(maker.op, Squash) else None

    def demanded(self, tensor: Tensor) -> Quantization | None:
        """What its readers would otherwise have to convert it to, with a second rounding."""
        if tensor.name in self.fixed:
            return self.fixed[tensor.name]
        readers = self.graph.consumers[tensor]
        prescribed = {n.op.quantization if isinstance(n.op, Round) else None for n in readers}
        if len(prescribed) == 1 and (found := prescribed.pop()):
            return found
        if not (reader := self.graph.sole_consumer(tensor)):
            return None
        if joins(reader):
            return self.choose(reader.output)
        passes_on = isinstance(reader.op, Reshape | Transpose | Select | MaxPool)
        return self.demanded(reader.output) if passes_on else None

    def _range(self, tensor: Tensor, method: RangeMethod) -> tuple[float, float]:
        maker = self.graph.producers.get(tensor)
        if maker and isinstance(maker.op, Constant):
            return float(maker.op.values.min()), float(maker.op.values.max())
        if tensor.name not in self.spreads:
            raise InputError(
                f"The model gives no scale in {tensor.name.partition('#')[0]!r}, so it has to be "
                "calibrated. Give typical inputs with --data (a .npy or .npz file)."
            )
        spread, last = self.spreads[tensor.name], tensor
        while (reader := self.graph.sole_consumer(last)) and isinstance(
            reader.op, Reshape | Transpose | MaxPool | Select
        ):
            last = reader.output
            if isinstance(reader.op, Select | MaxPool):
                spread = self.spreads[last.name]  # What they drop may saturate.
        op = reader.op if reader and isinstance(reader.op, Unary) else Clip()
        # The user sees a port's values, and a rare one may be what they look for.
        if method == "min-max" or not maker or last in self.graph.outputs:
            low, high = spread.low, spread.high
        elif tensor.size <= _FEW:
            low, high = _HEADROOM * spread.low, _HEADROOM * spread.high
        elif method == "percentile":
            low, high = spread.percentiles()
        else:
            low, high = spread.least_error(op.run_float)
        return self._noticed(op, low, high, self.bits(tensor))

    @staticmethod
    def _noticed(op: Unary, low: float, high: float, bits: int) -> tuple[float, float]:
        """Less the ends over which the function is flat, as a sigmoid is: those need no codes."""
        inputs = np.linspace(low, high, _GRID)
        outputs = op.run_float(inputs)
        if not np.isfinite(outputs).all():
            return low, high
        step = np.ptp(np.append(outputs, 0)) / 2**bits
        first, last = (
            int(np.argmax(np.abs(side - side[0]) > step / 4)) for side in (outputs, outputs[::-1])
        )
        if first + last >= _GRID or not first or op == Clip():
            return low, high
        return float(inputs[first - 1]), float(inputs[-last])
