"""Row streaming, and one static plan of the scratch.

A chain is a run of steps in which each tensor has one reader that needs only a few rows at a
time. Those tensors become rings. Chains run one after another, so only the tensors that end a
chain outlive it, and everything else shares memory.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from radarc.codegen.lower import Buffer, Port, Step, lower, ports
from radarc.ir.graph import Graph
from radarc.target import Isa

_ALIGNMENT = 16


@dataclass(frozen=True)
class Chain:
    steps: tuple[Step, ...]

    @property
    def ports(self) -> list[Port]:
        return self.steps[-1].ports


@dataclass(frozen=True)
class Plan:
    inputs: list[Port]
    outputs: list[Port]
    steps: list[Step]
    chains: list[Chain]
    arena_bytes: int
    traced_bytes: int  # the scratch of a build that also keeps every tensor whole

    @property
    def max_kernel_rows(self) -> int:
        return max((p.rows for s in self.steps if s.packed for p in s.packed.products), default=1)


def plan_network(graph: Graph, isa: Isa) -> Plan:
    steps = lower(graph, isa)
    inputs, outputs = ports(graph)
    readers: dict[Step, list[Step]] = defaultdict(list)
    for step in steps:
        if step.source:
            readers[step.source].append(step)
            _add_margins(step, step.source.output)
    for step in steps:
        buffer = step.output
        if not readers[step]:
            buffer.ring = 1
        elif len(readers[step]) == 1 and not step.ports:
            buffer.ring = _ring_rows(readers[step][0], buffer.height)
            readers[step][0].pulls = buffer.ring < buffer.height
        else:
            buffer.ring = buffer.height

    chains = _chains(steps, outputs)
    arena = end = _place(chains)
    for step in steps:
        step.output.trace, end = end, end + step.output.tensor.size
    return Plan(inputs, outputs, steps, chains, arena, end)


def _add_margins(reader: Step, buffer: Buffer) -> None:
    if not reader.packed:
        return
    span = reader.packed.bytes_read
    buffer.left = max(buffer.left, -span.start)
    buffer.right = max(buffer.right, span.stop - buffer.row_bytes)
    buffer.slack = max(buffer.slack, *(p.depth - p.taps for p in reader.packed.products))
    reads = map(reader.rows_read, range(reader.output.height))
    buffer.has_zero_row |= any(rows.start < 0 or rows.stop > buffer.height for rows in reads)


def _ring_rows(reader: Step, height: int) -> int:
    """The greatest distance from the newest row made to the oldest still read."""
    made = ring = 1
    for y in range(reader.output.height):
        rows = reader.rows_read(y)
        made = max(made, min(rows.stop, height))
        ring = max(ring, made - max(rows.start, 0))
    return ring


def _chains(steps: list[Step], outputs: list[Port]) -> list[Chain]:
    """Depth first from each output in turn, so that a tensor is made just before it is read."""
    ends: dict[Step, Chain] = {}
    for port in outputs:
        pending = []
        step: Step | None = next(s for s in steps if port in s.ports)
        while step and step not in ends:
            members = [step]
            while members[0].pulls and members[0].source:
                members.insert(0, members[0].source)
            pending.append(Chain(tuple(members)))
            step = members[0].source
        ends.update((chain.steps[-1], chain) for chain in reversed(pending))
    return list(ends.values())


def _place(chains: list[Chain]) -> int:
    """Largest first, each at the lowest offset that is free for its whole life."""
    lives: dict[Buffer, range] = {}
    for index, chain in enumerate(chains):
        lives.update((step.output, range(index, index + 1)) for step in chain.steps)
        if source := chain.steps[0].source:
            lives[source.output] = range(lives[source.output].start, index + 1)
    placed: list[Buffer] = []
    for buffer in sorted(lives, key=lambda b: -b.size):
        life = lives[buffer]
        for other in sorted(placed, key=lambda b: b.offset):
            meets = life.start < lives[other].stop and lives[other].start < life.stop
            if meets and other.offset < buffer.offset + buffer.size:
                past = -(-(other.offset + other.size) // _ALIGNMENT) * _ALIGNMENT
                buffer.offset = max(buffer.offset, past)
        placed.append(buffer)
    return max(buffer.offset + buffer.size for buffer in placed)
