"""`radarc calibrate`: a bundle's thresholds for one site, as a file that needs no rebuild."""

import json
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from radarc.data.split import TEST, TRAIN
from radarc.dsp.base import Spec
from radarc.dsp.head import ReconstructionHead, hold_frames
from radarc.dsp.parameters import PARAMS_MAGIC, PARAMS_VERSION, encode_parameters
from radarc.errors import InputError
from radarc.models.data import origin_of
from radarc.models.scoring import accepting_threshold
from radarc.pipeline.detector import Detector, bundle_detector, notes_path
from radarc.pipeline.load import open_manifest
from radarc.progress import announce
from radarc.report.evaluation import Scored, count_alarms, usage_figures
from radarc.storage import write_bytes_whole

_MIN_WINDOWS, _ACCEPTANCE = 10, 0.9
_GENEROUS = 0.99  # the acceptance from which a false-alarm rate lowers the thresholds


def calibrate(
    bundle: str | Path,
    data: str | Path,
    output: str | Path | None = None,
    *,
    accept: float | None = None,
    false_alarms: float | None = None,
    max_range: float | None = None,
    hold: float | None = None,
    radar: str | Path | None = None,
) -> dict[str, Any]:
    """Writes the parameters, by default as NAME.params in the bundle, where `run` finds them.

    Each class accepts the share `accept` of its windows. With `false_alarms`, all thresholds then
    go down until the recordings of nobody raise at most that many an hour. `max_range` is in metres
    and `hold` in seconds. Every call starts from the bundle's built-in settings.
    """
    if accept is not None and not 0 < accept <= 1:
        raise InputError(f"--accept is a share above 0 and at most 1, such as 0.9, not {accept:g}.")
    if false_alarms is not None and not 0 <= false_alarms < math.inf:
        raise InputError(f"--false-alarms is a number an hour, 0 or more, not {false_alarms:g}.")
    manifest = open_manifest(Path(bundle))
    path = Path(output or Path(bundle, f"{manifest['name']}.params"))
    _check_destination(path)
    detector = bundle_detector(Path(bundle), params=False)
    if "identity" not in manifest["pipeline"]:
        raise InputError(f"{bundle} cannot load parameter files. Export it again.")
    spec, head = detector.spec, detector.head
    if not isinstance(head, ReconstructionHead):
        raise InputError(
            "This command takes a bundle that rebuilds its inputs, such as HOOD's or MCROOD's. "
            f"To fit the thresholds of {bundle}, export it again with --data."
        )
    head = replace(head, range_rows=_rows(max_range, spec))
    head = head if hold is None else replace(head, hold_frames=hold_frames(hold, spec))
    detector = replace(detector, head=head)
    entries = detector.unseen(detector.read(data, radar), (TRAIN, TEST))
    scored = detector.score(entries)
    if false_alarms is None:
        head = _accepting(
            head,
            detector,
            scored,
            accept or _ACCEPTANCE,
            must_fit=accept is not None or not (max_range or hold is not None),
        )
    else:
        head = _accepting(head, detector, scored, accept or _GENEROUS, must_fit=accept is not None)
        head = _quiet(head, scored[scored.of_label(detector.nobody)], false_alarms, detector)
    fitted = replace(detector, head=head).score(entries)
    classes = {}
    for index, name in enumerate(head.classes):
        own = fitted[fitted.of_label(name) & fitted.in_range]
        classes[name] = {
            "threshold": head.thresholds[index] * spec.score_per_error,
            "built_in": detector.head.limits[index] * spec.score_per_error,
            "windows": len(own.label),
            "accepted": 100 * float(head.accepts(own.errors, own.contrast).mean())
            if len(own.label)
            else None,
        }
    result = {
        "radarc_params": PARAMS_VERSION,
        "data": origin_of(entries),
        "classes": classes,
        "max_range_m": (head.range_rows or spec.image_shape[0])
        * spec.max_range_m
        / spec.image_shape[0],
        "hold_s": head.hold_frames * spec.radar.frame_period_s,
        **usage_figures(fitted, head, spec, detector.nobody),
        "recordings": [entry.fingerprint for entry in entries],
    }
    encoded = encode_parameters(head, int(manifest["pipeline"]["identity"], 16), early_exit=0)
    write_bytes_whole(notes_path(path), f"{json.dumps(result, indent=2)}\n".encode())
    write_bytes_whole(path, encoded)
    return {**result, "path": str(path)}


