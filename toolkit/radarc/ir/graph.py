"""Tensors, nodes and graphs: immutable, statically shaped, channels last."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import ceil, prod
from typing import Any, ClassVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from radarc.fixedpoint import round_away
from radarc.threads import side_by_side

type Array = NDArray[Any]
type Shape = tuple[int, ...]
MAX_TENSOR_SIZE = 1 << 26
_VALUES_AT_ONCE = 100_000  # in an average tensor: enough to outweigh the Python around each op


def sample_count(samples: Mapping[str, Array]) -> int:
    return len(next(iter(samples.values())))


def evenly_spaced(total: int, count: int) -> Array:
    """At most `count` indices below `total`."""
    return np.linspace(0, total - 1, min(count, total)).round().astype(int)


def spread(samples: Mapping[str, Array], count: int) -> dict[str, Array]:
    """At most `count` of them, evenly spaced."""
    chosen = evenly_spaced(sample_count(samples), count)
    return {name: values[chosen] for name, values in samples.items()}


def _pieces(samples: Mapping[str, Array], step: int) -> Iterator[dict[str, Array]]:
    for start in range(0, sample_count(samples), step):
        yield {name: values[start : start + step] for name, values in samples.items()}


@dataclass(frozen=True)
class Quantization:
    """real = scale * (code - zero_point). The scale is a float32 value, as TFLite stores it."""

    scale: float
    zero_point: int
    bits: int = 8

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(f"int{self.bits}")

    @property
    def codes(self) -> tuple[int, int]:
        """The lowest and the highest."""
        return -(1 << self.bits - 1), (1 << self.bits - 1) - 1

    @property
    def reach(self) -> int:
        """The most steps that a value can be from zero."""
        return max(abs(code - self.zero_point) for code in self.codes)

    def saturate(self, steps: Array) -> Array:
        """The codes for whole numbers of steps from zero."""
        return np.clip(steps + self.zero_point, *self.codes).astype(self.dtype)

    def encode(self, real: ArrayLike) -> Array:
        return self.saturate(round_away(np.asarray(real, np.float64) / self.scale))

    def steps(self, codes: Array) -> NDArray[np.int64]:
        return codes.astype(np.int64) - self.zero_point

    def decode(self, codes: Array) -> NDArray[np.float64]:
        return (codes.astype(np.float64) - self.zero_point) * self.scale


@dataclass(frozen=True)
class Tensor:
    """One sample's shape, with a leading 1. Arrays put a whole batch on that axis."""

    name: str
    shape: Shape
    quantization: Quantization | None = None

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.q.dtype.itemsize

    @property
    def q(self) -> Quantization:
        assert self.quantization is not None, f"{self.name} is a float tensor"
        return self.quantization


class Op(ABC):
    """An operation knows its shapes, its meaning and its cost, and no file format."""

    kind: ClassVar[str]  # what people call it
    keeps_scale: ClassVar[bool] = False  # Its inputs and its output share one quantization.

    @abstractmethod
    def output_shape(self, *shapes: Shape) -> Shape: ...

    @abstractmethod
    def run_float(self, *inputs: Array) -> Array: ...

    def run_integer(self, node: Node, *inputs: Array) -> Array:
        """Right as it is for an op that only moves values."""
        return self.run_float(*inputs)

    def fault(self, node: Node) -> str | None:
        """Why the integer arithmetic would fail on some input, if it would."""
        return None

    def label(self, node: Node) -> str:
        return self.kind

    def describe(self, node: Node) -> str:
        return self.label(node)

    def macs(self, node: Node) -> int:
        return 0


@dataclass(frozen=True, eq=False)
class Node:
    op: Op
    inputs: tuple[Tensor, ...]
    output: Tensor

    @classmethod
    def of(cls, op: Op, name: str, *inputs: Tensor) -> Node:
        return cls(op, inputs, Tensor(name, op.output_shape(*(t.shape for t in inputs))))

    @property
    def input(self) -> Tensor:
        return self.inputs[0]

    def once[T](self, derive: Callable[[Node], T]) -> T:
        """What `derive` makes of this node, such as a table, kept for the batches that follow."""
        derived = self._derived  # Two threads may each make one.
        if derive not in derived:
            derived[derive] = derive(self)
        return cast(T, derived[derive])

    @cached_property
    def _derived(self) -> dict[object, object]:
        return {}

    def run(self, *inputs: Array) -> Array:
        if self.output.quantization is None:
            with np.errstate(all="ignore"):  # Calibration names a tensor that is not finite.
                return self.op.run_float(*inputs)
        return self.op.run_integer(self, *inputs)


