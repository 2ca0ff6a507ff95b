"""A float graph and its samples, from which each recipe makes an integer graph."""

from collections.abc import Callable, Mapping

import numpy as np
from threadpoolctl import threadpool_limits

from radarc.errors import InputError
from radarc.ir.graph import Array, Graph, Quantization
from radarc.ops import Conv
from radarc.passes.layout import merge_layout
from radarc.quantize.calibrate import Spreads, calibrate
from radarc.quantize.convert import convert
from radarc.quantize.equalize import equalize
from radarc.quantize.factor import factored, first_factor, is_plain_conv
from radarc.quantize.layerwise import fit_integer_layers, with_int4
from radarc.quantize.leaky import split_leaky
from radarc.quantize.recipe import Recipe, layer_names, matching
from radarc.quantize.scales import Scales
from radarc.quantize.widths import with_widths

type Settle = Callable[[Graph, Spreads], Mapping[str, Quantization]]


def in_order(graph: Graph, samples: Mapping[str, Array]) -> dict[str, Array]:
    """A matrix product's last bits depend on a sample's place in its batch, so that is fixed."""
    own = [samples[tensor.name] for tensor in graph.inputs]
    order = sorted(range(len(own[0])), key=lambda i: [values[i].tobytes() for values in own])
    return {tensor.name: values[order] for tensor, values in zip(graph.inputs, own, strict=True)}


class Quantizer:
    """`fixed` gives the inputs whose codes are settled already, such as a front end's images.

    `settle` gives the scales that a head demands of the outputs. Ranges cover all the samples, but
    no weight is fitted to those `aside`. Each product has one thread, so that its bits repeat.
    """

    def __init__(
        self,
        graph: Graph,
        samples: Mapping[str, Array],
        fixed: Mapping[str, Quantization],
        settle: Settle | None = None,
        aside: Mapping[str, Array] | None = None,
    ) -> None:
        self.graph, self.fixed, self.settle, self.aside = graph, fixed, settle, aside
        self.samples = in_order(graph, samples)
        self._calibrated: dict[object, tuple[Graph, Spreads]] = {}

    def of(self, graph: Graph) -> Quantizer:
        if graph is self.graph:
            return self
        return Quantizer(graph, self.samples, self.fixed, self.settle, self.aside)

    def reshaped(self, recipe: Recipe, tune: Callable[[Graph], Graph]) -> Graph:
        """The float graph with the recipe's factors and int4 weights. `tune` follows each step."""
        thin = [node.output.name for node in self.graph.nodes if is_plain_conv(node)]
        ranks = {n: r for key, r in recipe.ranks.items() for n in matching([key], thin, "ranks")}
        plain = [node.output.name for node in self.graph.nodes if isinstance(node.op, Conv)]
        packed = matching(recipe.int4, plain, "int4")
        if both := set(packed) & set(matching(recipe.int16, layer_names(self.graph), "int16")):
            raise InputError(
                f"TFLite has no int4 weights with int16 activations. Give {min(both)!r} one of "
                "them."
            )
        packed += [first_factor(name) for name in packed if name in ranks]
        graph = self.graph
        if ranks:
            with threadpool_limits(1):
                graph = factored(graph, self.samples, ranks)
            graph = tune(graph)
        if packed:
            with threadpool_limits(1):
                graph = with_int4(graph, self.samples, packed)
            graph = graph if ranks else tune(graph)
        return graph

    def prepared(self, recipe: Recipe) -> tuple[Graph, Spreads]:
        """The same function, in the form that gets quantized."""
        if (key := (recipe.split_leaky, recipe.equalize)) not in self._calibrated:
            split = matching(recipe.split_leaky, layer_names(self.graph), "split_leaky")
            graph = split_leaky(self.graph, split)
            every = {
                name: np.concatenate([own, self.aside[name]]) if self.aside else own
                for name, own in self.samples.items()
            }
            with threadpool_limits(1):
                graph = equalize(graph, every) if recipe.equalize else graph
                self._calibrated[key] = graph, calibrate(graph, every)
        return self._calibrated[key]

    def integer(self, recipe: Recipe, tune: Callable[[Graph, Graph], Graph] | None = None) -> Graph:
        """`tune` is given the integer graph and its float twin."""
        graph, spreads = self.prepared(recipe)
        wide = matching(recipe.int16, layer_names(graph), "int16")
        widths = with_widths(graph, spreads, {*wide, *map(first_factor, wide)}, recipe.int16_ports)
        spreads = widths.spreads
        fixed = {**self.fixed, **(self.settle(widths.graph, spreads) if self.settle else {})}
        with threadpool_limits(1):
            integer = convert(Scales(widths.graph, spreads, fixed, widths.wide, recipe.ranges))
            if recipe.correct_bias or recipe.rounding == "compensated":
                integer = fit_integer_layers(integer, widths.graph, self.samples, recipe)
        return merge_layout(tune(integer, widths.graph) if tune else integer)


def as_prescribed(graph: Graph, samples: Mapping[str, Array] | None) -> Graph:
    """For a graph that brings its scales. If it has all of them it needs no samples."""
    if samples:
        return Quantizer(graph, samples, {}).integer(Recipe())
    return merge_layout(convert(Scales(graph, {}, {})))
