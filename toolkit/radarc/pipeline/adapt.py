"""`radarc adapt`: a collision bundle learns from recent data, if that makes it no worse."""

from inspect import signature
from pathlib import Path
from typing import Any

from radarc.data.split import TEST, THRESHOLDS, TRAIN
from radarc.errors import InputError
from radarc.models.checkpoint import Checkpoint, DataRecord
from radarc.models.checkpoint_source import finished
from radarc.models.collision.family import FAMILY
from radarc.models.collision.labels import COLLISION
from radarc.models.collision.online import most_uncertain, retrained, split_in_time
from radarc.models.data import origin_of, recorded_windows
from radarc.models.labelled import Labelled
from radarc.pipeline.detector import Detector, bundle_detector
from radarc.pipeline.export import ExportError, export
from radarc.pipeline.load import open_manifest
from radarc.pipeline.publish import check_destination, publish
from radarc.progress import announce
from radarc.report.metrics import auroc
from radarc.storage import staging

_LEAST_WINDOWS = 100
# A manifest must not be able to name a program to run, or a file to read or write.
_NEVER_KEPT = {"model", "target", "output", "name", "cc", "radar", "data", "size", "window", "hop"}
_NEVER_KEPT |= {"hold", "example_inputs", "front_end", "head"}


def adapt(
    bundle: str | Path,
    data: str | Path,
    *,
    share: float = 0.2,
    radar: str | Path | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """Retrains on the most uncertain `share` of the data's training part.

    The bundle is replaced only if the new one passes its checks, and neither its AUC nor its F1
    on the held-out part is lower. `replaced` in the result says whether it was.
    """
    if not 0 < share <= 1:
        raise InputError(f"--share is above 0 and at most 1, such as 0.2, not {share:g}.")
    folder = Path(bundle).resolve()
    manifest = open_manifest(folder)
    stored = folder / f"{manifest['name']}.safetensors"
    if manifest.get("family") != FAMILY.name or not stored.is_file():
        raise InputError(
            f"{bundle} is no collision bundle with its checkpoint. Make one with `radarc export "
            "collision`."
        )
    check_destination(folder, [Path(data)])
    options = manifest.get("options", {})
    if foreign := options.keys() - (signature(export).parameters.keys() - _NEVER_KEPT):
        raise InputError(
            f"The manifest of {bundle} has the option {min(foreign)!r}. Export it again."
        )
    start, deployed = Checkpoint.load(stored), bundle_detector(folder, params=False)
    entries = deployed.unseen(deployed.read(data, radar), [TRAIN])
    parts = split_in_time(recorded_windows(FAMILY, entries, deployed.spec), deployed.spec)
    scores = deployed.head.scores(deployed.scorer.values(deployed.head, parts[TRAIN].images))
    chosen = parts[TRAIN][most_uncertain(scores[:, 0], deployed.head.limits[0], share)]
    if len(chosen) < _LEAST_WINDOWS:
        raise InputError(
            f"--share {share:g} leaves {len(chosen)} windows, and retraining needs "
            f"{_LEAST_WINDOWS}. Raise it."
        )
    announce(f"Retraining on the {len(chosen)} most uncertain of {len(parts[TRAIN])} windows")
    network, curve = retrained(start, chosen, parts[THRESHOLDS], seed)

    design, origin = start.description, origin_of(entries)
    seen = [*deployed.roles.get(TRAIN, ()), *(entry.fingerprint for entry in entries)]
    record = DataRecord(
        origin=origin, split_by="time", roles={TRAIN: seen, THRESHOLDS: [], TEST: []}
    )
    provenance = f"{design.provenance.partition('; adapted')[0]}; adapted to {origin} data"
    checkpoint = finished(network, design, parts, data=record, provenance=provenance, curve=curve)
    result: dict[str, Any] = {
        "data": origin,
        "trained_on": len(chosen),
        "held_out": len(parts[TEST]),
    }
    result |= {"before": _figures(deployed, parts[TEST]), "after": None, "failed_check": None}
    with staging(folder) as draft:
        checkpoint.save(path := draft.with_name(f"{draft.name}.safetensors"))
        try:
            export(path, manifest["target"], draft, name=manifest["name"], **options)
        except ExportError as error:
            return {**result, "failed_check": str(error), "replaced": False}
        result["after"] = _figures(bundle_detector(draft, params=False), parts[TEST])
        if is_better := all(result["after"][name] >= own for name, own in result["before"].items()):
            publish(draft, folder)
    return {**result, "replaced": is_better}


def _figures(detector: Detector, windows: Labelled) -> dict[str, float]:
    values, due = detector.scorer.values(detector.head, windows.images), windows.label == COLLISION
    area = auroc(detector.head.scores(values)[:, 0], due, ~due)
    return {"AUC": area or 0.0, **FAMILY.quality(detector.head, values, windows)}
