"""An integer graph as steps that each make one tensor, a row at a time."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from radarc.codegen.names import distinct_identifiers
from radarc.codegen.pack import Packed, is_dense, pack
from radarc.ir.graph import Array, Graph, Node, Shape, Tensor
from radarc.ops import Conv, Linear, Reshape, Unary
from radarc.ops.linear import FULL_RANGE
from radarc.ops.unary import CODES
from radarc.target import Isa

_MAX_DENSE_ROWS = 64  # Each row of a dense layer's input takes a pointer on the stack.


@dataclass(eq=False)
class Buffer:
    """The C's `tensor`. Scheduling settles the ring and the margins, and planning the offsets."""

    tensor: Tensor
    height: int
    ring: int = 0
    left: int = 0
    right: int = 0
    slack: int = 0  # after the last row, where a tile reads values that it multiplies by zero
    has_zero_row: bool = False
    offset: int = 0
    trace: int = 0

    @property
    def row_bytes(self) -> int:
        return self.tensor.size // self.height

    @property
    def pitch(self) -> int:
        return self.left + self.row_bytes + self.right

    @property
    def size(self) -> int:
        return (self.ring + self.has_zero_row) * self.pitch + self.slack


@dataclass(frozen=True)
class Port:
    """An input or output of the network, and its field in the C API."""

    tensor: Tensor
    field: str


@dataclass(eq=False)
class Step:
    kind: Literal["input", "convolution", "regroup"]
    symbol: str
    description: str
    output: Buffer
    source: Step | None = None
    nodes: tuple[Node, ...] = ()
    packed: Packed | None = None
    table: Array | None = None  # indexed by the stored byte
    ports: list[Port] = field(default_factory=list)  # the outputs that this tensor is
    input_field: str = ""
    pulls: bool = False  # It has its source make rows as they are needed.

    def rows_read(self, y: int) -> range:
        assert self.source is not None
        if self.packed:
            return self.packed.rows_read(y)
        ours, theirs = self.output.row_bytes, self.source.output.row_bytes
        return range(y * ours // theirs, -(-(y + 1) * ours // theirs))

    @property
    def name(self) -> str:
        return self.nodes[0].output.name if self.nodes else self.output.tensor.name

    @property
    def shape(self) -> Shape:
        """As the layer makes it, before any flattening that follows."""
        made = self.output.tensor
        return self.nodes[0].output.shape if self.nodes and _height(made) == 1 else made.shape

    @property
    def constants(self) -> dict[str, Array]:
        found = (
            {"weights": self.packed.weights, "scales": self.packed.scales} if self.packed else {}
        )
        return found if self.table is None else {**found, "table": self.table}

    @property
    def constant_bytes(self) -> int:
        return sum(values.nbytes for values in self.constants.values())


def ports(graph: Graph) -> tuple[list[Port], list[Port]]:
    tensors = graph.inputs + graph.outputs
    fields = distinct_identifiers((tensor.name for tensor in tensors), "tensor")
    both = [Port(tensor, name) for tensor, name in zip(tensors, fields, strict=True)]
    return both[: len(graph.inputs)], both[len(graph.inputs) :]


def _height(tensor: Tensor) -> int:
    return tensor.shape[1] if len(tensor.shape) == 4 else 1


def lower(graph: Graph, isa: Isa) -> list[Step]:
    inputs, outputs = ports(graph)
    steps: list[Step] = []
    holder: dict[Tensor, Step] = {}  # A reshape shares its input's step until the rows matter.

    def add(kind: str, step: Step) -> Step:
        step.symbol = f"{kind}_{len(steps)}"
        steps.append(step)
        holder[step.output.tensor] = step
        return step

    def in_rows(tensor: Tensor, heights: range) -> Step:
        step = holder[tensor]
        if step.output.height in heights:
            return step
        buffer = Buffer(tensor, heights[0])
        return add("reshape", Step("regroup", "", f"{tensor.name}: reshape.", buffer, step))

    for port in inputs:
        if graph.consumers[port.tensor]:
            buffer = Buffer(port.tensor, _height(port.tensor))
            add("input", Step("input", "", f"{port.tensor.name}.", buffer, input_field=port.field))

    fused: set[Node] = set()
    for node in graph.nodes:
        if node in fused:
            continue
        if isinstance(node.op, Reshape):
            holder[node.output] = holder[node.input]
            continue
        nodes = _with_followers(graph, node)
        fused.update(nodes)
        last, table = nodes[-1].output, _table(nodes, isa)
        if isinstance(node.op, Linear):
            if is_dense(node):
                source = in_rows(node.input, range(1, _MAX_DENSE_ROWS + 1))
                height = _height(last)
            else:
                rows = _height(node.input)
                source, height = in_rows(node.input, range(rows, rows + 1)), _height(node.output)
            packed = pack(node, isa, source.output.height, height)
            step = Step(
                "convolution", "", _describe(nodes), Buffer(last, height), source, nodes, packed
            )
        else:
            source = holder[node.input]
            buffer = Buffer(last, source.output.height)
            step = Step("regroup", "", _describe(nodes), buffer, source, nodes)
        step.table = table
        add(layer_kind(node).replace(" ", "_"), step)

    for port in outputs:
        holder[port.tensor].ports.append(port)
    return steps


def _with_followers(graph: Graph, node: Node) -> tuple[Node, ...]:
    """A node, and the activations and reshapes after it that need no step of their own."""
    nodes = [node]
    while (follower := graph.sole_consumer(nodes[-1].output)) and isinstance(
        follower.op, Unary | Reshape
    ):
        nodes.append(follower)
    return tuple(nodes)


def _table(nodes: tuple[Node, ...], isa: Isa) -> Array | None:
    activations = [node for node in nodes if isinstance(node.op, Unary)]
    first = nodes[0].op
    clamp = first.clamp if isinstance(first, Linear) else FULL_RANGE
    if not activations and clamp == FULL_RANGE:
        return None
    flip = np.int8(-128 if isa.unsigned else 0)
    codes = np.clip(np.roll(CODES.astype(np.int8), 128) ^ flip, *clamp)
    for node in activations:
        codes = node.op.run_int8(node, codes)
    return np.asarray(codes ^ flip)


def layer_kind(node: Node) -> str:
    if not isinstance(node.op, Linear):
        return "activation"
    return "dense" if is_dense(node) else "conv" if isinstance(node.op, Conv) else "transposed conv"


def _describe(nodes: tuple[Node, ...]) -> str:
    parts = []
    for node in nodes:
        op = node.op
        if isinstance(op, Linear):
            outputs, rows, columns, inputs = op.weights.shape
            window = (
                "" if is_dense(node) else f" {rows}x{columns}, stride {op.stride[0]}x{op.stride[1]}"
            )
            parts.append(f"{layer_kind(node)}{window}, {inputs} to {outputs}")
        elif isinstance(op, Unary):
            parts.append(type(op).__name__)
    return f"{nodes[0].output.name}: {', then '.join(parts)}."
