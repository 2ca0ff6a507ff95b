"""Builds a channels-last graph from a model whose tensors have any rank and layout.

A model's tensor is a view of a graph's tensor. Transposing a view moves nothing, and most ops work
in whatever order the values already have, so values move only where an op needs another order.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import prod

import numpy as np

from radarc.formats.limits import Demands
from radarc.formats.refusal import require
from radarc.ir.graph import MAX_TENSOR_SIZE, Array, Graph, Node, Op, Quantization, Shape, Tensor
from radarc.ops import Binary, Clip, Concat, Constant, Reduce, Reshape, Select, Transpose
from radarc.ops.layout import FILL

type Axes = tuple[int, ...]
type Frame = list[list[int]]  # the axes that make up the height, the width and the channels
_MAX_TRANSPOSED, _MAX_RANK = 4, 32


@dataclass(frozen=True)
class View:
    """`tensor` holds the values of `shape`, with its axes in `order`."""

    tensor: Tensor
    shape: Shape
    order: Axes

    @property
    def rank(self) -> int:
        return len(self.shape)

    def has_order(self, order: Iterable[int]) -> bool:
        return _long(self.order, self.shape) == _long(order, self.shape)

    def axis(self, axis: int) -> int:
        require(-self.rank <= axis < self.rank, f"it has no axis {axis}")
        return int(axis) % self.rank


def channels_last(rank: int) -> Axes:
    return (0, *range(2, rank), 1)


def _long(order: Iterable[int], shape: Shape) -> list[int]:
    """Axes of length 1 have no say in the order of values."""
    return [axis for axis in order if shape[axis] > 1]


def _frame(order: Axes, shape: Sequence[int], role: Callable[[int], Hashable]) -> Frame:
    """Three groups of axes, each of one role. There must be no more than three roles."""
    groups = [[axis] for axis in order]
    while len(groups) > 3:
        spare = [g for g in groups if shape[g[0]] == 1]
        alike = [(a, b) for a, b in pairwise(groups) if role(a[0]) == role(b[0])]
        if spare:
            groups.remove(spare[0])
        elif alike:
            alike[0][0].extend(alike[0][1])
            groups.remove(alike[0][1])
        else:
            roles = [role(group[0]) for group in groups]
            groups.sort(key=lambda group: roles.index(role(group[0])))
    return [[] for _ in range(3 - len(groups))] + groups


class Builder:
    def __init__(self, channels_first: bool, ports: Iterable[str], names: Iterable[str]) -> None:
        """`names` are all of the model's own, which no helper tensor may take."""
        self.channels_first = channels_first  # the convention of the model's convolutions
        self.nodes: list[Node] = []
        self._demands = Demands()
        self._taken, self._foreign = set(ports), set(names)
        self._constants: set[Tensor] = set()
        self._stem, self._first_node = "", 0
        self.result: Quantization | None = None  # of the present node, in an integer model

    def begin(self, stem: str, result: Quantization | None = None) -> None:
        """Starts on one of the model's nodes."""
        self._stem, self._first_node, self.result = stem, len(self.nodes), result

    def named(self, view: View, name: str) -> View:
        """Names the present node's result, if that has just been computed."""
        fresh = len(self.nodes) > self._first_node and self.nodes[-1].output == view.tensor
        if not fresh or name in self._taken or view.tensor in self._constants:
            return view
        self._taken.add(name)
        self.nodes[-1] = replace(self.nodes[-1], output=replace(view.tensor, name=name))
        self._first_node = len(self.nodes)
        return replace(view, tensor=self.nodes[-1].output)

    def add(self, op: Op, *inputs: Tensor, q: Quantization | None = None) -> Tensor:
        name = f"{self._stem}#{len(self.nodes)}"
        while name in self._taken or name in self._foreign:
            name += "'"
        shape = tuple(map(int, op.output_shape(*(tensor.shape for tensor in inputs))))
        check_size(shape[1:])
        q = inputs[0].quantization if op.keeps_scale else q or self.result
        node = Node(op, inputs, Tensor(name, shape, q))
        if op.keeps_scale:
            require(all(t.quantization == q for t in inputs), "its inputs have different scales")
        if q and (fault := op.fault(node)):
            require(False, fault)
        self._demands.add(node)
        self.nodes.append(node)
        return node.output

    def view(
        self, tensor: Tensor, shape: Iterable[int], order: Iterable[int] | None = None
    ) -> View:
        """`order` may leave out axes of length 1: they go where convolutions would want them."""
        shape = tuple(map(int, shape))
        natural = tuple(range(len(shape)))
        long = _long(natural if order is None else order, shape)
        usual = [channels_last(len(shape))] if self.channels_first and len(shape) > 2 else []
        other = (*(axis for axis in natural if shape[axis] == 1), *long)
        return View(
            tensor, shape, next(o for o in (*usual, natural, other) if _long(o, shape) == long)
        )

    def constant(self, values: Array, q: Quantization | None = None) -> View:
        tensor = self.add(Constant(values.reshape(1, -1)), q=q)
        self._constants.add(tensor)
        return self.view(tensor, values.shape)

    def transpose(self, view: View, axes: Sequence[int]) -> View:
        axes = [view.axis(axis) for axis in axes]
        require(sorted(axes) == list(range(view.rank)), "its axes are no permutation")
        return self.view(view.tensor, (view.shape[a] for a in axes), map(axes.index, view.order))

    def reshape(self, view: View, shape: Sequence[int]) -> View:
        """Splitting an axis moves nothing, nor does joining axes that lie side by side."""
        shape = tuple(map(int, shape))
        require(prod(shape) == prod(view.shape), f"it cannot reshape {view.shape} to {shape}")
        stored = _long(view.order, view.shape)
        old, new = sorted(stored), _long(range(len(shape)), shape)
        placed: dict[int, list[int]] = {}
        while old:
            joined, split = [old.pop(0)], [new.pop(0)]
            while excess := prod(view.shape[a] for a in joined) - prod(shape[a] for a in split):
                (split if excess > 0 else joined).append((new if excess > 0 else old).pop(0))
            place = stored.index(joined[0])
            if stored[place : place + len(joined)] != joined:
                return self.view(self.arranged(view, range(view.rank)), shape)
            placed[place] = split
        return self.view(view.tensor, shape, (a for place in sorted(placed) for a in placed[place]))

    def arranged(self, view: View, order: Iterable[int]) -> Tensor:
        """A tensor, of whatever shape, with the values in this order."""
        tensor, stored, wanted = (
            view.tensor,
            _long(view.order, view.shape),
            _long(order, view.shape),
        )
        while stored != wanted:
            target = wanted
            if len(_runs(stored, target)) > _MAX_TRANSPOSED:
                # One axis at a time never takes more than four groups.
                at = next(i for i, axis in enumerate(stored) if axis != wanted[i])
                target = [*wanted[: at + 1], *(a for a in stored[at:] if a != wanted[at])]
            runs = _runs(stored, target)
            sizes = [prod(view.shape[axis] for axis in run) for run in runs]
            axes = sorted(range(len(runs)), key=lambda i: target.index(runs[i][0]))
            move = Transpose((0, *(1 + axis for axis in axes)))
            tensor, stored = self.add(move, self.shaped(tensor, (1, *sizes))), target
        return tensor

    def shaped(self, tensor: Tensor, shape: Shape) -> Tensor:
        return tensor if tensor.shape == shape else self.add(Reshape(shape), tensor)

    def apply(self, op: Op, views: Sequence[View], frame: Frame, shape: Iterable[int]) -> View:
        """Runs `op` on the views as images. `shape` is the result's, in the model's terms."""
        order = [axis for group in frame for axis in group]
        images = [
            self.shaped(
                self.arranged(view, order), (1, *(prod(view.shape[a] for a in g) for g in frame))
            )
            for view in views
        ]
        return self.view(self.add(op, *images), shape, order)

    def unary(self, op: Op, view: View) -> View:
        return replace(view, tensor=self.add(op, view.tensor))

    def binary(self, op: Binary, first: View, second: View) -> View:
        shape = np.broadcast_shapes(first.shape, second.shape)
        views = [self.reshape(v, (1,) * (len(shape) - v.rank) + v.shape) for v in (first, second)]
        frame = _frame(
            self._lead(views).order, shape, lambda a: tuple(v.shape[a] > 1 for v in views)
        )
        return self.apply(op, views, frame, shape)

    def along(self, view: View, axis: int, make: Callable[[int, int], Op], length: int) -> View:
        """Runs an op, made for the image's height and width, with `axis` as the channels."""
        order = (*(a for a in view.order if a != axis), axis)
        shape = [length if a == axis else n for a, n in enumerate(view.shape)]
        frame = _frame(order, [n + (a == axis) for a, n in enumerate(shape)], axis.__eq__)
        rows, columns = (prod(shape[a] for a in group) for group in frame[:2])
        return self.apply(make(rows, columns), [view], frame, shape)

    def reduce(self, kind: type[Reduce], view: View, axes: Iterable[int], keep: bool) -> View:
        reduced = {view.axis(axis) for axis in axes}
        order = view.order
        places = [i for i, axis in enumerate(_long(order, view.shape)) if axis in reduced]
        if not places:
            result = self.unary(Clip(), view) if self.result else view
        else:
            if places[-1] - places[0] >= len(places):
                order = tuple(sorted(order, key=reduced.__contains__))
            frame = _frame(order, view.shape, reduced.__contains__)
            slots = [i for i, g in enumerate(frame, 1) if reduced & set(_long(g, view.shape))]
            shape = (1 if axis in reduced else n for axis, n in enumerate(view.shape))
            result = self.apply(kind(tuple(range(slots[0], slots[-1] + 1))), [view], frame, shape)
        kept = [n for axis, n in enumerate(result.shape) if keep or axis not in reduced]
        return self.reshape(result, kept)

    def concat(self, views: Sequence[View], axis: int) -> View:
        axis = views[0].axis(axis)
        others = {(*view.shape[:axis], *view.shape[axis + 1 :]) for view in views}
        require(len(others) == 1, "its inputs' shapes do not agree")
        if len(views) == 1:
            return views[0]
        shape = Concat(axis).output_shape(*(view.shape for view in views))
        frame = _frame(self._lead(views).order, shape, axis.__eq__)
        slot = next(i for i, group in enumerate(frame, 1) if axis in group)
        return self.apply(Concat(slot), views, frame, shape)

    def select(self, view: View, indices: Mapping[int, Array], fill: float = 0) -> View:
        """For each of some axes, the places to take along it. FILL at its ends pads."""
        wanted = {}
        for axis, index in indices.items():
            require(np.any(index != FILL), "its result would hold none of its input")
            require(
                index.min() >= FILL and index.max() < view.shape[axis], "an index is out of range"
            )
            if not np.array_equal(index, np.arange(view.shape[axis])):
                wanted[axis] = index
        shape = [len(wanted[a]) if a in wanted else n for a, n in enumerate(view.shape)]
        either = tuple(map(max, shape, view.shape, strict=True))
        if len(wanted) > 1 and len(_long(view.order, either)) > 3:
            for axis, index in wanted.items():
                view = self.select(view, {axis: index}, fill)
        elif wanted:
            frame = _frame(view.order, either, lambda axis: axis if axis in wanted else None)
            whole = (np.arange(prod(view.shape[axis] for axis in group)) for group in frame)
            chosen = (wanted.get(g[0], w) if g else w for g, w in zip(frame, whole, strict=True))
            view = self.apply(Select(tuple(chosen), fill), [view], frame, shape)
        return view

    def port(self, name: str, shape: Shape, swap: bool, q: Quantization | None = None) -> View:
        """An input of one sample. With `swap`, the graph takes its second axis last."""
        check_size(shape)
        require(len(shape) <= _MAX_RANK, f"an input has over {_MAX_RANK} axes")
        order = channels_last(len(shape)) if swap else range(len(shape))
        return self.view(Tensor(name, tuple(shape[a] for a in order), q), shape, order)

    def output(self, view: View, name: str, swap: bool) -> Tensor:
        self.begin(name)
        order = channels_last(view.rank) if swap else range(view.rank)
        source = self.arranged(view, order)
        result = replace(source, name=name, shape=tuple(view.shape[axis] for axis in order))
        self.nodes.append(Node(Reshape(result.shape), (source,), result))
        return result

    def graph(self, inputs: Iterable[Tensor], outputs: Iterable[Tensor]) -> Graph:
        return Graph(tuple(inputs), (), tuple(outputs)).with_nodes(self.nodes)

    def _lead(self, views: Sequence[View]) -> View:
        """The operand that would cost the most to move."""
        return max(views, key=lambda view: (view.tensor not in self._constants, view.tensor.size))


def check_size(shape: Sequence[int]) -> None:
    require(min(shape, default=1) > 0, f"a tensor of shape {tuple(shape)} is empty")
    require(
        prod(shape) <= MAX_TENSOR_SIZE,
        f"a tensor has shape {tuple(shape)}; the limit is {MAX_TENSOR_SIZE:,} values",
    )


def _runs(stored: list[int], wanted: list[int]) -> list[list[int]]:
    """The stored axes, in groups that stay together."""
    runs = [[stored[0]]]
    for before, axis in pairwise(stored):
        if wanted.index(axis) == wanted.index(before) + 1:
            runs[-1].append(axis)
        else:
            runs.append([axis])
    return runs
