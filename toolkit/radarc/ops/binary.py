"""Element-wise operations on two tensors. An axis of length 1 is repeated."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from radarc.fixedpoint import rescale, rescale_overflows
from radarc.ir.graph import Array, Node, Op, Shape
from radarc.ops.limits import OVERFLOWS, UNLIMITED, Limits, clipped, limited, with_limits


@dataclass(frozen=True)
class Binary(Op):
    function: ClassVar[np.ufunc]
    limits: Limits = UNLIMITED

    def output_shape(self, *shapes: Shape) -> Shape:
        return np.broadcast_shapes(*shapes)

    def run_float(self, *inputs: Array) -> Array:
        return clipped(self.function(*inputs), self.limits)

    def run_integer(self, node: Node, *inputs: Array) -> Array:
        first, second = (t.q.steps(codes) for t, codes in zip(node.inputs, inputs, strict=True))
        return limited(self.combine(node, first, second), self.limits, node.output.q)

    def factors(self, node: Node) -> tuple[float, ...]:
        """The real multipliers of its integer form."""
        return ()

    def describe(self, node: Node) -> str:
        return with_limits(self.kind, self.limits)

    def combine(self, node: Node, first: Array, second: Array) -> Array:
        """From each operand's steps to the result's."""
        return self.function(first, second)


class Add(Binary):
    """Both operands go to a common fine scale first."""

    kind = "add"
    function: ClassVar[np.ufunc] = np.add

    @staticmethod
    def headroom(node: Node) -> int:
        return 20 if node.output.q.bits == 8 else 15

    def factors(self, node: Node) -> tuple[float, ...]:
        """For the first operand, the second, and the result."""
        first, second = (tensor.q.scale for tensor in node.inputs)
        common = 2 * max(first, second)
        return (
            first / common,
            second / common,
            common / (2 ** self.headroom(node) * node.output.q.scale),
        )

    def fault(self, node: Node) -> str | None:
        return "its output's scale is too fine" if self.factors(node)[2] >= 1 - 2**-31 else None

    def combine(self, node: Node, first: Array, second: Array) -> Array:
        (left, right, result), shift = self.factors(node), self.headroom(node)
        total = self.function(rescale(first << shift, left), rescale(second << shift, right))
        return rescale(total, result)


class Subtract(Add):
    kind, function = "subtract", np.subtract


class Multiply(Binary):
    kind, function = "multiply", np.multiply

    def factors(self, node: Node) -> tuple[float, ...]:
        first, second = node.inputs
        return (first.q.scale * second.q.scale / node.output.q.scale,)

    def fault(self, node: Node) -> str | None:
        first, second = node.inputs
        overflows = rescale_overflows(first.q.reach * second.q.reach, self.factors(node)[0])
        return OVERFLOWS if overflows else None

    def combine(self, node: Node, first: Array, second: Array) -> Array:
        return rescale(first * second, self.factors(node)[0])


class PRelu(Multiply):
    """The second operand is the slope below zero."""

    kind = "PReLU"

    def run_float(self, *inputs: Array) -> Array:
        return np.maximum(inputs[0], 0) + inputs[1] * np.minimum(inputs[0], 0)

    def factors(self, node: Node) -> tuple[float, ...]:
        """Below zero, and above."""
        return (*super().factors(node), node.input.q.scale / node.output.q.scale)

    def fault(self, node: Node) -> str | None:
        overflows = rescale_overflows(node.input.q.reach, self.factors(node)[1])
        return OVERFLOWS if overflows else super().fault(node)

    def combine(self, node: Node, first: Array, second: Array) -> Array:
        below = super().combine(node, np.minimum(first, 0), second)
        return below + rescale(np.maximum(first, 0), self.factors(node)[1])


class Maximum(Binary):
    kind, function, keeps_scale = "maximum", np.maximum, True


class Minimum(Binary):
    kind, function, keeps_scale = "minimum", np.minimum, True
