"""The papers' out-of-distribution metrics, in per cent. A low score means a person."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from radarc.ir.graph import Array

METRICS = {
    "auroc": "AUROC",
    "aupr_in": "AUPR-in",
    "aupr_out": "AUPR-out",
    "fpr95": "FPR95",
    "fpr80": "FPR80",
}
_RESAMPLES, _AT_ONCE = 200, 1 << 20


def auroc(scores: Array, people: Array, others: Array) -> float | None:
    chosen = people | others
    usable = people.any() and others.any()
    return float(_metrics(scores[chosen], ~others[chosen])[0, 0]) if usable else None


def roc_points(scores: Array, person: Array) -> tuple[Array, Array]:
    """The shares of the others and of the people that each threshold accepts."""
    with np.errstate(invalid="ignore"):  # A side may be empty.
        people, others = (np.append(0, _shares(own)) for own in _by_score(scores, person))
    return others, people


def _by_score(scores: Array, person: Array, weights: Array | None = None) -> tuple[Array, Array]:
    """The weight of the people and of the others at each score, upwards, for each row."""
    order = np.argsort(scores, kind="stable")
    ties = np.unique(scores[order], return_index=True)[1]
    weights = np.ones((1, len(scores))) if weights is None else weights[:, order]
    people, others = (np.add.reduceat(weights * side[order], ties, 1) for side in (person, ~person))
    return people, others


def _shares(counts: Array) -> Array:
    return counts.cumsum(axis=1) / counts.sum(axis=1, keepdims=True)


def _metrics(scores: Array, person: Array, weights: Array | None = None) -> Array:
    """(rows of weights, METRICS), as scikit-learn gives them, with one sort for all the rows."""
    people, others = _by_score(scores, person, weights)

    def average_precision(wanted: Array, rest: Array) -> Array:
        precision = wanted.cumsum(axis=1) / np.maximum((wanted + rest).cumsum(axis=1), 1)
        return np.average(precision, 1, wanted)

    true_rate, false_rate = _shares(people), _shares(others)
    values = (
        np.average(true_rate - people / people.sum(axis=1, keepdims=True) / 2, 1, others),
        average_precision(people, others),
        average_precision(others[:, ::-1], people[:, ::-1]),
        *(
            np.min(false_rate, 1, initial=1, where=true_rate >= rate - 1e-12)
            for rate in (0.95, 0.8)
        ),
    )
    return 100 * np.stack(values, axis=1)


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


def rate(events: Array, recording: Array, unit: float) -> dict[str, Any]:
    """Events a window, times `unit`."""
    draws = [unit * float(np.average(events, weights=weights)) for weights in resampled(recording)]
    return estimate(unit * float(events.mean()), draws)


def metric_draws(scores: Array, person: Array, recording: Array) -> Array:
    """(resamples, METRICS). Each side needs two recordings."""
    enough = min(len(np.unique(recording[side])) for side in (person, ~person)) > 1
    usable = (w for w in resampled(recording) if enough and w[person].any() and w[~person].any())
    found = [np.zeros((0, len(METRICS)))]
    while block := list(islice(usable, max(_AT_ONCE // len(scores), 1))):
        found.append(_metrics(scores, person, np.array(block)))
    return np.concatenate(found)


def metric_estimates(scores: Array, person: Array, draws: Array) -> dict[str, Any]:
    values = _metrics(scores, person)[0].tolist()
    return dict(zip(METRICS, map(estimate, values, draws.T, strict=True), strict=True))
