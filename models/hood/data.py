"""HOOD's windows for each purpose, from the simulator or from a data set."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence, Sized
from dataclasses import dataclass

import numpy as np

from radarc.data.dataset import NO_DISTURBER, Entry
from radarc.data.split import TEST, THRESHOLDS, TRAIN, Demand, Split, split_dataset
from radarc.dsp.spec import FrontEnd
from radarc.ir.graph import Array
from radarc.models.checkpoint import DataRecord
from radarc.models.examples import Examples, simulated_examples
from radarc.models.hood import scenes
from radarc.models.hood.distortions import DISTORTIONS, distortions_for
from radarc.models.hood.scenes import CLASSES, OOD
from radarc.models.labelled import Labelled
from radarc.models.recorded import dataset_windows, distorted_images, labelled_windows
from radarc.progress import announce
from radarc.radar.simulator import Scene

# The weights never see a room without a person, so those recordings have the other two roles.
FOR_TRAINING = {
    **dict.fromkeys(CLASSES, Demand((0.6, 0.2, 0.2), (15, 5, 5))),
    OOD: Demand((0, 0.35, 0.65), (0, 0, 5)),
}
FOR_EXPORT = {
    **dict.fromkeys(CLASSES, Demand((0, 0.5, 0.5), (0, 5, 5))),
    OOD: Demand((0, 0, 1), (0, 0, 5)),
}


@dataclass(frozen=True)
class TrainingSet:
    true: Labelled
    distorted: Array
    validation: Labelled | None = None


def _labelled(examples: Examples, simulated: Sequence[Scene]) -> Labelled:
    columns = zip(
        *(
            (
                scenes.label(s),
                next(iter(s.people), ""),
                next(iter(s.disturbers), "" if s.people else NO_DISTURBER),
            )
            for s in simulated
        ),
        strict=True,
    )
    texts = (np.array(column)[examples.scene] for column in columns)
    return Labelled(examples.images, examples.contrast, examples.scene, *texts)


def simulated_training_set(spec: FrontEnd, recordings: int) -> TrainingSet:
    simulated = scenes.training_scenes(recordings, spec.window_s)
    changes = [() if "walking" in scene.people else DISTORTIONS for scene in simulated]
    examples = simulated_examples("training recordings", simulated, spec, changes)
    return TrainingSet(
        _labelled(examples, simulated)[~examples.distorted], examples.images[examples.distorted]
    )


def simulated_windows(role: str, spec: FrontEnd) -> Labelled:
    make, purpose = {
        THRESHOLDS: (scenes.calibration_scenes, "calibration recordings"),
        TEST: (scenes.held_out_scenes, "held-out recordings"),
    }[role]
    simulated = make(spec.window_s, max(spec.hop_s, 1.0))
    return _labelled(simulated_examples(purpose, simulated, spec), simulated)


def split_windows(
    entries: Sequence[Entry],
    spec: FrontEnd,
    demands: Mapping[str, Demand],
    trained_on: Collection[str],
) -> tuple[Split, dict[str, Labelled], DataRecord]:
    windows = dataset_windows(entries, spec)
    everything = labelled_windows(entries, windows, OOD)
    if faults := sum(int(own.fault.sum()) for own in windows):
        announce(f"{faults} windows have a sensor fault, and are left out; see `radarc inspect`.")
    counts = [
        Counter(everything.label[everything.recording == i].tolist()) for i in range(len(entries))
    ]
    split = split_dataset(entries, counts, demands, (spec.window_s, spec.hop_s), trained_on)
    roles = {role: [entry.fingerprint for entry in own] for role, own in split.roles.items()}
    fingerprints = np.array([entry.fingerprint for entry in entries])[everything.recording]
    parts = {role: everything[np.isin(fingerprints, own)] for role, own in roles.items()}
    sizes = (
        f"{role} {len(roles[role])} ({len(own)} windows)" for role, own in parts.items() if len(own)
    )
    announce(f"Recordings, split by {split.by}: {', '.join(sizes)}")
    if split.by != "room":
        announce(
            "A room may be on both sides of that split, which flatters the figures. Name 3 or more."
        )
    origin = "simulated" if all(entry.is_simulated for entry in entries) else "recorded"
    return split, parts, DataRecord(origin=origin, split_by=split.by, roles=roles)


def recorded_training_set(
    split: Split, parts: Mapping[str, Labelled], spec: FrontEnd, simulated: int
) -> TrainingSet:
    """Simulated rooms keep the weights from fitting a few recorded ones and forgetting the rest."""
    true = parts[TRAIN]
    distorted = distorted_images(split.roles[TRAIN], spec, CLASSES, distortions_for)
    if simulated:
        other = simulated_training_set(spec, simulated)

        def repeated(own: Sized, rest: Sized) -> Array:
            """Indices that make the data set's windows at least a third of the whole."""
            return np.resize(np.arange(len(own)), max(len(own), len(rest) // 2) if len(own) else 0)

        true = Labelled.joined([true[repeated(true, other.true)], other.true])
        distorted = np.concatenate(
            [distorted[repeated(distorted, other.distorted)], other.distorted]
        )
    return TrainingSet(true, distorted, parts[THRESHOLDS])