def _check_destination(path: Path) -> None:
    for own, start in ((path, PARAMS_MAGIC), (notes_path(path), b'{\n  "radarc_params"')):
        if own.exists():
            with own.open("rb") as file:
                if file.read(64).replace(b"\r", b"").startswith(start):
                    continue
            raise InputError(f"{own} exists and is not from `radarc calibrate`. Choose another -o.")


def _rows(max_range: float | None, spec: Spec) -> int:
    if max_range is None:
        return 0
    row_m = spec.max_range_m / spec.image_shape[0]
    if not 2 * row_m <= max_range < math.inf:
        raise InputError(f"--max-range must be at least {2 * row_m:.2f} metres, not {max_range:g}.")
    if max_range >= spec.max_range_m:
        announce(f"This bundle sees no further than {spec.max_range_m:.2f} m as it is.")
    return min(int(max_range / row_m + 1e-6), spec.image_shape[0]) % spec.image_shape[0]


def _accepting(
    head: ReconstructionHead, detector: Detector, scored: Scored, share: float, must_fit: bool
) -> ReconstructionHead:
    """A class that the site has no recordings of keeps its threshold."""
    spec, thresholds = detector.spec, list(head.thresholds)
    seconds = spec.window_s + (_MIN_WINDOWS - 1) * spec.hop_s
    if must_fit and not np.isin(scored.label, list(head.classes)).any():
        raise InputError(
            f"An acceptance rate needs {seconds:.0f} s of {' or '.join(head.classes)}, and the "
            "data has none. Record that, or fit to --false-alarms."
        )
    for index, name in enumerate(head.classes):
        # People beyond the range would only drive the threshold up.
        own = scored[scored.of_label(name) & scored.in_range]
        # Nothing moves within range in the others, so no threshold could accept them.
        errors = own.errors[own.contrast >= head.min_contrast, index]
        if len(errors) >= _MIN_WINDOWS:
            thresholds[index] = accepting_threshold(
                errors, min(share * len(own.label) / len(errors), 1)
            )
        elif scored.of_label(name).any():
            raise InputError(
                f"There is too little of {name}: {len(errors)} windows with motion in range, and a "
                f"threshold needs {_MIN_WINDOWS} ({seconds:.0f} s in one recording). Record "
                f"more{', or raise --max-range' if head.range_rows else ''}."
            )
    return replace(head, thresholds=tuple(thresholds))


def _quiet(
    head: ReconstructionHead, nobody: Scored, rate: float, detector: Detector
) -> ReconstructionHead:
    """The highest thresholds, in their present ratio, up to which alarms stay few enough."""
    spec = detector.spec
    hours = len(nobody.label) * spec.hop_s / 3600
    needed = max(1 / rate if rate else 0, _MIN_WINDOWS * spec.hop_s / 3600)
    if hours < needed:
        remedy = ", or give --false-alarms 0 for none on this data" if rate else ""
        raise InputError(
            f"To show {rate:g} false alarms an hour takes {60 * needed:.1f} minutes of "
            f"{detector.nobody} that have not tested the model, and the data has "
            f"{60 * hours:.1f}. Record more{remedy}."
        )
    moving = nobody[nobody.contrast >= head.min_contrast]
    ratios = (moving.errors / np.maximum(head.thresholds, 1)).min(axis=1)
    for ratio in np.unique(ratios[ratios <= 1]):
        if count_alarms(moving[ratios <= ratio], head, spec).sum() > rate * hours:
            below = (max(math.ceil(ratio * own - 1e-6) - 1, 0) for own in head.thresholds)
            return replace(head, thresholds=tuple(below))
    return head
