"""How good a variant of a network is, on validation data that no gate ever sees."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from radarc.dsp.base import Spec
from radarc.dsp.head import Head
from radarc.ir.graph import Array, Graph, sample_count, spread
from radarc.models.labelled import Labelled
from radarc.models.scoring import Scorer
from radarc.pipeline.samples import Samples
from radarc.report.errors import LOW_SNR_DB, error_figures, worst_snr_db
from radarc.report.judged import Judged, judge_windows, negatives_among
from radarc.report.metrics import auroc

type Predict = Callable[[Mapping[str, Array]], Mapping[str, Array]]  # codes to codes
# `error` estimates what is lost, in per cent: of the decisions, or else of the outputs' size.
# `falls_short` says whether that is too much. The other keys are measured figures.
type Quality = dict[str, Any]
# Held-out data may be less kind, and there the aims are 1% and 0.2 points.
_CHANGED_AIM, _AUROC_AIM = 0.75, 0.2
_NEAR_SHARE, _LEAST_NEAR = 0.06, 64
_PROBE_MACS, _PROBE_VALUES, _PROBE_SAMPLES = 1e10, 1e8, (16, 192)


class Judge(Protocol):
    @property
    def probe(self) -> Samples:
        """A few telling inputs, in random order."""

    @property
    def original(self) -> Quality:
        """The float network's own figures."""

    def error(self, outputs: Mapping[str, Array]) -> float:
        """From real outputs for the probe, or for its first samples."""

    def assess(self, graph: Graph, predict: Predict) -> Quality: ...


def probe_error(judge: Judge, integer: Graph) -> float:
    codes = integer.predict(integer.encode(judge.probe))
    return judge.error(integer.decode(codes))


def _probe_size(graph: Graph) -> int:
    values = sum(tensor.size for tensor in (*graph.inputs, *graph.producers))
    return int(
        np.clip(min(_PROBE_MACS / max(graph.macs, 1), _PROBE_VALUES / values), *_PROBE_SAMPLES)
    )


@dataclass(frozen=True)
class OutputJudge:
    """By the outputs' error. With a head, `changed` gives the per cent of decisions that change."""

    exact: Graph
    samples: Samples
    changed: Callable[[Graph, Samples, Samples], float] | None = None

    @cached_property
    def probe(self) -> Samples:
        few = spread(self.samples, _probe_size(self.exact))
        order = np.random.default_rng(0).permutation(sample_count(few))
        return {name: values[order] for name, values in few.items()}

    @property
    def original(self) -> Quality:
        return {"samples": sample_count(self.samples)}

    @cached_property
    def _wanted(self) -> tuple[Samples, Samples]:
        return self.exact.predict(self.probe), self.exact.predict(self.samples)

    def error(self, outputs: Mapping[str, Array]) -> float:
        count = sample_count(outputs)
        return self._quality({n: v[:count] for n, v in self._wanted[0].items()}, outputs)["error"]

    def assess(self, graph: Graph, predict: Predict) -> Quality:
        codes = graph.encode(self.samples)
        results = predict(codes)
        quality = self._quality(self._wanted[1], graph.decode(results))
        if self.changed:
            share = self.changed(graph, self.samples | self._wanted[1], {**codes, **results})
            quality |= {"changed": share, "falls_short": share > _CHANGED_AIM}
        return quality

    @staticmethod
    def _quality(wanted: Samples, found: Mapping[str, Array]) -> Quality:
        figures = error_figures(wanted, found, "")
        outputs = figures["outputs"].values()
        powers = [10 ** (-own["snr_db"] / 10) * (own["rms"] > 0) for own in outputs]
        noise = float(np.mean(powers)) + 1e-12
        tops = [own["same_top_class"] for own in outputs if own["same_top_class"] is not None]
        return {
            "error": 100 * noise**0.5,
            "falls_short": worst_snr_db(figures) < LOW_SNR_DB,
            "worst_snr_db": worst_snr_db(figures),
            "snr_db": -10 * float(np.log10(noise)),
            **({"changed": 100 - min(tops)} if tops else {}),
        }


