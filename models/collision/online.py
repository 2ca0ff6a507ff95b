"""Online learning: which recent windows to learn from, and retraining on them."""

from dataclasses import replace
from typing import Any

import numpy as np

from radarc.data.split import TEST, THRESHOLDS, TRAIN
from radarc.dsp.base import Spec
from radarc.errors import InputError
from radarc.ir.graph import Array
from radarc.models.checkpoint import Checkpoint
from radarc.models.checkpoint_source import trained
from radarc.models.collision.family import FAMILY
from radarc.models.collision.labels import AHEAD_S, COLLISION
from radarc.models.labelled import Labelled, TrainingSet
from radarc.models.training import Curve

_STRETCH_S = 8.0
_ROLES = (TRAIN, TRAIN, THRESHOLDS, TRAIN, TEST)  # of the stretches, in turn
_LEAST_COLLISIONS = 5


def split_in_time(windows: Labelled, spec: Spec) -> dict[str, Labelled]:
    """Recent data may be one long recording, so stretches of it take turns, with gaps between."""
    length = round(_STRETCH_S / spec.hop_s)
    stretch, place = np.divmod(np.arange(len(windows)), length)
    apart = place >= (spec.window_s + AHEAD_S) / spec.hop_s
    roles = np.array(_ROLES)[stretch % len(_ROLES)]
    parts = {role: replace(windows, recording=stretch)[apart & (roles == role)] for role in _ROLES}
    fewest = min(np.sum(own.label == COLLISION) for own in parts.values()) * spec.hop_s / AHEAD_S
    if fewest < _LEAST_COLLISIONS:
        found = np.sum(windows.label == COLLISION) * spec.hop_s / AHEAD_S
        raise InputError(
            f"The data has about {found:.0f} collisions. Adapting takes about "
            f"{2 * _LEAST_COLLISIONS * len(_ROLES)}, so that {_LEAST_COLLISIONS} can test it. "
            "Record more."
        )
    return parts


def most_uncertain(logits: Array, threshold: float, share: float) -> Array:
    """The indices of the windows whose logits are nearest to the threshold."""
    return np.sort(
        np.argsort(np.abs(logits - threshold), kind="stable")[: round(share * len(logits))]
    )


def retrained(
    start: Checkpoint, chosen: Labelled, validation: Labelled, seed: int = 0
) -> tuple[Any, Curve]:
    data = TrainingSet(chosen, chosen.images[:0], validation)
    recipe = replace(FAMILY.fine_tuning, batch=FAMILY.recipes[start.description.size].batch)
    return trained(start.description, start, data, recipe, seed)
