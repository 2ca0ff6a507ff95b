"""Ways of moving values that ONNX and TFLite share."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, pairwise

import numpy as np

from radarc.formats.builder import Builder, View, check_size
from radarc.formats.images import shifted
from radarc.formats.refusal import require
from radarc.ir.graph import Array

type Margins = Mapping[int, Sequence[int]]  # before and after, by axis


def pad(b: Builder, view: View, margins: Margins, fill: float = 0) -> View:
    """A negative margin crops."""
    indices = {
        axis: shifted(view.shape[axis], before, view.shape[axis] + before + after)
        for axis, (before, after) in margins.items()
    }
    return b.select(view, indices, fill)


def pad_with_itself(b: Builder, view: View, margins: Margins, mode: str) -> View:
    """`mode` is NumPy's: edge, reflect, symmetric or wrap."""
    view = pad(b, view, {axis: np.minimum(both, 0).tolist() for axis, both in margins.items()})
    indices = {}
    for axis, both in margins.items():
        widths = np.maximum(both, 0).tolist()
        check_size([view.shape[axis] + sum(widths)])
        indices[axis] = np.pad(np.arange(view.shape[axis]), widths, mode)  # type: ignore[call-overload]
    return b.select(view, indices)


def split(b: Builder, view: View, axis: int, sizes: Iterable[int]) -> list[View]:
    ends = [0, *accumulate(sizes)]
    require(ends[-1] == view.shape[axis] and ends == sorted(ends), "its parts do not add up")
    return [b.select(view, {axis: np.arange(*part)}) for part in pairwise(ends)]


def gather(b: Builder, view: View, axis: int, indices: Array) -> View:
    length = view.shape[axis]
    require(np.all((indices >= -length) & (indices < length)), "an index is out of range")
    taken = b.select(view, {axis: indices.ravel().astype(int) % length})
    return b.reshape(taken, (*view.shape[:axis], *indices.shape, *view.shape[axis + 1 :]))


def tile(b: Builder, view: View, repeats: Sequence[int]) -> View:
    shape = [n * times for n, times in zip(view.shape, repeats, strict=True)]
    check_size(shape)
    return b.select(view, {a: np.arange(n) % view.shape[a] for a, n in enumerate(shape)})


def rearrange(
    b: Builder, view: View, parts: Sequence[int], axes: Sequence[int], shape: Sequence[int]
) -> View:
    """Splits the axes into parts, transposes those, and joins them again."""
    return b.reshape(b.transpose(b.reshape(view, parts), axes), shape)


def depth_to_space(b: Builder, view: View, block: int, depth_first: bool = False) -> View:
    """On channels-last images. With `depth_first`, neighbouring channels fill one block."""
    count, rows, columns, channels = view.shape
    depth = channels // block**2
    inner, axes = (
        ((depth, block, block), (0, 1, 4, 2, 5, 3))
        if depth_first
        else ((block, block, depth), (0, 1, 3, 2, 4, 5))
    )
    shape = (count, rows * block, columns * block, depth)
    return rearrange(b, view, (count, rows, columns, *inner), axes, shape)


def space_to_depth(b: Builder, view: View, block: int) -> View:
    count, rows, columns, depth = view.shape
    parts = (count, rows // block, block, columns // block, block, depth)
    shape = (count, rows // block, columns // block, depth * block**2)
    return rearrange(b, view, parts, (0, 1, 3, 2, 4, 5), shape)
