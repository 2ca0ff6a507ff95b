"""The papers' out-of-distribution metrics, in per cent. A low score means a person."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve

from radarc.ir.graph import Array

METRICS = {
    "auroc": "AUROC",
    "aupr_in": "AUPR-in",
    "aupr_out": "AUPR-out",
    "fpr95": "FPR95",
    "fpr80": "FPR80",
}
_RESAMPLES = 200


def auroc(scores: Array, people: Array, others: Array) -> float | None:
    chosen = people | others
    return 100 * float(roc_auc_score(others[chosen], scores[chosen])) if people.any() else None


def _metrics(scores: Array, person: Array, weights: Array | None = None) -> list[float]:
    with config_context(assume_finite=True, skip_parameter_validation=True):
        false_rate, true_rate, _ = roc_curve(
            person, -scores, sample_weight=weights, drop_intermediate=False
        )
        values = (
            np.trapezoid(true_rate, false_rate),
            average_precision_score(person, -scores, sample_weight=weights),
            average_precision_score(~person, scores, sample_weight=weights),
            *false_rate[np.searchsorted(true_rate, (0.95 - 1e-12, 0.8 - 1e-12))],
        )
    return [100 * float(value) for value in values]


def resampled(recording: Array) -> Iterator[Array]:
    """Window weights for a bootstrap over recordings: windows of one recording overlap.

    One recording tells nothing of the spread, and gives none.
    """
    rng = np.random.default_rng(0)
    names, index = np.unique(recording, return_inverse=True)
    for _ in range(_RESAMPLES * (len(names) > 1)):
        yield np.bincount(rng.integers(len(names), size=len(names)), minlength=len(names))[index]


def estimate(value: float, draws: Array | list[float]) -> dict[str, Any]:
    """With its 95% interval."""
    return {
        "value": value,
        "interval": np.percentile(draws, [2.5, 97.5]).tolist() if len(draws) else None,
    }


def metric_draws(scores: Array, person: Array, recording: Array) -> Array:
    """(resamples, METRICS). Each side needs two recordings."""
    enough = min(len(np.unique(recording[side])) for side in (person, ~person)) > 1
    usable = (w for w in resampled(recording) if enough and w[person].any() and w[~person].any())
    return np.array([_metrics(scores, person, weights) for weights in usable]).reshape(
        -1, len(METRICS)
    )


def metric_estimates(scores: Array, person: Array, draws: Array) -> dict[str, Any]:
    return dict(zip(METRICS, map(estimate, _metrics(scores, person), draws.T), strict=True))
