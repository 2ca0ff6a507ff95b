"""Float graphs to integer graphs."""

from __future__ import annotations

from collections.abc import Mapping

from threadpoolctl import threadpool_limits

from radarc.ir.graph import Array, Graph, Quantization
from radarc.passes.layout import merge_layout
from radarc.quantize.bias import correct_biases
from radarc.quantize.calibrate import calibrate
from radarc.quantize.convert import convert


def quantize(
    graph: Graph,
    samples: Mapping[str, Array] | None,
    fixed: Mapping[str, Quantization],
    bits: int = 8,
) -> Graph:
    """The integer graph, whatever the order of the samples.

    `fixed` gives the inputs whose codes are settled already, such as a front end's images.
    A graph that prescribes all its scales needs no samples.
    """
    if samples is None:
        return merge_layout(convert(graph, {}, fixed, bits))
    # A matrix product's last bits depend on a sample's place in its batch and on the number of
    # threads, so both are fixed.
    count = len(next(iter(samples.values())))
    order = sorted(range(count), key=lambda i: [samples[t.name][i].tobytes() for t in graph.inputs])
    ordered = {name: values[order] for name, values in samples.items()}
    with threadpool_limits(1):
        integer = convert(graph, calibrate(graph, ordered), fixed, bits)
        return merge_layout(correct_biases(integer, graph, ordered))
