"""Tensors, nodes and graphs: immutable, statically shaped, channels last."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]


@dataclass(frozen=True)
class Quantization:
    """real = scale * (code - zero_point). The scale is a float32 value, as TFLite stores it."""

    scale: float
    zero_point: int

    def encode(self, real: Array) -> NDArray[np.int8]:
        steps = np.asarray(real, np.float64) / self.scale
        rounded = np.copysign(np.floor(np.abs(steps) + 0.5), steps)
        return np.clip(rounded + self.zero_point, -128, 127).astype(np.int8)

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
    def q(self) -> Quantization:
        assert self.quantization is not None, f"{self.name} is a float tensor"
        return self.quantization


class Op(ABC):
    """An operation knows its shapes, its meaning and its cost, and no file format."""

    @abstractmethod
    def output_shape(self, *shapes: Shape) -> Shape: ...

    @abstractmethod
    def run_float(self, *inputs: Array) -> Array: ...

    def run_int8(self, node: Node, *inputs: Array) -> Array:
        """Right as it is for an op that only moves values."""
        return self.run_float(*inputs)

    def macs(self, node: Node) -> int:
        return 0

    @property
    def parameter_bytes(self) -> int:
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


@dataclass(frozen=True, eq=False)
class Graph:
    inputs: tuple[Tensor, ...]
    nodes: tuple[Node, ...]  # in an order of execution
    outputs: tuple[Tensor, ...]
    channels_first: frozenset[str] = frozenset()  # inputs and outputs that the source has as NCHW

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
        return readers[0] if len(readers) == 1 and tensor not in self.outputs else None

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
        """Every tensor's values for a batch, by name. This is the definition of a network."""
        values = dict(inputs)
        for node in self.nodes:
            operands = [values[tensor.name] for tensor in node.inputs]
            if node.output.quantization is None:
                values[node.output.name] = node.op.run_float(*operands)
            else:
                values[node.output.name] = node.op.run_int8(node, *operands)
        return values

    def batches(self, inputs: Mapping[str, Array]) -> Iterable[dict[str, Array]]:
        """`inputs` in pieces whose activations stay within the cache."""
        step = max(1, 1_000_000 // sum(node.output.size for node in self.nodes))
        for start in range(0, len(next(iter(inputs.values()))), step):
            yield {name: values[start : start + step] for name, values in inputs.items()}

    def predict(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """The outputs alone, for any number of samples."""
        parts: dict[str, list[Array]] = {tensor.name: [] for tensor in self.outputs}
        for values in map(self.run, self.batches(inputs)):
            for name, part in parts.items():
                part.append(values[name])
        return {name: np.concatenate(part) for name, part in parts.items()}
