"""Rewrites from graph to graph that keep the outputs the same."""

from radarc.ir.graph import Graph
from radarc.passes.layout import fold_layout_into_dense, merge_layout, sink_layout
from radarc.passes.weights import fold_batch_norm, trim_zero_taps

_ORDER = (
    sink_layout,
    merge_layout,
    fold_batch_norm,
    fold_layout_into_dense,
    merge_layout,
    trim_zero_taps,
)


def simplify(graph: Graph) -> Graph:
    for rewrite in _ORDER:
        graph = rewrite(graph)
    return graph
