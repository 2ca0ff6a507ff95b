"""Which recordings train, which fit thresholds and which test. No room serves two of those."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from radarc.data.dataset import Entry
from radarc.errors import InputError

TRAIN, THRESHOLDS, TEST = "train", "thresholds", "test"
_ROLES = (TRAIN, THRESHOLDS, TEST)
_STARTS, _SWEEPS = 12, 8


@dataclass(frozen=True)
class Demand:
    """For each role: the share of one label's windows to aim for, and the fewest to accept."""

    shares: tuple[float, float, float]
    least: tuple[int, int, int]


@dataclass(frozen=True)
class Split:
    by: str  # "room" or "recording"
    roles: dict[str, list[Entry]]


def _assign(
    windows: NDArray[np.int64], demands: Sequence[Demand], free: NDArray[np.bool_]
) -> NDArray[np.int64] | None:
    """A role for each group, given (groups, labels) windows. Those that are not free train."""
    totals = np.maximum(windows.sum(axis=0), 1)
    wanted = np.array([demand.shares for demand in demands]).T
    least = np.array([demand.least for demand in demands]).T
    allowed, rng = np.flatnonzero(wanted.any(axis=1)), np.random.default_rng(0)

    def cost(sums: NDArray[np.int64]) -> float:
        shortfall = np.maximum(least - sums, 0) / np.maximum(least, 1)
        return float(
            np.sum((sums / totals - wanted) ** 2) + 100 * np.sum(shortfall + (shortfall > 0))
        )

    def settle(roles: NDArray[np.int64]) -> tuple[float, NDArray[np.int64], NDArray[np.int64]]:
        one = np.eye(3, dtype=np.int64)[:, :, None]
        sums = np.sum(one[roles] * windows[:, None], axis=0)
        for group in np.tile(rng.permutation(np.flatnonzero(free)), _SWEEPS):
            sums -= one[roles[group]] * windows[group]
            roles[group] = min(allowed, key=lambda role: cost(sums + one[role] * windows[group]))
            sums += one[roles[group]] * windows[group]
        return cost(sums), roles, sums

    starts = (
        rng.choice(allowed, len(windows)) * free
        for _ in range(_STARTS if len(windows) < 200 else 1)
    )
    _, roles, sums = min(map(settle, starts), key=lambda found: found[0])
    return roles if np.all(sums >= least) else None


def split_dataset(
    entries: Sequence[Entry],
    windows: Sequence[Mapping[str, int]],
    demands: Mapping[str, Demand],
    window_s: tuple[float, float],
    trained_on: Collection[str] = (),
) -> Split:
    """By room where the rooms allow that, and otherwise by recording.

    `windows` counts each entry's by label, and `window_s` is their length and their spacing.
    Recordings that the weights have seen, by fingerprint, can only train.
    """
    counts = np.array([[own.get(label, 0) for label in demands] for own in windows]).reshape(
        -1, len(demands)
    )
    options = {"recording": [entry.fingerprint for entry in entries]}
    if any(entry.room for entry in entries):
        options = {"room": [entry.room or entry.fingerprint for entry in entries], **options}
    for by, keys in options.items():
        groups = np.array(
            list(map({key: i for i, key in enumerate(dict.fromkeys(keys))}.get, keys))
        )
        members = np.equal.outer(np.arange(groups.max() + 1), groups)
        free = ~(members @ np.array([entry.fingerprint in trained_on for entry in entries]))
        roles = _assign(members @ counts, list(demands.values()), free)
        if roles is not None:
            chosen = roles[groups]
            return Split(
                by,
                {
                    r: [e for e, own in zip(entries, chosen, strict=True) if own == i]
                    for i, r in enumerate(_ROLES)
                },
            )
    raise InputError(_too_little(counts, demands, *window_s, bool(trained_on)))


def _too_little(
    counts: NDArray[np.int64],
    demands: Mapping[str, Demand],
    window_s: float,
    hop_s: float,
    some_seen: bool,
) -> str:
    lines = ["There is too little data. Each purpose needs recordings of its own:"]
    for own, (label, demand) in zip(counts.T, demands.items(), strict=True):
        needs = (
            f"{window_s + (least - 1) * hop_s:.3g} s to {purpose}"
            for least, purpose in zip(
                demand.least, ("train", "fit thresholds", "test"), strict=True
            )
            if least
        )
        recordings = np.count_nonzero(own)
        seconds = recordings * window_s + (own.sum() - recordings) * hop_s
        lines.append(
            f"  {label} needs {', '.join(needs)}, in {np.count_nonzero(demand.least)} or more "
            f"separate recordings; it has {seconds:.0f} s in {recordings} recordings"
        )
    lines.append(f"Record more. The first {window_s:.3g} s of each recording only fill the window.")
    return "\n".join(
        lines + ["Recordings that the weights were trained on serve for training only."] * some_seen
    )
