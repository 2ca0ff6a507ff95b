"""An integer graph as steps, in the order in which its outputs need them."""

from dataclasses import replace

import numpy as np

from radarc.codegen.kernels import kernel_for
from radarc.codegen.kernels.kernel import Access, Kernel, height_of
from radarc.codegen.kernels.movement import regroup
from radarc.codegen.names import distinct_identifiers, identifier
from radarc.codegen.steps import Buffer, Port, Read, Step
from radarc.ir.graph import Array, Graph, Node, Tensor
from radarc.ops import Binary, Clip, Constant, Conv, Linear, Reshape, Select, Unary
from radarc.ops.limits import UNLIMITED, limit_codes
from radarc.ops.unary import CODES
from radarc.passes.rewriter import Rewriter
from radarc.target import Isa


def ports(graph: Graph) -> tuple[list[Port], list[Port]]:
    tensors = graph.inputs + graph.outputs
    fields = distinct_identifiers((tensor.name for tensor in tensors), "tensor")
    both = [Port(tensor, name) for tensor, name in zip(tensors, fields, strict=True)]
    return both[: len(graph.inputs)], both[len(graph.inputs) :]


def for_kernels(graph: Graph) -> Graph:
    """Spells out what the kernels do not do themselves."""
    rewriter = Rewriter(graph)
    for node in rewriter:
        op, inputs = node.op, node.inputs
        if isinstance(op, Conv) and op.weights.shape[3] == 1 < op.groups(node) < len(op.weights):
            # A depth multiplier: each channel is repeated, and the depthwise kernel takes over.
            rows, columns, channels = map(np.arange, node.input.shape[1:])
            repeated = Select((rows, columns, channels.repeat(len(op.weights) // len(channels))))
            inputs = (rewriter.add(repeated, inputs, node.input),)
        if isinstance(op, Linear | Binary) and node.output.q.bits > 8 and op.limits != UNLIMITED:
            inputs = (rewriter.add(replace(op, limits=UNLIMITED), inputs, node.output),)
            op = Clip(op.limits)
        rewriter.put(op, inputs, node.output)
    return rewriter.result()


class _Lowering:
    def __init__(self, graph: Graph, isa: Isa) -> None:
        self.graph, self.isa = graph, isa
        self.fields = {port.tensor: port.field for port in ports(graph)[0]}
        # A reshape shares its input's step until the rows matter. Inputs and constants have no
        # step: they stay where they are, and each reader loads its own rows.
        self.holders: dict[Tensor, Step | Tensor] = {tensor: tensor for tensor in graph.inputs}

    def height(self, tensor: Tensor) -> int:
        holder = self.holders[tensor]
        return holder.output.height if isinstance(holder, Step) else height_of(holder)

    def in_rows(self, tensor: Tensor, height: int) -> Step:
        holder = self.holders[tensor]
        if isinstance(holder, Step):
            if holder.output.height == height:
                return holder
            return self.step("reshape", regroup(holder.output.height, height), (tensor,), tensor)
        if holder in self.fields:
            return Step("input", Buffer(holder, height), input_field=self.fields[holder])
        values = self.graph.producers[holder].run().ravel()
        return Step("constant", Buffer(holder, height), values=values)

    def step(self, label: str, kernel: Kernel, inputs: tuple[Tensor, ...], result: Tensor) -> Step:
        reads = []
        for tensor, access in zip(inputs, kernel.accesses, strict=True):
            reads.append(Read(self.in_rows(tensor, access.height), access, kernel.height))
            _add_margins(reads[-1], access)
        spill = kernel.spill * result.q.dtype.itemsize
        return Step(label, Buffer(result, kernel.height, spill), kernel, reads)

    def add(self, node: Node) -> None:
        if isinstance(node.op, Constant):
            self.holders[node.output] = node.output
        elif isinstance(node.op, Reshape):
            self.holders[node.output] = self.holders[node.input]
        else:
            nodes = _with_followers(self.graph, node)
            last, heights = nodes[-1].output, [self.height(tensor) for tensor in node.inputs]
            kernel = kernel_for(node, self.isa, heights, height_of(last))
            step = self.step(node.op.label(node), kernel, node.inputs, last)
            step.nodes, step.table = nodes, _table(nodes, self.isa)
            self.holders.update((member.output, step) for member in nodes)


def lower(graph: Graph, isa: Isa) -> list[Step]:
    """`graph` comes from `for_kernels`."""
    lowering = _Lowering(graph, isa)
    for node in graph.nodes:
        if node.output not in lowering.holders:
            lowering.add(node)
    last = []
    for port in ports(graph)[1]:
        last.append(lowering.in_rows(port.tensor, lowering.height(port.tensor)))
        last[-1].ports.append(port)
    steps = _depth_first(last)
    for index, step in enumerate(steps):
        step.symbol = f"{identifier(step.label, 'layer')}_{index}"
    return steps


def _depth_first(last: list[Step]) -> list[Step]:
    """Each step just before the first one that needs it, and loads after computed operands."""
    ordered: dict[Step, None] = {}
    pending = last[::-1]
    while pending:
        sources = [read.source for read in pending[-1].reads if read.source not in ordered]
        if sources:
            pending.append(min(sources, key=lambda source: source.kernel is None))
        else:
            ordered[pending.pop()] = None
    return list(ordered)


def _add_margins(read: Read, access: Access) -> None:
    buffer = read.source.output
    size = buffer.tensor.q.dtype.itemsize
    buffer.slack = max(buffer.slack, access.slack * size)
    if access.span is not None:
        buffer.left = max(buffer.left, -access.span.start * size)
        buffer.right = max(buffer.right, access.span.stop * size - buffer.row_bytes)
        buffer.has_zero_row |= bool(read.spans.min() < 0 or read.spans.max() > buffer.height)


def _is_table(node: Node) -> bool:
    return isinstance(node.op, Unary) and node.input.q.bits == node.output.q.bits == 8


def _with_followers(graph: Graph, node: Node) -> tuple[Node, ...]:
    """A node, and the activations and reshapes after it that need no step of their own."""
    nodes = [node]
    while (follower := graph.sole_consumer(nodes[-1].output)) and (
        _is_table(follower) or isinstance(follower.op, Reshape)
    ):
        nodes.append(follower)
    return tuple(nodes)


def _table(nodes: tuple[Node, ...], isa: Isa) -> Array | None:
    first, q = nodes[0].op, nodes[0].output.q
    if q.bits > 8:
        return None
    flip = np.int8(-128 if isa.unsigned else 0)
    by_stored_byte = np.roll(CODES, 128) ^ flip
    limits = first.limits if isinstance(first, Linear | Binary) else UNLIMITED
    codes = np.clip(by_stored_byte, *limit_codes(limits, q))
    for node in filter(_is_table, nodes):
        codes = node.run(codes)
    return None if np.array_equal(codes, by_stored_byte) else np.asarray(codes ^ flip)
