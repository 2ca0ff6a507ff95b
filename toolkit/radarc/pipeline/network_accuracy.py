"""What quantization costs a user's own network."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from radarc.codegen.schedule import Plan
from radarc.firmware_templates.harness import Model
from radarc.ir.graph import Graph, Tensor, spread
from radarc.pipeline.problem import Variant
from radarc.pipeline.samples import Samples
from radarc.pipeline.source import Evaluation
from radarc.report.errors import (
    LEAST_SNR_DB,
    RESHAPING_GATE,
    decisions_gate,
    error_figures,
    worst_samples,
    worst_snr_db,
)
from radarc.report.layers import layer_figures
from radarc.report.plots import output_plots
from radarc.runtime.checks import Check

_COMPARED_MACS, _COMPARED_VALUES = 2e10, 2e7
_MAX_COMPARED, _LAYER_SAMPLES = 2000, 24


def affordable_count(graph: Graph, kept: tuple[Tensor, ...] = (), most: int = _MAX_COMPARED) -> int:
    """How many samples to compare, if their ports and these tensors are held at once."""
    by_size = _COMPARED_VALUES // sum(t.size for t in (*graph.inputs, *graph.outputs, *kept))
    return int(np.clip(min(by_size, _COMPARED_MACS // max(graph.macs, 1)), 1, most))


@dataclass(frozen=True)
class NetworkEvaluator:
    original: Graph
    variant: Variant
    samples: Samples
    origin: str
    # The per cent of decisions, from a float graph, an integer one, and the tensors of each.
    changed: Callable[[Graph, Graph, Samples, Samples], float] | None = None

    def __call__(self, compiled: Model, plan: Plan) -> Evaluation:
        graph, reference = plan.graph, self.variant.reference
        numbered = {"": np.arange(len(self.samples[graph.inputs[0].name]))}
        samples, places = (
            spread(own, affordable_count(self.original)) for own in (self.samples, numbered)
        )
        codes = graph.encode(samples)
        exact, results = reference.predict(samples), compiled.infer(codes)
        found = graph.decode(results)
        figures, gates, reshaping = error_figures(exact, found, self.origin), [], None
        figures["worst_samples"] = worst_samples(exact, found, places[""])
        if self.changed:
            share = self.changed(reference, self.variant.graph, samples | exact, codes | results)
            gates.append(
                decisions_gate(round(share * figures["samples"] / 100), figures["samples"])
            )
        if reference is not self.original:
            before = self.original.predict(samples)
            reshaping = error_figures(before, found, self.origin)
            if self.changed:
                tensors = samples | before, codes | results
                reshaping["changed"] = self.changed(self.original, self.variant.graph, *tensors)
            worst = worst_snr_db(reshaping)
            detail = f"the worst output's SNR is {worst:.1f} dB (limit {LEAST_SNR_DB})"
            gates.append(Check(RESHAPING_GATE, worst >= LEAST_SNR_DB, detail))
        few = spread(
            samples, affordable_count(self.original, tuple(graph.producers), _LAYER_SAMPLES)
        )
        layers = layer_figures(plan, graph.run(graph.encode(few)), self.variant.twin.run(few))
        pictures = {"outputs": output_plots(exact, found)}
        return Evaluation(layers, pictures, gates, errors=figures, reshaping=reshaping)
