"""A user's network in integers, against the same in float."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from radarc.ir.graph import Array, sample_count
from radarc.report.layers import snr_db
from radarc.runtime.checks import Check

MAX_CHANGED_DECISIONS = 2.0  # per cent
RESHAPING_GATE = "the smaller model is still of use"
_LISTED = 12
LEAST_SNR_DB = 6  # Below it the error is half the size of the output.
MAX_RESHAPING_LOSS = 5  # points of AUROC
LOW_SNR_DB = 20  # an error of a tenth of the signal


def _has_classes(output: Array) -> bool:
    return output.ndim == 2 and output.shape[1] > 1


def error_figures(
    exact: Mapping[str, Array], found: Mapping[str, Array], data: str
) -> dict[str, Any]:
    """`data` says where the samples are from."""
    outputs = {}
    for name, wanted in exact.items():
        error = found[name].astype(np.float64) - wanted
        power, same = float(np.mean(error**2)), None
        if _has_classes(wanted):
            same = 100 * float(np.mean(wanted.argmax(axis=1) == found[name].argmax(axis=1)))
        outputs[name] = {
            "range": [float(wanted.min()), float(wanted.max())],
            "rms": power**0.5,
            "largest": float(np.abs(error).max()),
            "snr_db": snr_db(wanted, power),
            "is_large": power > 0 and snr_db(wanted, power) < LOW_SNR_DB,
            "same_top_class": same,
        }
    return {"data": data, "samples": sample_count(exact), "outputs": outputs}


def worst_snr_db(figures: Mapping[str, Any]) -> float:
    """An output that is always zero, and is given exactly, does not count."""
    return min((own["snr_db"] for own in figures["outputs"].values() if own["rms"]), default=99.0)


def worst_samples(
    exact: Mapping[str, Array], found: Mapping[str, Array], places: Array
) -> list[dict[str, Any]]:
    """In the first output: those whose top class changes, and then those with the most error."""
    name = next(iter(exact))
    wanted, got = (own[name].reshape(len(places), -1) for own in (exact, found))
    errors, has_classes = np.sqrt(np.mean((got - wanted) ** 2, axis=1)), _has_classes(exact[name])
    tops = np.stack([wanted.argmax(axis=1), got.argmax(axis=1)], axis=1) * has_classes
    return [
        {
            "sample": int(places[at]),
            "rms": float(errors[at]),
            "top": tops[at].tolist() if has_classes else None,
        }
        for at in np.lexsort((-errors, tops[:, 0] == tops[:, 1]))[:_LISTED]
    ]


def decisions_gate(changed: int, total: int) -> Check:
    share = 100 * changed / total
    detail = f"{changed} of {total} change: {share:.2f}% (limit {MAX_CHANGED_DECISIONS:g}%)"
    return Check("int8 keeps the decisions", share <= MAX_CHANGED_DECISIONS, detail)
