"""`radarc evaluate`: how well a checkpoint or a bundle does on recordings that it has not seen."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, pairwise, permutations
from pathlib import Path
from typing import Any

import numpy as np

from radarc.data.dataset import Clip, Entry
from radarc.data.split import THRESHOLDS, TRAIN
from radarc.errors import InputError
from radarc.models.recorded import Windows
from radarc.pipeline.detector import Detector, bundle_detector, checkpoint_detector
from radarc.progress import announce
from radarc.report.evaluation import Change, Scored, delay_figures, paper_tables, usage_figures
from radarc.report.pictures import check_picture_path, picture_path, save_picture
from radarc.report.plots import roc_plots
from radarc.runtime.features import compiled_windows, front_end_library

_MAX_JOINS = 60
_WATCHED_WINDOWS = 4  # after a change, and the hold time


def evaluate(
    model: str | Path,
    data: str | Path,
    *,
    radar: str | Path | None = None,
    params: str | Path | None = None,
    output: str | Path | None = None,
) -> dict[str, Any]:
    """Recordings that trained the model or fitted its thresholds are left out.

    `output` is where the ROC curves go, as a PNG.
    """
    is_bundle = Path(model).is_dir() and (model != "hood" or Path(model, "manifest.json").exists())
    if params and not is_bundle:
        raise InputError("--params belongs to a bundle. Leave it out, or give the bundle.")
    picture = check_picture_path(output) if output else picture_path("roc", Path(model), Path(data))
    detector = (
        bundle_detector(Path(model), params or True) if is_bundle else checkpoint_detector(model)
    )
    entries = detector.unseen(data, (TRAIN, THRESHOLDS), radar)
    spec, head, nobody = detector.spec, detector.head, detector.nobody
    classes, scored = tuple(head.classes), detector.score(entries)
    announce("Without the sliding sum")
    single = detector.score(entries, replace(spec, hop_frames=1, window_hops=1))
    single = single[
        np.isin(single.recording + 1j * single.time_s, scored.recording + 1j * scored.time_s)
    ]
    changes, origin = list(_recorded_changes(entries, scored, nobody)), "within recordings"
    if not changes:
        changes, origin = (
            list(islice(_joined_changes(entries, detector), _MAX_JOINS)),
            "joined recordings",
        )
    announce("Estimating intervals")
    ranked = (scored.gated(head.min_contrast), single.gated(head.min_contrast))
    save_picture(roc_plots(*ranked, classes, nobody), picture)
    return {
        "provenance": detector.provenance,
        "precision": detector.precision,
        "data": "simulated" if all(entry.is_simulated for entry in entries) else "recorded",
        "recordings": len(entries),
        "windows": int(np.sum(scored.label != "")),
        "thresholds": {
            name: t * spec.score_per_error for name, t in zip(classes, head.thresholds, strict=True)
        },
        **paper_tables(*ranked, classes, nobody),
        **usage_figures(scored, head, spec, nobody),
        **delay_figures(changes, origin),
        "picture": str(picture),
    }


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


def _joined_changes(entries: Sequence[Entry], detector: Detector) -> Iterator[Change]:
    """One recording played on from another of the same room."""
    spec, nobody = detector.spec, detector.nobody
    library, period = front_end_library(spec), spec.radar.frame_period_s
    lead = spec.window_frames + spec.hop_frames * (detector.head.hold_frames // spec.hop_frames)
    watch = _WATCHED_WINDOWS * spec.window_frames + min(
        detector.head.hold_frames, 20 * spec.window_frames
    )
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
        yield Change(times, detector.judge(windows)[2], before.label == nobody)