@dataclass(frozen=True, eq=False)
class Graph:
    inputs: tuple[Tensor, ...]
    nodes: tuple[Node, ...]  # in an order of execution
    outputs: tuple[Tensor, ...]
    channels_first: frozenset[str] = frozenset()  # ports whose last axis is the source's second

    @cached_property
    def producers(self) -> dict[Tensor, Node]:
        return {node.output: node for node in self.nodes}

    @cached_property
    def consumers(self) -> dict[Tensor, list[Node]]:
        found = defaultdict(list)
        for node in self.nodes:
            for tensor in node.inputs:
                found[tensor].append(node)
        return found

    def sole_consumer(self, tensor: Tensor) -> Node | None:
        """The node that reads `tensor`, if nothing else needs it."""
        readers = self.consumers[tensor]
        return readers[0] if len(set(readers)) == 1 and tensor not in self.outputs else None

    def with_nodes(self, nodes: Iterable[Node]) -> Graph:
        """This graph with other nodes, less those that no output depends on."""
        needed, kept = set(self.outputs), []
        for node in reversed(list(nodes)):
            if node.output in needed:
                needed.update(node.inputs)
                kept.append(node)
        return replace(self, nodes=tuple(reversed(kept)))

    @property
    def macs(self) -> int:
        return sum(node.op.macs(node) for node in self.nodes)

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """Every tensor's values for a batch, by name. This is the definition of a network.

        A tensor that is given among the inputs is taken as it is.
        """
        return self._run(inputs, {})

    def _run(self, inputs: Mapping[str, Array], drop: Mapping[Node, list[str]]) -> dict[str, Array]:
        values, count = dict(inputs), sample_count(inputs)
        for node in self.nodes:
            if node.output.name not in values:
                result = node.run(*(values[tensor.name] for tensor in node.inputs))
                values[node.output.name] = result if node.inputs else result.repeat(count, 0)
            for name in drop.get(node, ()):
                del values[name]
        return values

    def encode(self, samples: Mapping[str, Array]) -> dict[str, Array]:
        """An integer graph's inputs, from real values."""
        return {tensor.name: tensor.q.encode(samples[tensor.name]) for tensor in self.inputs}

    def decode(self, codes: Mapping[str, Array]) -> dict[str, Array]:
        """Its outputs as real values."""
        return {tensor.name: tensor.q.decode(codes[tensor.name]) for tensor in self.outputs}

    def dependents(self, name: str) -> set[str]:
        """The tensors that change with this one, itself among them."""
        found = {name}
        for node in self.nodes:
            if any(tensor.name in found for tensor in node.inputs):
                found.add(node.output.name)
        return found

    def batches(self, inputs: Mapping[str, Array], least: int = 1) -> Iterable[dict[str, Array]]:
        """`inputs` in pieces whose activations stay within the cache."""
        step = max(least, 1_000_000 // sum(node.output.size for node in self.nodes))
        return _pieces(inputs, step)

    def predict(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """The outputs alone, for any number of samples."""
        # Tensors are dropped as they die, so batches can be larger than those that keep them all.
        drop = defaultdict(list)
        for tensor, readers in list(self.consumers.items()):
            if readers and tensor not in self.outputs:
                drop[readers[-1]].append(tensor.name)
        count, sizes = sample_count(inputs), [n.output.size for n in self.nodes]
        pieces = ceil(count * sum(sizes) / len(sizes) / _VALUES_AT_ONCE)
        if pieces > 1:
            pieces += pieces % 2  # so that two threads end together
        batches = _pieces(inputs, ceil(count / pieces))
        parts = list(side_by_side(partial(self._run, drop=drop), batches))
        return {t.name: np.concatenate([part[t.name] for part in parts]) for t in self.outputs}
