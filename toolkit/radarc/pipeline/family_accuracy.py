"""What int8 costs a family, on its held-out windows."""

from __future__ import annotations

from dataclasses import dataclass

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
from radarc.pipeline.source import Evaluation
from radarc.report.accuracy import HeldOut, Judged, accuracy_figures, auroc_gate, scene_name
from radarc.report.errors import decisions_gate
from radarc.report.layers import layer_figures
from radarc.report.plots import input_pictures, reconstructions, score_plots

_LAYER_SAMPLES = 24  # held-out windows on which each layer is compared with float
_PICTURED = ("standing", "walking", "sitting", "fan", "curtain", "robot_vacuum", NO_DISTURBER)
_ENOUGH_DECISIONS = 500  # to tell a share of 2%
_MOST_MACS = 3e11


def affordable(windows: Labelled, graph: Graph, most: int = 20_000) -> Labelled:
    return windows.at_most(int(np.clip(_MOST_MACS // max(graph.macs, 1), _ENOUGH_DECISIONS, most)))


@dataclass(frozen=True)
class FamilyEvaluator:
    family: Family
    spec: Spec
    exact: Graph
    graph: Graph
    float_head: Head
    head: Head
    held_out: Labelled
    spare: Labelled  # training windows that neither scales nor thresholds were fitted on
    origin: str
    seen_disturbers: tuple[str, ...] | None

    def __call__(self, compiled: Model, plan: Plan) -> Evaluation:
        test = affordable(self.held_out, self.exact)
        data = HeldOut(
            classes=tuple(self.head.classes),
            label=test.label,
            activity=test.activity,
            disturber=test.disturber,
            recording=test.recording,
            seen_disturbers=self.seen_disturbers,
            by_precision=self._judge(test, compiled),
            words=self.family.words,
        )
        figures = accuracy_figures(data, self.origin)
        changed, compared = figures["changed_decisions"]["count"], len(test)
        if compared < _ENOUGH_DECISIONS and len(self.spare):
            further = self._judge(self.spare.at_most(_ENOUGH_DECISIONS), compiled)
            changed += int(np.sum(further["float"].verdicts != further["int8"].verdicts))
            compared += len(further["int8"].verdicts)
        chosen, few = self._typical(data), test.at_most(_LAYER_SAMPLES).images
        shown = test.images[list(chosen.values())]
        integer, exact = (Scorer.of(self.spec, graph) for graph in (self.graph, self.exact))
        pictures = {"scores": score_plots(data)}
        if isinstance(self.head, ReconstructionHead):
            tensors = self.graph.run(integer.inputs(shown))
            pictures["reconstructions"] = reconstructions(
                list(chosen), self.head.classes, tensors, self.spec
            )
        else:
            pictures["inputs"] = input_pictures(list(chosen), shown, self.spec)
        return Evaluation(
            layer_figures(
                plan, plan.graph.run(integer.inputs(few)), self.exact.run(exact.inputs(few))
            ),
            pictures,
            [auroc_gate(figures), decisions_gate(changed, compared)],
            accuracy=figures,
        )

    def _judge(self, windows: Labelled, compiled: Model) -> dict[str, Judged]:
        def judged(head: Head, scorer: Scorer, output_step: float = 1, zero: int = 0) -> Judged:
            values, unit = (
                scorer.values(head, windows.images),
                head.score_unit(self.spec) * output_step,
            )
            return Judged(
                (head.scores(values) + zero) * unit,
                (np.array(head.limits) + zero) * unit,
                head.verdicts(values, windows.contrast),
                self.family.quality(head, values, windows),
            )

        # A classifier's scores are its output's codes, negated.
        q = self.graph.outputs[0].q
        real = (q.scale, q.zero_point) if self.head.measures == "scores" else ()
        return {
            "float": judged(self.float_head, Scorer.of(self.spec, self.exact)),
            "int8": judged(
                self.head, Scorer(self.spec, compiled.infer, compiled.inputs, False), *real
            ),
        }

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
