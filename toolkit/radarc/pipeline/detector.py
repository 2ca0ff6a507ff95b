"""A checkpoint or a bundle as something that scores windows."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from radarc.data.dataset import Entry, read_dataset
from radarc.data.split import THRESHOLDS
from radarc.dsp.frontend import Window
from radarc.dsp.head import ReconstructionHead, hold_frames, within_range
from radarc.dsp.spec import FrontEnd
from radarc.errors import InputError
from radarc.ir.graph import Array
from radarc.models.hood import design, scenes
from radarc.models.recorded import Windows, dataset_windows
from radarc.models.scoring import reconstruction_errors
from radarc.pipeline.load import load, open_stream
from radarc.pipeline.manifest import read_pipeline
from radarc.pipeline.model_kind import Kind, kind_of
from radarc.progress import announce
from radarc.report.evaluation import Scored


@dataclass(frozen=True)
class Detector:
    spec: FrontEnd
    head: ReconstructionHead
    network_errors: Callable[[Array], Array]
    precision: str
    provenance: str
    roles: dict[str, list[str]]  # the recordings that made it, by fingerprint

    @property
    def nobody(self) -> str:
        """A data set's label for what no class should accept."""
        return (
            scenes.OOD if tuple(self.head.classes) == scenes.CLASSES else self.head.label_names[0]
        )

    def unseen(
        self, data: str | Path, roles: Collection[str], radar: str | Path | None
    ) -> list[Entry]:
        """The data set, less the recordings that have served in these roles."""
        sensor = Path(radar) if radar else self.spec.radar
        entries = read_dataset(Path(data), (*self.head.classes, self.nobody), sensor)
        if differences := self.spec.radar.differences(entries[0].radar):
            raise InputError(
                f"{data} does not suit this model. It has {'; '.join(differences)}. Train or "
                "export for that sensor."
            )
        used = {fingerprint for role in roles for fingerprint in self.roles.get(role, ())}
        kept = [entry for entry in entries if entry.fingerprint not in used]
        if not kept:
            raise InputError(
                f"Every recording of {data} has served as {' or '.join(roles)} data. Record new "
                "ones."
            )
        if len(kept) < len(entries):
            announce(
                f"Using {len(kept)} of {len(entries)} recordings; the others are "
                f"{' or '.join(roles)} data."
            )
        return kept

    def judge(self, windows: Windows) -> tuple[Array, Array, Array]:
        """One stream's errors, contrasts and presence, hold time included."""
        images, contrast = within_range(windows.images, windows.contrast, self.head.range_rows)
        errors = self.network_errors(images)
        stream = map(Window, windows.last, images, contrast, windows.fault)
        present = np.array(
            [label == self.head.label_names[1] for label in self.head.labels(stream, errors)], bool
        )
        return errors, contrast, present

    def score(self, entries: Sequence[Entry], spec: FrontEnd | None = None) -> Scored:
        """Every window. With another `spec`, only those that end when this model's own do."""
        every = self.spec.hop_frames if spec else 1
        parts = []
        for number, (entry, own) in enumerate(
            zip(entries, dataset_windows(entries, spec or self.spec, every), strict=True)
        ):
            clips = own.clips(entry)
            label, disturber = (
                np.array([*(getattr(c, key) for c in entry.clips), ""])[clips]
                for key in ("label", "disturber")
            )
            time_s = (own.last + 1) * entry.radar.frame_period_s
            strongest = own.images[:, 1].sum(axis=-1).argmax(axis=-1)
            in_range = strongest < (self.head.range_rows or self.spec.size)
            recording = np.full(len(clips), number)
            parts.append(
                (*self.judge(own), in_range, own.fault, label, disturber, recording, time_s)
            )
        scored = Scored(*map(np.concatenate, zip(*parts, strict=True)))
        if not np.any((scored.label != "") & ~scored.fault):
            raise InputError(
                f"No labelled span holds a whole window of {self.spec.window_s:.3g} s without a "
                "sensor fault. Record for longer, and check the recordings with `radarc inspect`."
            )
        return scored


def notes_path(params: Path) -> Path:
    """Beside a parameter file: what it was fitted on."""
    return params.with_name(f"{params.name}.json")


def bundle_detector(bundle: Path, params: str | Path | bool) -> Detector:
    model = load(bundle, params)
    if not model.manifest["pipeline"]:
        raise InputError(f"{bundle} holds a plain network, which takes no recordings.")
    spec, head = read_pipeline(model.manifest["pipeline"])
    if not isinstance(head, ReconstructionHead):
        raise InputError(
            f"{bundle} is a classifier. This command takes a bundle with thresholds, such as "
            "HOOD's."
        )
    (settings,) = open_stream(model).params
    values = {name: settings[name].tolist() for name in head.params}
    head = replace(head, **{**values, "thresholds": tuple(values["thresholds"])})
    roles = dict(model.manifest.get("recordings", {}))
    if model.params_file:
        announce(f"Parameters: {model.params_file}")
        with suppress(OSError, ValueError, KeyError, TypeError):
            fitted = json.loads(notes_path(model.params_file).read_bytes())["recordings"]
            roles[THRESHOLDS] = [*roles.get(THRESHOLDS, ()), *fitted]
    errors = partial(reconstruction_errors, head.classes, model.infer)
    return Detector(spec, head, errors, "int8", model.manifest["provenance"], roles)


def checkpoint_detector(model: str | Path) -> Detector:
    if (kind := kind_of(model)).is_plain_network:
        raise InputError(
            f"{model} is a plain {kind.value} network. Give a checkpoint or a radar bundle."
        )
    from radarc.models.checkpoint import Checkpoint
    from radarc.models.hood.data import simulated_windows
    from radarc.models.hood.weights import class_thresholds, float_errors, network_of

    checkpoint = Checkpoint.load(
        Path(model) if kind is Kind.CHECKPOINT else design.SHIPPED_CHECKPOINT
    )
    stored, errors = checkpoint.description, partial(float_errors, network_of(checkpoint))
    spec = FrontEnd.timed(stored.radar, stored.image_size, stored.window_s)
    if stored.thresholds.keys() == set(scenes.CLASSES):
        thresholds = tuple(
            round(stored.thresholds[name] / spec.score_per_error) for name in scenes.CLASSES
        )
    else:
        fitting = simulated_windows(THRESHOLDS, spec)
        thresholds = class_thresholds(errors(fitting.images), fitting.label)
    hold = hold_frames(design.HOLD_S, spec)
    head = ReconstructionHead(design.RECONSTRUCTIONS, thresholds, design.MIN_CONTRAST, hold)
    return Detector(
        spec, head, errors, "float", stored.provenance, stored.data.roles if stored.data else {}
    )
