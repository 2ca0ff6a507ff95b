"""Element-wise functions. On int8 each one is a table of 256 entries."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from radarc.fixedpoint import rescale, rescale_overflows
from radarc.ir.graph import Array, Graph, Node, Op, Quantization, Shape
from radarc.ops.layout import Reshape
from radarc.ops.limits import UNLIMITED, Limits, clipped, describe_limits, limited

CODES = np.arange(-128, 128).astype(np.int8)


class Unary(Op):
    def output_shape(self, *shapes: Shape) -> Shape:
        return shapes[0]

    def fixed_output(self, bits: int) -> Quantization | None:
        """Where the output's quantization is prescribed."""
        return None

    def rounded(self, node: Node, codes: Array) -> Array:
        """The real function, rounded once."""
        return node.output.q.encode(self.run_float(node.input.q.decode(codes)))

    def on_codes(self, node: Node, codes: Array) -> Array:
        """What TFLite Micro gives."""
        return self.rounded(node, codes)

    def run_integer(self, node: Node, *inputs: Array) -> Array:
        if node.input.q.bits > 8:
            return self.on_codes(node, inputs[0])
        return node.once(self._by_byte).take(inputs[0].view(np.uint8))

    def _by_byte(self, node: Node) -> Array:
        return np.roll(self.on_codes(node, CODES), 128)


class Rescaling(Unary):
    """One straight line below zero and one above, between limits."""

    alpha: float
    limits: Limits

    def factors(self, node: Node) -> tuple[float, float]:
        """Below zero, and above."""
        source, result = node.input.q.scale, node.output.q.scale
        return source * self.alpha / result, source / result

    def on_codes(self, node: Node, codes: Array) -> Array:
        steps = node.input.q.steps(codes)
        scaled = rescale(steps, np.where(steps < 0, *self.factors(node)))
        return limited(scaled, self.limits, node.output.q)

    def fault(self, node: Node) -> str | None:
        if self.alpha < 0:
            return "its slope is negative"
        overflows = rescale_overflows(node.input.q.reach, self.factors(node))
        return "its rescaling overflows" if overflows else None


@dataclass(frozen=True)
class Clip(Rescaling):
    """Without limits it only changes the quantization."""

    kind, alpha = "clip", 1.0
    limits: Limits = UNLIMITED

    def run_float(self, *inputs: Array) -> Array:
        return clipped(inputs[0], self.limits)

    def describe(self, node: Node) -> str:
        return describe_limits(self.limits)


@dataclass(frozen=True)
class LeakyRelu(Rescaling):
    kind, limits = "LeakyReLU", UNLIMITED
    alpha: float = 0.01

    def run_float(self, *inputs: Array) -> Array:
        if 0 < self.alpha <= 1:  # The same values, in half the passes.
            return np.maximum(inputs[0], self.alpha * inputs[0])
        return np.maximum(inputs[0], 0) + self.alpha * np.minimum(inputs[0], 0)


@dataclass(frozen=True)
class Round(Unary):
    """In a float graph: a quantization that the source prescribes. There it only saturates."""

    kind = "quantize"
    quantization: Quantization

    def fixed_output(self, bits: int) -> Quantization:
        return self.quantization

    def run_float(self, *inputs: Array) -> Array:
        low, high = self.quantization.decode(np.array(self.quantization.codes)).tolist()
        return np.clip(inputs[0], low, high)


@dataclass(frozen=True)
class Function(Unary):
    """In a float graph: any other function. Quantizing makes it a table."""

    kind = "function"
    name: str
    function: Callable[[Array], Array]

    def run_float(self, *inputs: Array) -> Array:
        with np.errstate(all="ignore"):
            return self.function(inputs[0]).astype(inputs[0].dtype, copy=False)

    def describe(self, node: Node) -> str:
        return self.name


@dataclass(frozen=True, eq=False)
class Table(Unary):
    """In an integer graph: the output for each of `CODES`."""

    kind = "table"
    values: Array

    def run_float(self, *inputs: Array) -> Array:
        raise TypeError("A table has no float meaning.")

    def on_codes(self, node: Node, codes: Array) -> Array:
        return self.values[codes.astype(int) + 128]


@dataclass(frozen=True, eq=False)
class Fused(Unary):
    """Several element-wise nodes that depend on one tensor alone, such as x * sigmoid(x)."""

    kind = "activation"
    graph: Graph

    def run_float(self, *inputs: Array) -> Array:
        """Shapes mean nothing inside, so this takes any."""
        values = {self.graph.inputs[0]: inputs[0].ravel()}
        for node in self.graph.nodes:
            operands = [values[tensor] for tensor in node.inputs]
            result = operands[0] if isinstance(node.op, Reshape) else node.run(*operands)
            values[node.output] = result.ravel()
        return values[self.graph.outputs[0]].reshape(inputs[0].shape)

    def on_codes(self, node: Node, codes: Array) -> Array:
        return self.run_float(codes)

    def describe(self, node: Node) -> str:
        work = (n for n in self.graph.nodes if n.inputs and not isinstance(n.op, Reshape))
        return " and ".join(inner.op.describe(inner) for inner in work)