@dataclass(frozen=True)
class DecisionJudge:
    """By decisions. Few of them change, so counting those would be a matter of luck.

    The estimate is the count averaged over thresholds close to the real ones.
    """

    spec: Spec
    exact: Graph
    windows: Labelled
    fit: Callable[[Graph, Scorer], Head]

    @cached_property
    def _float(self) -> tuple[Head, Judged]:
        scorer = Scorer.of(self.spec, self.exact)
        head = self.fit(self.exact, scorer)
        return head, judge_windows(head, scorer, self.exact, self.windows)

    @cached_property
    def _margins(self) -> Array:
        return self._margins_of(*self._float)

    def _margins_of(self, head: Head, judged: Judged) -> Array:
        return np.where(self.windows.contrast < head.min_contrast, np.inf, judged.margins)

    @cached_property
    def _near(self) -> tuple[Array, float]:
        """The windows nearest to a threshold, and how far the last of them is."""
        distances = np.abs(self._margins)
        count = max(round(_NEAR_SHARE * len(distances)), min(_LEAST_NEAR, len(distances) // 3 + 1))
        nearest = np.argsort(distances, kind="stable")
        reach = np.max(
            distances[nearest[:count]], initial=1e-9, where=np.isfinite(distances[nearest[:count]])
        )
        return nearest[: max(count, _probe_size(self.exact))], float(reach)

    @cached_property
    def _probed(self) -> Array:
        return np.random.default_rng(0).permutation(self._near[0])[: _probe_size(self.exact)]

    @cached_property
    def probe(self) -> Samples:
        return Scorer.of(self.spec, self.exact).inputs(self.windows.images[self._probed])

    @cached_property
    def original(self) -> Quality:
        return {"samples": len(self.windows), **self._aurocs(*self._float)}

    def error(self, outputs: Mapping[str, Array]) -> float:
        (head, judged), count = self._float, sample_count(outputs)
        values = head.measure({**{n: own[:count] for n, own in self.probe.items()}, **outputs})
        scores = head.scores(values) * head.score_unit(self.spec)
        moved = replace(judged, scores=scores).margins - judged.margins[self._probed[:count]]
        density = np.mean(np.abs(self._margins) <= self._near[1]) / (2 * self._near[1])
        # Thresholds are fitted anew, so what all scores have in common costs nothing.
        return float(100 * density * np.abs(moved - np.median(moved)).mean())

    def assess(self, graph: Graph, predict: Predict) -> Quality:
        scorer = Scorer(self.spec, predict, [tensor.name for tensor in graph.inputs], False)
        head, reach = self.fit(graph, scorer), self._near[1]
        judged = judge_windows(head, scorer, graph, self.windows)
        before, after = self._margins, self._margins_of(head, judged)
        crossing = np.abs(before.clip(-reach, reach) - after.clip(-reach, reach)) / (2 * reach)
        changed = judged.verdicts != self._float[1].verdicts
        error = 100 * float(np.mean(crossing + (changed & ((before > 0) == (after > 0)))))
        quality = {"error": error, "changed": error, "counted": 100 * float(changed.mean())}
        quality |= self._aurocs(head, judged)
        loss = self.original.get("auroc", 0) - quality.get("auroc", 0)
        quality |= {"auroc_loss": loss} if "auroc" in quality else {}
        return {**quality, "falls_short": error > _CHANGED_AIM or loss > _AUROC_AIM}

    def _aurocs(self, head: Head, judged: Judged) -> dict[str, float]:
        """The classes' mean, where there is something to reject."""
        labels = self.windows.label
        others = negatives_among(~np.isin(labels, list(head.classes)), self.windows.disturber)
        found = [
            auroc(judged.scores[:, index], labels == name, others)
            for index, name in enumerate(head.classes)
            if others.any() and np.any(labels == name)
        ]
        return {"auroc": float(np.mean(np.array(found)))} if found else {}
