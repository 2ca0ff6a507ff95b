"""`radarc evaluate`: how well a checkpoint or a bundle does on recordings that it has not seen."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from radarc.data.dataset import Entry
from radarc.data.split import THRESHOLDS, TRAIN
from radarc.dsp.head import ReconstructionHead
from radarc.dsp.identity import IdentityHead
from radarc.dsp.spec import FrontEnd
from radarc.errors import InputError
from radarc.models import FAMILIES
from radarc.models.data import origin_of, recorded_windows, simulated_set
from radarc.pipeline.changes import changes_in
from radarc.pipeline.detector import Detector, bundle_detector, checkpoint_detector
from radarc.progress import announce
from radarc.report.evaluation import Scored, class_table, delay_figures, usage_figures
from radarc.report.pictures import check_picture_path, picture_path, save_picture
from radarc.report.plots import roc_plots
from radarc.report.verdicts import alarm_figures, identity_figures

_BASELINE_RECORDINGS = {"collision": 40}


def evaluate(
    model: str | Path,
    data: str | Path,
    *,
    radar: str | Path | None = None,
    params: str | Path | None = None,
    output: str | Path | None = None,
    baselines: bool = False,
) -> dict[str, Any]:
    """Recordings that trained the model or fitted its thresholds are left out.

    `output` is where the ROC curves go, as a PNG. `baselines` adds the papers' other methods.
    """
    is_bundle = Path(model).is_dir() and (
        model not in FAMILIES or Path(model, "manifest.json").exists()
    )
    if params and not is_bundle:
        raise InputError("--params belongs to a bundle. Leave it out, or give the bundle.")
    picture = check_picture_path(output) if output else picture_path("roc", Path(model), Path(data))
    detector = (
        bundle_detector(Path(model), params or True) if is_bundle else checkpoint_detector(model)
    )
    every = detector.read(data, radar)
    entries = detector.unseen(every, (TRAIN, THRESHOLDS))
    spec, head, nobody = detector.spec, detector.head, detector.nobody
    classes, scored = tuple(head.classes), detector.score(entries)
    ranked, ablations = scored.gated(head.min_contrast), _ablations(detector, entries, scored)
    others = _baselines(detector, every, entries, scored) if baselines else {}
    announce("Estimating intervals")
    save_picture(roc_plots(ranked, ablations | others, classes, nobody), picture)
    negatives = ranked.negatives(nobody)
    found = {
        "provenance": detector.provenance,
        "precision": "float" if detector.scorer.in_float else "int8",
        "data": origin_of(entries),
        "recordings": len(entries),
        "from_training_rooms": sum(
            e.room in detector.roles.get("training_rooms", ()) for e in entries
        ),
        "windows": int(np.sum(scored.label != "")),
        "thresholds": {
            c: t * head.score_unit(spec) for c, t in zip(classes, head.limits, strict=True)
        },
        "classes": class_table(ranked, classes, negatives),
        "disturbers": {
            k: class_table(ranked, classes, own) for k, own in ranked.by_disturber(nobody).items()
        },
        "ablations": {
            k: class_table(own, classes, own.negatives(nobody)) for k, own in ablations.items()
        },
        "baselines": {
            k: class_table(own, classes, own.negatives(nobody)) for k, own in others.items()
        },
        "picture": str(picture),
    }
    if isinstance(head, ReconstructionHead):
        delays = delay_figures(*changes_in(entries, scored, detector, head))
        return found | usage_figures(scored, head, spec, nobody) | delays
    if isinstance(head, IdentityHead):
        return found | {"identity": identity_figures(scored, head, nobody)}
    return found | {"alarms": alarm_figures(scored, classes, nobody)}


def _ablations(detector: Detector, entries: Sequence[Entry], scored: Scored) -> dict[str, Scored]:
    spec, head = detector.spec, detector.head
    if isinstance(head, IdentityHead):
        common = head.parts(scored.values)[0].repeat(len(head.classes), axis=1)
        return {"common leaf alone": replace(scored, errors=common).gated(head.min_contrast)}
    if not isinstance(spec, FrontEnd):
        return {}
    announce("Without the sliding sum")
    single = detector.score(entries, replace(spec, hop_frames=1, window_hops=1))
    same = np.isin(single.recording + 1j * single.time_s, scored.recording + 1j * scored.time_s)
    return {"no sliding sum": single[same].gated(head.min_contrast)}


def _baselines(
    detector: Detector, every: Sequence[Entry], entries: Sequence[Entry], scored: Scored
) -> dict[str, Scored]:
    """They train on the model's own training recordings, or like it on simulated ones."""
    from radarc.models.baselines import baseline_scores

    family, spec, classes = detector.family, detector.spec, tuple(detector.head.classes)
    if not family:
        raise InputError("--baselines is for the families, whose training data is known.")
    if trained_on := detector.roles.get(TRAIN):
        if not (own := [entry for entry in every if entry.fingerprint in trained_on]):
            raise InputError(
                "--baselines needs the recordings that the model was trained on. Add them to "
                "--data."
            )
        training = recorded_windows(family, own, spec)
    else:
        design = family.design("compact", spec.radar, spec.window_s)
        training = simulated_set(
            family, design, spec, TRAIN, _BASELINE_RECORDINGS.get(family.name, 600)
        ).true
    windows, labelled = (
        recorded_windows(family, entries, spec),
        scored[(scored.label != "") & ~scored.fault],
    )
    return {
        name: replace(labelled, errors=scores[:, None].repeat(len(classes), axis=1))
        for name, scores in baseline_scores(spec, classes, training, windows).items()
    }
