"""Labels from an IMU: a window is a collision's if that comes within 400 ms of its end."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from radarc.errors import InputError
from radarc.ir.graph import Array
from radarc.progress import announce

COLLISION, NO_COLLISION = "collision", "no_collision"
AHEAD_S = 0.4
_IMPACT_M_S2 = 5.0  # Braking stays far below this, and a stop from 0.5 m/s within 50 ms above.
_SEPARATE_S = 0.5


def impact_times(times: Array, forward: Array) -> Array:
    """The peaks of deceleration. An offset, such as a share of gravity, makes no difference."""
    from scipy.signal import find_peaks

    step = float(np.median(np.diff(times)))
    peaks, _ = find_peaks(
        np.median(forward) - forward, _IMPACT_M_S2, distance=max(_SEPARATE_S / step, 1)
    )
    return times[peaks] - step  # The impact began within the interval before.


def check_logs(logs: Mapping[Path, tuple[Array, Array]]) -> None:
    """A log in other units, or of another axis, would label everything as harmless."""
    counts = {path: len(impact_times(*log)) for path, log in logs.items()}
    announce(f"The IMU logs show {sum(counts.values())} impacts")
    without = {path: logs[path] for path, count in counts.items() if not count}
    for path, (times, forward) in without.items():
        if len(impact_times(times, -forward)):
            raise InputError(
                f"The IMU log of {path} has peaks of acceleration, and none of deceleration. Make "
                "ax point forwards."
            )
    if without:
        peak = max(np.median(forward) - forward.min() for _, forward in without.values())
        note = (
            f"{len(without)} of {len(logs)} logs, such as that of {next(iter(without))}, show no "
            f"impact: their strongest deceleration is {peak:.2g}, and one takes {_IMPACT_M_S2:g} "
            "m/s^2. If they are in g, name the column ax_g."
        )
        if len(without) == len(logs):
            raise InputError(note)
        announce(note)


def time_to_impact(ends_s: Array, impacts: Array) -> Array:
    """Infinite after the last."""
    return np.append(impacts, np.inf)[np.searchsorted(impacts, ends_s)] - ends_s


def window_labels(ends_s: Array, times: Array, forward: Array) -> Array:
    """A label is empty where the log does not reach far enough to tell."""
    soon = time_to_impact(ends_s, impact_times(times, forward)) <= AHEAD_S
    covered = (ends_s >= times[0]) & (ends_s + AHEAD_S <= times[-1])
    return np.where(soon, COLLISION, np.where(covered, NO_COLLISION, ""))


def imu_path(recording: Path) -> Path:
    path = recording.with_suffix(".imu.csv")
    if not path.is_file():
        raise InputError(
            f"{path} is missing. Each recording needs its IMU log beside it, with the columns time "
            "and ax."
        )
    return path


def best_f1(logits: Array, truth: Array) -> tuple[float, float]:
    """The best F1 of any threshold, and the least logit that then counts as a collision."""
    levels, places = np.unique(-logits.astype(float), return_inverse=True)
    hits, alarms = np.bincount(places, truth).cumsum(), np.bincount(places).cumsum()
    f1 = 2 * hits / (alarms + truth.sum())
    return float(f1.max()), -float(levels[f1.argmax()])


def f1_score(alarms: Array, truth: Array) -> float:
    return float(2 * np.sum(alarms & truth) / max(alarms.sum() + truth.sum(), 1))
