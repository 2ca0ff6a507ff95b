"""Operations that only move values."""

from dataclasses import dataclass

import numpy as np

from radarc.ir.graph import Array, Node, Op, Shape

FILL = -1  # the index that stands for padding


@dataclass(frozen=True, eq=False)
class Constant(Op):
    kind = "constant"
    values: Array

    def output_shape(self, *shapes: Shape) -> Shape:
        return self.values.shape

    def run_float(self, *inputs: Array) -> Array:
        return self.values


@dataclass(frozen=True)
class Reshape(Op):
    kind, keeps_scale = "reshape", True
    shape: Shape

    def output_shape(self, *shapes: Shape) -> Shape:
        return self.shape

    def run_float(self, *inputs: Array) -> Array:
        return inputs[0].reshape(-1, *self.shape[1:])


@dataclass(frozen=True)
class Transpose(Op):
    """Of two to four axes, after the batch's."""

    kind, keeps_scale = "transpose", True
    axes: tuple[int, ...]

    def output_shape(self, *shapes: Shape) -> Shape:
        return tuple(shapes[0][axis] for axis in self.axes)

    def run_float(self, *inputs: Array) -> Array:
        return inputs[0].transpose(self.axes)


@dataclass(frozen=True)
class Concat(Op):
    kind, keeps_scale = "concatenate", True
    axis: int

    def output_shape(self, *shapes: Shape) -> Shape:
        length = sum(shape[self.axis] for shape in shapes)
        return (*shapes[0][: self.axis], length, *shapes[0][self.axis + 1 :])

    def run_float(self, *inputs: Array) -> Array:
        return np.concatenate(inputs, self.axis)


@dataclass(frozen=True, eq=False)
class Select(Op):
    """Picks rows, columns and channels: a slice, a pad, a gather or a nearest resize."""

    kind, keeps_scale = "gather", True
    indices: tuple[Array, ...]  # FILL occurs only at the ends
    fill: float = 0

    @property
    def margins(self) -> list[tuple[int, int]]:
        """How much padding each axis has, before and after."""
        return [(int(np.argmax(i != FILL)), int(np.argmax(i[::-1] != FILL))) for i in self.indices]

    @property
    def taken(self) -> list[Array]:
        """The indices without the padding."""
        return [index[index != FILL] for index in self.indices]

    def only_pads(self, shape: Shape) -> bool:
        return all(map(np.array_equal, self.taken, map(np.arange, shape[1:]), strict=True))

    def output_shape(self, *shapes: Shape) -> Shape:
        return (1, *map(len, self.indices))

    def run_float(self, *inputs: Array) -> Array:
        return self._select(inputs[0], self.fill)

    def run_integer(self, node: Node, *inputs: Array) -> Array:
        return self._select(inputs[0], node.output.q.encode(self.fill))

    def label(self, node: Node) -> str:
        if self.only_pads(node.input.shape):
            return "pad"
        steps = np.concatenate([np.diff(index) for index in self.taken])
        return "slice" if np.all(steps > 0) else "resize" if np.all(steps >= 0) else self.kind

    def _select(self, values: Array, fill: Array | float) -> Array:
        for axis, index in enumerate(self.taken, 1):
            values = values.take(index, axis)
        return np.pad(values, [(0, 0), *self.margins], constant_values=fill)
