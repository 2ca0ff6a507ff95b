"""What quantization cost: out-of-distribution metrics and changed decisions."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve

from radarc.ir.graph import Array
from radarc.report.errors import decisions_gate
from radarc.runtime.checks import Check

MAX_AUROC_LOSS = 0.5  # points
METRICS = {"auroc": "AUROC", "aupr_in": "AUPR-in", "aupr_out": "AUPR-out", "fpr95": "FPR95"}
_RESAMPLES = 200


@dataclass(frozen=True)
class Judged:
    """One network's verdicts on the held-out windows."""

    scores: Array  # (windows, classes): summed MSE
    thresholds: Array
    presence: Array  # without the hold time


@dataclass(frozen=True)
class HeldOut:
    classes: tuple[str, ...]
    label: Array  # a class, or something else where nobody is present
    activity: Array
    disturber: Array  # "" for none
    recording: Array
    seen_disturbers: tuple[str, ...]
    by_precision: dict[str, Judged]  # "float" and "int8"

    @property
    def nobody(self) -> Array:
        return ~np.isin(self.label, self.classes)

    @property
    def disturber_alone(self) -> Array:
        """The negatives of every metric. Empty rooms are easy, so they are counted apart."""
        return self.nobody & (self.disturber != "")


def _auroc(scores: Array, people: Array, others: Array) -> float:
    chosen = people | others
    return 100 * float(roc_auc_score(others[chosen], scores[chosen]))


def _metrics(scores: Array, person: Array, weights: Array | None = None) -> list[float]:
    """In per cent and in the order of METRICS. A low score means a person."""
    false_rate, true_rate, _ = roc_curve(
        person, -scores, sample_weight=weights, drop_intermediate=False
    )
    values = (
        np.trapezoid(true_rate, false_rate),
        average_precision_score(person, -scores, sample_weight=weights),
        average_precision_score(~person, scores, sample_weight=weights),
        false_rate[np.searchsorted(true_rate, 0.95)],
    )
    return [100 * float(value) for value in values]


def _resampled(recording: Array) -> Iterator[Array]:
    """Window weights for a bootstrap over recordings: windows of one recording overlap."""
    rng = np.random.default_rng(0)
    names, index = np.unique(recording, return_inverse=True)
    for _ in range(_RESAMPLES):
        yield np.bincount(rng.integers(len(names), size=len(names)), minlength=len(names))[index]


def _estimate(value: float, samples: Array | list[float]) -> dict[str, Any]:
    return {"value": value, "interval": np.percentile(samples, [2.5, 97.5]).tolist()}


def _class_figures(data: HeldOut, index: int) -> dict[str, Any]:
    members = data.label == data.classes[index]
    chosen = members | data.disturber_alone
    figures: dict[str, Any] = {}
    aurocs = []
    for precision, judged in data.by_precision.items():
        scores, person = judged.scores[chosen, index], members[chosen]
        draws = np.array([_metrics(scores, person, w) for w in _resampled(data.recording[chosen])])
        estimates = map(_estimate, _metrics(scores, person), draws.T)
        figures[precision] = dict(zip(METRICS, estimates, strict=True))
        figures[precision]["threshold"] = float(judged.thresholds[index])
        for name, alone in (("auroc_alone", True), ("auroc_with_disturber", False)):
            people = members & ((data.disturber == "") == alone)
            figures[precision][name] = _auroc(judged.scores[:, index], people, data.disturber_alone)
        aurocs.append(draws[:, 0])
    loss = figures["float"]["auroc"]["value"] - figures["int8"]["auroc"]["value"]
    return {**figures, "auroc_loss": _estimate(loss, aurocs[0] - aurocs[1])}


def _scene_figures(data: HeldOut) -> Iterator[dict[str, Any]]:
    groups = [
        (f"{activity}, {company}", (data.activity == activity) & ((data.disturber == "") == alone))
        for activity in sorted(set(data.activity) - {""})
        for company, alone in (("alone", True), ("with a disturber", False))
    ]
    for kind in sorted(set(data.disturber)):
        unseen = "" if kind in data.seen_disturbers else " (never seen in training)"
        groups.append(
            (kind + unseen if kind else "empty room", data.nobody & (data.disturber == kind))
        )
    for name, windows in groups:
        person = not data.nobody[windows].any()
        shares = {p: 100 * float(j.presence[windows].mean()) for p, j in data.by_precision.items()}
        aurocs = {
            cls: _auroc(data.by_precision["int8"].scores[:, i], data.label == cls, windows)
            for i, cls in enumerate(data.classes)
            if not person
        }
        yield {
            "scene": name.replace("_", " "),
            "person": person,
            "windows": int(windows.sum()),
            "presence": shares,
            "int8_auroc": aurocs,
        }


def accuracy_figures(data: HeldOut) -> dict[str, Any]:
    changed = 100.0 * (data.by_precision["float"].presence != data.by_precision["int8"].presence)
    draws = [float(np.average(changed, weights=w)) for w in _resampled(data.recording)]
    presence = data.by_precision["int8"].presence
    groups = {
        "people": ~data.nobody,
        "disturbers": data.disturber_alone,
        "empty_rooms": data.nobody & ~data.disturber_alone,
    }
    return {
        "data": "simulated",
        "windows": len(data.label),
        "recordings": len(set(data.recording)),
        "classes": {name: _class_figures(data, i) for i, name in enumerate(data.classes)},
        "changed_decisions": {
            **_estimate(float(changed.mean()), draws),
            "count": int(np.count_nonzero(changed)),
        },
        "int8_presence": {name: 100 * float(presence[g].mean()) for name, g in groups.items()},
        "scenes": list(_scene_figures(data)),
    }


def accuracy_gates(figures: dict[str, Any]) -> list[Check]:
    loss = max(own["auroc_loss"]["value"] for own in figures["classes"].values())
    return [
        Check(
            "int8 keeps the AUROC",
            loss <= MAX_AUROC_LOSS,
            f"the worst class loses {loss:.2f} points (limit {MAX_AUROC_LOSS})",
        ),
        decisions_gate(figures["changed_decisions"]["count"], figures["windows"]),
    ]
