"""A detector's figures on a data set: the papers' tables, and what users count."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from radarc.dsp.base import Spec
from radarc.dsp.head import ReconstructionHead
from radarc.ir.graph import Array
from radarc.report.accuracy import scene_name
from radarc.report.judged import negatives_among
from radarc.report.metrics import metric_draws, metric_estimates, rate

ALARM_S = 60  # An alarm counts again for each further minute, so that "always on" is not just one.
_MAX_DISTURBERS = 20


@dataclass(frozen=True)
class Scored:
    """Every window of some recordings, in order."""

    values: Array  # the head's
    errors: Array  # (windows, classes): the scores that those give
    contrast: Array
    decided: Array  # the label, with any hold time or votes
    present: Array  # whether that is one of acceptance
    in_range: Array  # whether the strongest motion is within the maximum range
    fault: Array
    label: Array  # "" where no one label covers it
    disturber: Array
    recording: Array
    time_s: Array

    def __getitem__(self, chosen: Array) -> Scored:
        return Scored(*(values[chosen] for values in vars(self).values()))

    def of_label(self, label: str) -> Array:
        return (self.label == label) & ~self.fault

    def gated(self, min_contrast: int) -> Scored:
        """A window in which nothing moves gets the worst error, since no threshold accepts it."""
        still = self.contrast[:, None] < min_contrast
        return replace(self, errors=np.where(still, self.errors.max() + 1, self.errors))

    def negatives(self, nobody: str) -> Array:
        return negatives_among(self.of_label(nobody), self.disturber)

    def by_disturber(self, nobody: str) -> dict[str, Array]:
        own = self.of_label(nobody)
        kinds = sorted(set(self.disturber[own].tolist()))[:_MAX_DISTURBERS]
        return (
            {}
            if kinds == [""]
            else {scene_name(kind): own & (self.disturber == kind) for kind in kinds}
        )


@dataclass(frozen=True)
class Change:
    """The decisions around the moment, at time 0, when a person arrives or leaves."""

    time_s: Array
    present: Array
    arrives: bool


def class_table(scored: Scored, classes: Sequence[str], others: Array) -> dict[str, Any]:
    rows = {}
    for index, name in enumerate(classes):
        people = scored.of_label(name)
        if people.any() and others.any():
            chosen = people | others
            scores, person = scored.errors[chosen, index].astype(float), people[chosen]
            rows[name] = metric_estimates(
                scores, person, metric_draws(scores, person, scored.recording[chosen])
            )
    return rows


def count_alarms(accepted: Scored, head: ReconstructionHead, spec: Spec) -> Array:
    """For each accepted window, the alarms that it starts: 1 or 0."""
    joins_s = (head.hold_frames // spec.hop_frames + 1.5) * spec.hop_s
    starts = (np.diff(accepted.time_s, prepend=-np.inf) > joins_s) | (
        np.diff(accepted.recording, prepend=-1) != 0
    )
    since_start = accepted.time_s - accepted.time_s[starts][np.cumsum(starts) - 1]
    return starts | (np.diff(since_start // ALARM_S, prepend=0) > 0)


def usage_figures(
    scored: Scored, head: ReconstructionHead, spec: Spec, nobody: str
) -> dict[str, Any]:
    empty, occupied = (
        scored[scored.of_label(nobody)],
        scored[np.isin(scored.label, list(head.classes))],
    )
    minutes = spec.hop_s / 60
    false_alarms = missed = None
    if len(empty.label):
        accepted, alarms = head.accepts(empty.errors, empty.contrast), np.zeros(len(empty.label))
        alarms[accepted] = count_alarms(empty[accepted], head, spec)
        false_alarms = {
            "count": int(alarms.sum()),
            "minutes_watched": len(alarms) * minutes,
            "per_hour": rate(alarms, empty.recording, 60 / minutes),
            "percent_of_time": 100 * float(empty.present.mean()),
        }
        if not alarms.any():
            # No resample would have one either. This is the bound for a count of zero.
            false_alarms["per_hour"] = {
                "value": 0.0,
                "interval": [0.0, 3.69 * 60 / (len(alarms) * minutes)],
            }
    if len(occupied.label):
        missed = {
            "minutes": float(np.sum(~occupied.present)) * minutes,
            "minutes_watched": len(occupied.label) * minutes,
            "minutes_per_hour": rate(~occupied.present, occupied.recording, 60),
        }
    faults = float(np.sum(scored.fault & (scored.label != ""))) * minutes
    return {"false_alarms": false_alarms, "missed": missed, "sensor_fault_minutes": faults}


def delay_figures(changes: Sequence[Change], origin: str) -> dict[str, Any]:
    """Only changes count before which the decision was right. One never followed is the slowest."""
    figures: dict[str, Any] = {}
    for key, arrives in (("time_to_detect", True), ("time_to_release", False)):
        delays = []
        for change in changes:
            before, after = change.present[change.time_s <= 1e-6], change.time_s > 1e-6
            if change.arrives == arrives and len(before) and before[-1] != arrives and after.any():
                delays.append(
                    change.time_s[after & (change.present == arrives)].min(initial=np.inf)
                )
        followed = [float(delay) for delay in delays if np.isfinite(delay)]
        median = float(np.median(delays)) if delays else np.inf
        figures[key] = {
            "origin": origin,
            "changes": len(delays),
            "followed": len(followed),
            "median_s": median if np.isfinite(median) else None,
            "longest_s": max(followed, default=None),
        }
    return figures
