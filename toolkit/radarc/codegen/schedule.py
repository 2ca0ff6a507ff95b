"""Row streaming, and one static plan of the scratch.

The steps are cut into stages, which run one after another. Within a stage each step asks its
sources for rows as it needs them, so their tensors are rings of a few rows. Only what a later stage
reads is kept whole. The cuts go where they leave the least memory in use at once.
"""

from collections import defaultdict
from dataclasses import dataclass
from itertools import accumulate, count, pairwise
from typing import ClassVar

from radarc.codegen.kernels.depthwise import MAX_PACKED_TAPS
from radarc.codegen.lower import for_kernels, lower, ports
from radarc.codegen.steps import Port, Step
from radarc.ir.graph import Graph
from radarc.target import Isa

_ALIGNMENT = 16
_MAX_STAGE = 24  # steps; they call one another, so this bounds the stack


@dataclass(frozen=True)
class Plan:
    graph: Graph
    inputs: list[Port]
    outputs: list[Port]
    steps: list[Step]
    driven: list[Step]  # what the network's function itself runs to the end, in this order
    arena_bytes: int
    workspace: int  # where in the arena a kernel may keep what it needs for one row
    traced_bytes: int  # the scratch of a build that also keeps every tensor whole

    max_packed_taps: ClassVar[int] = MAX_PACKED_TAPS

    @property
    def max_pointers(self) -> int:
        return max((step.kernel.pointers for step in self.steps if step.kernel), default=1)

    @property
    def parts(self) -> list[list[Step]]:
        """The driven steps, in groups that share no tensor."""
        groups: dict[Step, set[Step]] = {}
        for step in self.steps:
            joined = {step}.union(*(groups[read.source] for read in step.reads))
            groups.update(dict.fromkeys(joined, joined))
        distinct = dict.fromkeys(frozenset(groups[step]) for step in self.driven)
        return [[step for step in self.driven if step in group] for group in distinct]

    @property
    def has_int4(self) -> bool:
        return any(step.kernel.fields.get("packed") for step in self.steps if step.kernel)

    @property
    def headers(self) -> list[str]:
        return sorted({"rows", *(f"op_{step.kernel.name}" for step in self.steps if step.kernel)})


