"""A family's windows for each purpose, from the simulator or from a data set."""

from collections import Counter
from collections.abc import Mapping, Sequence, Sized
from dataclasses import replace

import numpy as np

from radarc.data.dataset import Entry
from radarc.data.split import TEST, THRESHOLDS, TRAIN, Split, split_dataset
from radarc.dsp.base import Spec
from radarc.dsp.head import SENSOR_FAULT, UNKNOWN
from radarc.errors import InputError
from radarc.ir.graph import Array
from radarc.models.checkpoint import MAX_CLASSES, DataRecord, Description
from radarc.models.examples import simulated_examples
from radarc.models.family import Family
from radarc.models.labelled import Labelled, TrainingSet
from radarc.models.recorded import dataset_windows
from radarc.progress import announce

_PURPOSES = {TRAIN: "training", THRESHOLDS: "calibration", TEST: "held-out"}


def simulated_set(
    family: Family, design: Description, spec: Spec, role: str, count: int = 0, share: float = 1
) -> TrainingSet:
    scenes = family.scenes(role, design, count)
    chosen = np.random.default_rng(0).permutation(len(scenes))[: round(share * len(scenes))]
    scenes = [scenes[index] for index in sorted(chosen.tolist())]
    changes = [family.distortions(scene) if role == TRAIN else () for scene in scenes]
    purpose = f"{_PURPOSES.get(role, role)} recordings"
    found = simulated_examples(purpose, scenes, spec, changes, family.windows_per_scene)
    ends_s = (found.frame + 1) * spec.radar.frame_period_s
    by_scene = np.split(ends_s, np.searchsorted(found.scene, np.arange(1, len(scenes))))
    tags = [
        np.broadcast_arrays(*family.tags(scene, own), own)[:3]
        for scene, own in zip(scenes, by_scene, strict=True)
    ]
    windows = Labelled(
        found.images, found.contrast, found.scene, *map(np.concatenate, zip(*tags, strict=True))
    )
    return TrainingSet(
        windows[~found.distorted & (windows.label != "")], found.images[found.distorted]
    )


def check_classes(classes: Sequence[str], nobody: str) -> None:
    if taken := {UNKNOWN, SENSOR_FAULT, nobody}.intersection(classes):
        raise InputError(f"The label {taken.pop()!r} is taken. Use {nobody} for what no class is.")
    if not 1 <= len(classes) <= MAX_CLASSES:
        raise InputError(
            f"A model takes 1 to {MAX_CLASSES} labels besides {nobody}, not {len(classes)}."
        )


def classes_in(family: Family, entries: Sequence[Entry]) -> tuple[str, ...]:
    if not family.has_open_classes:
        return family.classes
    found = sorted({clip.label for entry in entries for clip in entry.clips} - {family.nobody})
    check_classes(found, family.nobody)
    return tuple(found)


def origin_of(entries: Sequence[Entry]) -> str:
    return "simulated" if all(entry.is_simulated for entry in entries) else "recorded"


def roles_in(record: DataRecord | None) -> dict[str, list[str]]:
    """As a manifest lists them: fingerprints by their role, and the rooms that trained."""
    return {**record.roles, "training_rooms": record.training_rooms} if record else {}


def recorded_windows(family: Family, entries: Sequence[Entry], spec: Spec) -> Labelled:
    """Those that have a label and no sensor fault."""
    parts, faults = [], 0
    for number, (entry, own) in enumerate(
        zip(entries, dataset_windows(entries, spec), strict=True)
    ):
        labels, disturbers = family.window_labels(entry, own)
        activity, recording = (
            np.where(labels == family.nobody, "", labels),
            np.full(len(labels), number),
        )
        every = Labelled(own.images, own.contrast, recording, labels, activity, disturbers)
        parts.append(every[(labels != "") & ~own.fault])
        faults += int(own.fault.sum())
    if faults:
        announce(f"{faults} windows have a sensor fault, and are left out; see `radarc inspect`.")
    return Labelled.joined(parts)


def split_windows(
    family: Family,
    design: Description,
    spec: Spec,
    entries: Sequence[Entry],
    trains: bool,
    labels: Sequence[str] = (),
) -> tuple[Split, dict[str, Labelled], DataRecord]:
    """What the weights have seen can only train. With `labels`, only those are demanded."""
    everything, earlier = recorded_windows(family, entries, spec), design.data
    counts = [
        Counter(everything.label[everything.recording == i].tolist()) for i in range(len(entries))
    ]
    demands = {
        n: d for n, d in family.demands(design.classes, trains).items() if n in (labels or [n])
    }
    seen = earlier.roles[TRAIN] if earlier else []
    split = split_dataset(entries, counts, demands, (spec.window_s, spec.hop_s), seen)
    roles = {role: [entry.fingerprint for entry in own] for role, own in split.roles.items()}
    fingerprints = np.array([entry.fingerprint for entry in entries])[everything.recording]
    parts = {role: everything[np.isin(fingerprints, own)] for role, own in roles.items()}
    sizes = (f"{r} {len(roles[r])} ({len(own)} windows)" for r, own in parts.items() if len(own))
    rooms = {entry.room for entry in entries}
    basis = f"room ({len(rooms - {''})} named)" if split.by == "room" else split.by
    announce(f"Recordings, split by {basis}: {', '.join(sizes)}")
    if split.by != "room" or "" in rooms:
        announce(
            "A room may be on both sides of that split, which flatters the figures. Name each "
            "recording's room, and record in three or more."
        )
    trained = {entry.room for entry in split.roles[TRAIN] if entry.room and trains}
    record = DataRecord(
        origin=origin_of(entries),
        split_by=split.by,
        roles={**roles, TRAIN: sorted({*seen, *roles[TRAIN]})},
        training_rooms=sorted(trained.union(earlier.training_rooms if earlier else ())),
    )
    return split, parts, record


def stored_or_simulated(
    family: Family, design: Description, spec: Spec, samples: Mapping[str, Labelled], role: str
) -> Labelled:
    return samples[role] if role in samples else simulated_set(family, design, spec, role).true


def mixed(own: TrainingSet, other: TrainingSet) -> TrainingSet:
    """Other rooms keep the weights from fitting a few recorded ones and forgetting the rest."""

    def repeated(few: Sized, rest: Sized) -> Array:
        """Indices that make the data set's windows at least a third of the whole."""
        return np.resize(np.arange(len(few)), max(len(few), len(rest) // 2) if len(few) else 0)

    return replace(
        own,
        true=Labelled.joined([own.true[repeated(own.true, other.true)], other.true]),
        distorted=np.concatenate(
            [own.distorted[repeated(own.distorted, other.distorted)], other.distorted]
        ),
    )
