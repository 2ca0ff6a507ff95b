"""For each operation, the C kernel that computes it and what that kernel is told."""

from collections.abc import Sequence

from radarc import ops
from radarc.codegen.kernels import convolution, depthwise, elementwise, movement, pooling
from radarc.codegen.kernels.kernel import Kernel
from radarc.ir.graph import Node
from radarc.target import Isa


def kernel_for(node: Node, isa: Isa, heights: Sequence[int], wanted_height: int) -> Kernel:
    """`heights` are the rows that the inputs come in; `wanted_height` suits the result's reader."""
    match node.op:
        case ops.Conv() if depthwise.suits(node):
            return depthwise.kernel(node, isa)
        case ops.Linear():
            return convolution.kernel(node, isa, heights[0], wanted_height)
        case ops.Pool() | ops.Reduce():
            return pooling.pool(node, isa)
        case ops.Bilinear():
            return pooling.bilinear(node, isa)
        case ops.Binary():
            return elementwise.binary(node, isa)
        case ops.Unary():
            return elementwise.unary(node, isa, heights[0])
        case ops.Softmax():
            return elementwise.softmax(node)
        case ops.Select():
            return movement.select(node, isa)
        case ops.Concat():
            return movement.concat(node)
        case ops.Transpose():
            return movement.transpose(node)
    raise TypeError(f"{node.op.kind} has no kernel")
