"""What quantization cost: out-of-distribution metrics and changed decisions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from radarc.data.dataset import NO_DISTURBER
from radarc.ir.graph import Array
from radarc.models.labelled import Words
from radarc.report.judged import Judged, negatives_among
from radarc.report.metrics import auroc, estimate, metric_draws, metric_estimates, rate
from radarc.runtime.checks import Check

MAX_AUROC_LOSS = 0.5  # points
_LISTED_CHANGES = 30


@dataclass(frozen=True)
class HeldOut:
    classes: tuple[str, ...]
    label: Array  # a class, or something else where nobody is present
    activity: Array
    disturber: Array  # "" if there is none or it is not known; NO_DISTURBER in an empty room
    recording: Array
    seen_disturbers: tuple[str, ...] | None  # in training, where that is known
    by_precision: dict[str, Judged]  # "float" and "int8"
    words: Words = field(default_factory=Words)
    quality: dict[str, dict[str, float]] = field(default_factory=dict)  # by name and precision

    @property
    def nobody(self) -> Array:
        return ~np.isin(self.label, self.classes)

    @property
    def disturber_alone(self) -> Array:
        return negatives_among(self.nobody, self.disturber)


def scene_name(content: str) -> str:
    return {NO_DISTURBER: "empty room", "": "nobody"}.get(content, content.replace("_", " "))


def _class_figures(data: HeldOut, index: int) -> dict[str, Any]:
    members = data.label == data.classes[index]
    chosen = members | data.disturber_alone
    figures: dict[str, Any] = {}
    aurocs = []
    for precision, judged in data.by_precision.items():
        scores, person = judged.scores[chosen, index], members[chosen]
        draws = metric_draws(scores, person, data.recording[chosen])
        figures[precision] = metric_estimates(scores, person, draws)
        figures[precision]["threshold"] = float(judged.thresholds[index])
        for name, alone in (("auroc_alone", True), ("auroc_with_disturber", False)):
            people = members & ((data.disturber == "") == alone)
            figures[precision][name] = auroc(judged.scores[:, index], people, data.disturber_alone)
        aurocs.append(draws[:, 0])
    loss = figures["float"]["auroc"]["value"] - figures["int8"]["auroc"]["value"]
    return {**figures, "auroc_loss": estimate(loss, aurocs[0] - aurocs[1])}


def _scene_figures(data: HeldOut) -> Iterator[dict[str, Any]]:
    has_company = bool(np.any(~data.nobody & (data.disturber != "")))
    groups = [
        (
            activity + company * has_company,
            (data.activity == activity) & ((data.disturber == "") == alone),
        )
        for activity in sorted(set(data.activity) - {""})
        for company, alone in ((", alone", True), (", with a disturber", False))
    ]
    for kind in sorted(set(data.disturber)):
        unseen = data.seen_disturbers and kind not in (*data.seen_disturbers, NO_DISTURBER)
        name = scene_name(kind) + (" (never seen in training)" if unseen else "")
        groups.append((name, data.nobody & (data.disturber == kind)))
    for name, windows in groups:
        if not windows.any():
            continue
        person = not data.nobody[windows].any()
        shares = {p: 100 * float(j.presence[windows].mean()) for p, j in data.by_precision.items()}
        aurocs = {
            cls: auroc(data.by_precision["int8"].scores[:, i], data.label == cls, windows)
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


def _changed_windows(data: HeldOut) -> list[dict[str, Any]]:
    """The farthest from a threshold first: those are the least a matter of chance."""
    exact, integer = data.by_precision["float"], data.by_precision["int8"]
    (changed,) = np.nonzero(exact.verdicts != integer.verdicts)
    margins = {precision: judged.margins for precision, judged in data.by_precision.items()}
    order = np.argsort(-np.abs(margins["float"][changed]), kind="stable")[:_LISTED_CHANGES]
    return [
        {
            "window": int(at),
            "recording": int(data.recording[at]),
            "scene": scene_name(data.disturber[at] if data.nobody[at] else data.activity[at]),
            "verdicts": {p: j.verdict_names[j.verdicts[at]] for p, j in data.by_precision.items()},
            "margins": {precision: float(own[at]) for precision, own in margins.items()},
        }
        for at in changed[order]
    ]


def reshaping_figures(data: HeldOut, original: Judged) -> dict[str, Any]:
    """All that the integer model loses against the float model that it was reshaped from."""
    both = replace(data, by_precision={**data.by_precision, "float": original})
    classes = {name: _class_figures(both, index) for index, name in enumerate(data.classes)}
    return {
        "changed": 100 * float(np.mean(original.verdicts != data.by_precision["int8"].verdicts)),
        "classes": {
            name: {"original": own["float"]["auroc"]["value"], "auroc_loss": own["auroc_loss"]}
            for name, own in classes.items()
        },
    }


def accuracy_figures(data: HeldOut, origin: str) -> dict[str, Any]:
    changed = 100.0 * (data.by_precision["float"].verdicts != data.by_precision["int8"].verdicts)
    presence = data.by_precision["int8"].presence
    groups = {
        data.words.members: ~data.nobody,
        data.words.others: data.disturber_alone,
        data.words.empty.replace(" ", "_"): data.nobody & ~data.disturber_alone,
    }
    return {
        "data": origin,
        "words": vars(data.words),
        "quality": data.quality,
        "windows": len(data.label),
        "recordings": len(set(data.recording)),
        "classes": {name: _class_figures(data, i) for i, name in enumerate(data.classes)},
        "changed_decisions": {
            **rate(changed, data.recording, 1),
            "count": int(np.count_nonzero(changed)),
        },
        "changed_windows": _changed_windows(data),
        "int8_presence": {
            name: 100 * float(presence[g].mean()) for name, g in groups.items() if g.any()
        },
        "scenes": list(_scene_figures(data)),
    }


def worst_auroc_loss(figures: Mapping[str, Any]) -> float:
    return max(own["auroc_loss"]["value"] for own in figures["classes"].values())


def auroc_gate(
    figures: dict[str, Any], name: str = "int8 keeps the AUROC", limit: float = MAX_AUROC_LOSS
) -> Check:
    loss = worst_auroc_loss(figures)
    return Check(name, loss <= limit, f"the worst class loses {loss:z.2f} points (limit {limit})")
