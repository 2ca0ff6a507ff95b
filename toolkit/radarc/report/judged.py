"""A network's scores and verdicts on windows, in units that float and integer share."""

from dataclasses import dataclass

import numpy as np

from radarc.data.dataset import NO_DISTURBER
from radarc.dsp.head import Head, ReconstructionHead
from radarc.ir.graph import Array, Graph
from radarc.models.labelled import Labelled
from radarc.models.scoring import Scorer


@dataclass(frozen=True)
class Judged:
    scores: Array  # (windows, classes)
    thresholds: Array
    verdicts: Array  # of each window on its own; 0 is a rejection
    values: Array  # the head's
    are_errors: bool = True  # Otherwise they are logits, negated.
    verdict_names: tuple[str, ...] = ("rejected", "accepted")

    @property
    def presence(self) -> Array:
        return self.verdicts > 0

    @property
    def margins(self) -> Array:
        """How far each window is from being accepted by some class. At 0 or less it is."""
        unit = np.maximum(self.thresholds, 1e-30) if self.are_errors else 1
        return np.min((self.scores - self.thresholds) / unit, axis=1)


def judge_windows(head: Head, scorer: Scorer, graph: Graph, windows: Labelled) -> Judged:
    values, unit, zero = scorer.values(head, windows.images), head.score_unit(scorer.spec), 0
    # A classifier's scores are its output's codes, negated.
    if head.measures == "scores" and (q := graph.outputs[0].quantization):
        unit, zero = unit * q.scale, q.zero_point
    return Judged(
        (head.scores(values) + zero) * unit,
        (np.array(head.limits) + zero) * unit,
        head.verdicts(values, windows.contrast),
        values,
        head.measures == "errors",
        head.label_names
        if isinstance(head, ReconstructionHead)
        else (head.rejection, *head.classes),
    )


def negatives_among(nobody: Array, disturber: Array) -> Array:
    """Empty rooms are easy, so the metrics leave them out if there are other negatives."""
    disturbed = nobody & (disturber != NO_DISTURBER)
    return disturbed if disturbed.any() else nobody
