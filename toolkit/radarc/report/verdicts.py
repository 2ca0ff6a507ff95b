"""Figures of the heads that name what they see, in per cent."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from radarc.data.dataset import NO_DISTURBER
from radarc.dsp.identity import IdentityHead
from radarc.ir.graph import Array
from radarc.report.evaluation import Scored
from radarc.report.metrics import rate


def _share(events: Array, among: Array, scored: Scored) -> dict[str, Any] | None:
    return rate(events[among], scored.recording[among], 100) if among.any() else None


def identity_figures(scored: Scored, head: IdentityHead, nobody: str) -> dict[str, Any]:
    classes, main = np.array(head.classes), head.parts(scored.values)[1]
    members, faceless = (
        np.isin(scored.label, classes) & ~scored.fault,
        scored.disturber == NO_DISTURBER,
    )
    single = np.array([head.rejection, *classes])[head.verdicts(scored.values, scored.contrast)]
    # A vote needs its frames, so a recording's first few cannot count against it.
    starts = np.flatnonzero(np.diff(scored.recording, prepend=-1))
    age = (
        np.arange(len(single))
        - starts[np.searchsorted(starts, np.arange(len(single)), "right") - 1]
    )

    def errors(decided: Array, counted: Array) -> dict[str, Any]:
        accepted, others = np.isin(decided, classes), scored.of_label(nobody) & counted
        return {
            "strangers_accepted": _share(accepted, others & ~faceless, scored),
            "no_face_accepted": _share(accepted, others & faceless, scored),
            "members_rejected": _share(~accepted, members & counted, scored),
            "members_mistaken": _share(
                accepted & (decided != scored.label), members & counted, scored
            ),
        }

    named = classes[head.likeliest(scored.values)]
    return {
        "accuracy": _share(named == scored.label, members, scored),
        "accuracy_without_leaves": _share(
            classes[main.argmin(axis=1)] == scored.label, members, scored
        ),
        "confusion": {
            own: {
                other: int(np.sum(scored.of_label(own) & (named == other)))
                for other in head.classes
            }
            for own in head.classes
        },
        "per_frame": errors(single, age >= 0),
        "voted": errors(scored.decided, age >= head.vote_frames - 1),
        "votes": [head.votes_needed, head.vote_frames],
    }


def alarm_figures(scored: Scored, classes: Sequence[str], nobody: str) -> dict[str, Any]:
    due, quiet = np.isin(scored.label, classes) & ~scored.fault, scored.of_label(nobody)
    right = scored.decided == scored.label
    alarms = int(np.sum(scored.present & (due | quiet)))
    return {
        "f1": 200 * float(np.sum(right & due) / max(alarms + int(due.sum()), 1)),
        "detected": _share(right, due, scored),
        "false_alarms": _share(scored.present, quiet, scored),
    }