class _Rehearsal:
    """Runs the C's control flow, to learn how many rows each tensor keeps and for how long."""

    def __init__(self, steps: list[Step], cuts: list[int]) -> None:
        stage = {step: start for start, end in pairwise(cuts) for step in steps[start:end]}
        reads = [(step, read) for step in steps for read in step.reads]
        kept = {read.source for step, read in reads if stage[read.source] != stage[step]}
        self.driven = [step for step in steps if step.ports or step in kept]
        self.pulling = {
            read for _, read in reads if read.source not in kept and not read.source.ports
        }
        self.rings = dict.fromkeys(steps, 1)
        self.born: dict[Step, int] = {}
        self.last_used: dict[Step, int] = {}
        self._made = dict.fromkeys(steps, 0)
        self._spans = {read: read.spans.tolist() for _, read in reads}
        self._clock = count()
        for step in self.driven:
            self._make(step, step.output.height)

    def _make(self, step: Step, end: int) -> None:
        for y in range(self._made[step], min(end, step.output.height)):
            for read in step.reads:
                if read in self.pulling:
                    a, b, c = read.needs
                    self._make(read.source, (a * y + b) // c)
            now = self.last_used[step] = next(self._clock)
            self.born.setdefault(step, now)
            for read in step.reads:
                source, (first, stop) = read.source, self._spans[read][y]
                self.last_used[source] = now
                if stop > 0 and first < source.output.height:
                    self.rings[source] = max(self.rings[source], self._made[source] - max(first, 0))
            self._made[step] = y + 1


def plan_network(graph: Graph, isa: Isa) -> Plan:
    graph = for_kernels(graph)
    steps = lower(graph, isa)
    rehearsal = _Rehearsal(steps, _cuts(steps))
    for step in steps:
        step.output.ring = rehearsal.rings[step]
        step.output.life = rehearsal.born[step], rehearsal.last_used[step]
        for read in step.reads:
            read.pulls = read in rehearsal.pulling
    tensors = _place(steps, rehearsal)
    needed = max((step.kernel.workspace for step in steps if step.kernel), default=0)
    arena = end = _aligned(tensors) + needed if needed else tensors
    for step in steps:
        step.output.trace = _aligned(end)
        end = step.output.trace + step.output.tensor.nbytes
    return Plan(graph, *ports(graph), steps, rehearsal.driven, arena, arena - needed, end)


def _aligned(offset: int) -> int:
    return -(-offset // _ALIGNMENT) * _ALIGNMENT


def _required_cuts(steps: list[Step], readers: dict[Step, list[int]]) -> set[int]:
    """After an output, and after what several outputs share: a head may stop one of them early."""
    serves: dict[Step, frozenset[Port]] = {}
    for step in reversed(steps):
        serves[step] = frozenset(step.ports).union(*(serves[steps[i]] for i in readers[step]))
    return {0} | {
        index
        for index, step in enumerate(steps, 1)
        if step.ports or any(serves[steps[i]] != serves[step] for i in readers[step])
    }


def _cuts(steps: list[Step]) -> list[int]:
    """Those with the lowest peak. Then the most, because short stages keep weights in the cache."""
    readers: dict[Step, list[int]] = defaultdict(list)
    for index, step in enumerate(steps):
        for read in step.reads:
            readers[read.source].append(index)
    required = _required_cuts(steps, readers)
    # Every tensor is well inside a stage in one of these two.
    trials = [
        _Rehearsal(steps, sorted(required.union(range(start, len(steps), _MAX_STAGE))))
        for start in (0, _MAX_STAGE // 2)
    ]
    ring = [s.output.size_for(min(trial.rings[s] for trial in trials)) for s in steps]
    whole = [s.output.size_for(s.output.height if readers[s] else 1) for s in steps]
    last_read = [max(readers[step], default=index) for index, step in enumerate(steps)]
    changes = [0] * (len(steps) + 1)
    for index, last in enumerate(last_read):
        changes[index + 1] += whole[index]
        changes[last + 1] -= whole[index]
    carried = list(accumulate(changes))  # from earlier stages into one that starts here

    def peak(start: int, end: int) -> int:
        kept = {i for i in range(start, end) if last_read[i] >= end or steps[i].ports}
        # Finishing one kept tensor before the next makes all the rows of what they share.
        kept |= {i for i in range(start, end) if len(kept) > 1 and len(readers[steps[i]]) > 1}
        return carried[start] + sum(whole[i] if i in kept else ring[i] for i in range(start, end))

    options: list[dict[int, int]] = [{}]
    lowest = [0]
    for end in range(1, len(steps) + 1):
        earliest = max(end - _MAX_STAGE, *(cut for cut in required if cut < end))
        options.append({start: peak(start, end) for start in range(earliest, end)})
        lowest.append(min(max(lowest[start], own) for start, own in options[end].items()))
    cuts = [len(steps)]
    while cuts[-1]:
        fitting = options[cuts[-1]].items()
        cuts.append(max(s for s, own in fitting if max(lowest[s], own) <= lowest[-1]))
    return cuts[::-1]


def _place(steps: list[Step], rehearsal: _Rehearsal) -> int:
    """Largest first, each at the lowest offset that is free for its whole life."""
    born, last_used = rehearsal.born, rehearsal.last_used
    placed: list[Step] = []
    for step in sorted(steps, key=lambda step: -step.output.size):
        buffer = step.output
        meeting = (o for o in placed if born[step] <= last_used[o] and born[o] <= last_used[step])
        for other in sorted((o.output for o in meeting), key=lambda other: other.offset):
            if other.offset < buffer.offset + buffer.size:
                buffer.offset = max(buffer.offset, _aligned(other.offset + other.size))
        placed.append(step)
    return max(step.output.offset + step.output.size for step in steps)
