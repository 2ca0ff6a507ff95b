"""The moments at which a person arrives or leaves, with a detector's decisions around them."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise, permutations

import numpy as np

from radarc.data.dataset import Clip, Entry
from radarc.dsp.head import ReconstructionHead
from radarc.models.recorded import Windows
from radarc.pipeline.detector import Detector
from radarc.report.evaluation import Change, Scored
from radarc.runtime.features import compiled_windows, front_end_library

_MAX_JOINS = 60
_WATCHED_WINDOWS = 4  # after a change, and the hold time


def changes_in(
    entries: Sequence[Entry], scored: Scored, detector: Detector, head: ReconstructionHead
) -> tuple[list[Change], str]:
    """And where they come from."""
    if changes := list(_recorded_changes(entries, scored, detector.nobody)):
        return changes, "within recordings"
    return list(islice(_joined_changes(entries, detector, head), _MAX_JOINS)), "joined recordings"


def _recorded_changes(entries: Sequence[Entry], scored: Scored, nobody: str) -> Iterator[Change]:
    """Where a recording's spans go from nobody to a person, or back."""
    for number, entry in enumerate(entries):
        own = scored[scored.recording == number]
        for before, after in pairwise(entry.clips):
            if (before.label == nobody) != (
                after.label == nobody
            ) and after.start_s - before.end_s <= 1:
                watched = own[own.time_s <= after.end_s]
                yield Change(
                    watched.time_s - after.start_s, watched.present, before.label == nobody
                )


def _joined_changes(
    entries: Sequence[Entry], detector: Detector, head: ReconstructionHead
) -> Iterator[Change]:
    """One recording played on from another of the same room."""
    spec, nobody = detector.spec, detector.nobody
    library, period = front_end_library(spec), spec.radar.frame_period_s
    lead = spec.window_frames + spec.hop_frames * (head.hold_frames // spec.hop_frames)
    watch = _WATCHED_WINDOWS * spec.window_frames + min(head.hold_frames, 20 * spec.window_frames)
    clips = [
        (e, clip) for e in entries for clip in e.clips if clip.end_s - clip.start_s >= spec.window_s
    ]
    # Shuffled, so that the first few pairs are from many rooms.
    pairs = [
        (a, b) for a, b in permutations(clips[:300], 2)
        if a[0].room == b[0].room and (a[1].label == nobody) != (b[1].label == nobody)
    ]  # fmt: skip

    def frames(clip: Clip, most: int) -> range:
        whole = range(round(clip.start_s / period), int(clip.end_s / period + 1e-6))
        return whole[: min(most, len(whole) // spec.hop_frames * spec.hop_frames)]

    for index in np.random.default_rng(0).permutation(len(pairs)):
        (first, before), (second, after) = pairs[index]
        one, other = first.open(), second.open()
        if one.gaps or other.gaps:
            continue
        played = frames(before, min(lead, 4 * spec.window_frames))
        blocks = chain(one.blocks(played), other.blocks(frames(after, watch)))
        windows = Windows.of(compiled_windows(library, spec, blocks), spec)
        times = (windows.last + 1 - len(played)) * period
        yield Change(
            times, detector.judge(windows)[2] == head.label_names[1], before.label == nobody
        )
