"""Rewrites from graph to graph that keep the outputs the same."""

from radarc.ir.graph import Graph
from radarc.passes.layout import fold_constants, fold_layout_into_dense, merge_layout
from radarc.passes.padding import fold_crops, fold_padding, trim_zero_taps
from radarc.passes.pointwise import fuse_limits, fuse_pointwise
from radarc.passes.weights import affine_as_convolution, fold_affine

_ORDER = (
    fold_constants,
    merge_layout,
    fold_layout_into_dense,
    merge_layout,
    fold_padding,
    fold_crops,
    fold_affine,
    fold_layout_into_dense,
    merge_layout,
    fuse_limits,
    fuse_pointwise,
    affine_as_convolution,
    fuse_limits,
    merge_layout,
    trim_zero_taps,
)


def simplify(graph: Graph) -> Graph:
    for rewrite in _ORDER:
        graph = rewrite(graph)
    return graph
