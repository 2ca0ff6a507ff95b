"""What quantization costs a family, on its held-out windows."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from radarc.codegen.schedule import Plan
from radarc.data.dataset import NO_DISTURBER
from radarc.dsp.base import Spec
from radarc.dsp.head import Head, ReconstructionHead
from radarc.firmware_templates.harness import Model
from radarc.ir.graph import Graph
from radarc.models.family import Family
from radarc.models.labelled import Labelled
from radarc.models.scoring import Scorer
from radarc.pipeline.problem import Variant
from radarc.pipeline.source import Evaluation
from radarc.report.accuracy import (
    HeldOut,
    accuracy_figures,
    auroc_gate,
    reshaping_figures,
    scene_name,
)
from radarc.report.errors import MAX_RESHAPING_LOSS, RESHAPING_GATE, decisions_gate
from radarc.report.judged import judge_windows
from radarc.report.layers import layer_figures
from radarc.report.plots import input_pictures, reconstructions, score_plots
from radarc.threads import THREADS

_LAYER_SAMPLES = 24  # held-out windows on which each layer is compared with float
_PICTURED = ("standing", "walking", "sitting", "fan", "curtain", "robot_vacuum", NO_DISTURBER)
_CHANGES_PICTURED = 7
_ENOUGH_DECISIONS = 500  # to tell a share of 2%
_MOST_MACS, _MACS_A_VALUE = 3e11, 160


def affordable_windows(windows: Labelled, graph: Graph, repeatedly: bool = False) -> Labelled:
    """In NumPy an activation takes as long as many MACs, which tells if that is done often."""
    work = graph.macs + repeatedly * _MACS_A_VALUE * sum(tensor.size for tensor in graph.producers)
    return windows.at_most(int(np.clip(_MOST_MACS // max(work, 1), _ENOUGH_DECISIONS, 20_000)))


@dataclass(frozen=True)
class FamilyEvaluator:
    family: Family
    spec: Spec
    original: Graph
    variant: Variant
    fit: Callable[[Graph, Scorer], Head]
    head: Head
    held_out: Labelled
    spare: Labelled  # training windows that neither scales nor thresholds were fitted on
    origin: str
    seen_disturbers: tuple[str, ...] | None

    def __call__(self, compiled: Model, plan: Plan) -> Evaluation:
        test, reference = affordable_windows(self.held_out, self.original), self.variant.reference
        exact, integer = (
            self._in_float(reference),
            Scorer(self.spec, partial(compiled.infer, threads=THREADS), compiled.inputs, False),
        )
        models = {"float": exact, "int8": (self.head, integer, self.variant.graph)}
        judged = {name: judge_windows(*own, test) for name, own in models.items()}
        quality: dict[str, dict[str, float]] = defaultdict(dict)
        for precision, (head, *_) in models.items():
            for name, value in self.family.quality(head, judged[precision].values, test).items():
                quality[name][precision] = value
        data = HeldOut(
            classes=tuple(self.head.classes),
            label=test.label,
            activity=test.activity,
            disturber=test.disturber,
            recording=test.recording,
            seen_disturbers=self.seen_disturbers,
            by_precision=judged,
            words=self.family.words,
            quality=dict(quality),
        )
        figures = accuracy_figures(data, self.origin)
        changed, compared = figures["changed_decisions"]["count"], len(test)
        if compared < _ENOUGH_DECISIONS and len(self.spare):
            further = self.spare.at_most(_ENOUGH_DECISIONS)
            before, after = (judge_windows(*own, further).verdicts for own in models.values())
            changed, compared = changed + int(np.sum(before != after)), compared + len(further)
        gates, reshaping = [auroc_gate(figures), decisions_gate(changed, compared)], None
        if reference is not self.original:
            reshaping = reshaping_figures(data, judge_windows(*self._in_float(self.original), test))
            gates.append(auroc_gate(reshaping, RESHAPING_GATE, MAX_RESHAPING_LOSS))
        few = exact[1].inputs(test.at_most(_LAYER_SAMPLES).images)
        layers = layer_figures(
            plan, plan.graph.run(plan.graph.encode(few)), self.variant.twin.run(few)
        )
        pictures = self._pictures(data, test, figures["changed_windows"][:_CHANGES_PICTURED])
        return Evaluation(layers, pictures, gates, accuracy=figures, reshaping=reshaping)

    def _in_float(self, graph: Graph) -> tuple[Head, Scorer, Graph]:
        scorer = Scorer.of(self.spec, graph)
        return self.fit(graph, scorer), scorer, graph

    def _pictures(
        self, data: HeldOut, test: Labelled, changed: list[dict[str, Any]]
    ) -> dict[str, str]:
        chosen, graph = self._typical(data), self.variant.graph
        shown = test.images[list(chosen.values())]
        pictures = {"scores": score_plots(data)}
        if isinstance(self.head, ReconstructionHead):
            tensors = graph.run(Scorer.of(self.spec, graph).inputs(shown))
            pictures["reconstructions"] = reconstructions(
                list(chosen), self.head.classes, tensors, self.spec
            )
        else:
            pictures["inputs"] = input_pictures(list(chosen), shown, self.spec)
        if changed:
            windows = [own["window"] for own in changed]
            titles = [f"window {at}" for at in windows]
            pictures["changed"] = input_pictures(titles, test.images[windows, -1:], self.spec)
        return pictures

    @staticmethod
    def _typical(data: HeldOut) -> dict[str, int]:
        """For a few kinds of scene, the window with the median score."""
        contents = np.where(data.nobody, data.disturber, data.activity)
        usual = set(_PICTURED) <= set(contents)
        found = {}
        for content in _PICTURED if usual else sorted(set(contents.tolist()))[: len(_PICTURED)]:
            alone = (contents == content) & (data.nobody | (data.disturber == ""))
            (windows,) = np.nonzero(alone if alone.any() else contents == content)
            order = np.argsort(data.by_precision["int8"].scores[windows].min(axis=1))
            found[scene_name(content)] = int(windows[order[len(order) // 2]])
        return found
