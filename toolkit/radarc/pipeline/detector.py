"""A checkpoint or a bundle as something that scores windows."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ValidationError

from radarc.containers import MAX_TEXT_BYTES, read_limited
from radarc.data.dataset import Entry, read_dataset
from radarc.data.split import THRESHOLDS
from radarc.dsp.base import Spec, Window
from radarc.dsp.head import Head, ReconstructionHead, within_range
from radarc.errors import InputError
from radarc.ir.graph import Array
from radarc.models import find_family
from radarc.models.family import Family
from radarc.models.recorded import Windows, clip_labels, dataset_windows
from radarc.models.scoring import Scorer
from radarc.pipeline.load import load, open_stream
from radarc.pipeline.manifest import read_pipeline
from radarc.pipeline.model_kind import kind_of, open_checkpoint
from radarc.progress import announce
from radarc.report.evaluation import Scored


@dataclass(frozen=True)
class Detector:
    family: Family | None  # None for a user's own network
    scorer: Scorer
    head: Head
    provenance: str
    roles: dict[str, list[str]]  # the recordings that made it, by fingerprint

    @property
    def spec(self) -> Spec:
        return self.scorer.spec

    @property
    def nobody(self) -> str:
        """A data set's label for what no class should accept."""
        return self.family.nobody if self.family else self.head.rejection

    def read(self, data: str | Path, radar: str | Path | None) -> list[Entry]:
        sensor, classes = Path(radar) if radar else self.spec.radar, tuple(self.head.classes)
        if self.family:
            entries = self.family.read_data(Path(data), sensor, classes)
        else:
            entries = read_dataset(Path(data), (*classes, self.nobody), sensor)
        for entry in entries:
            if differences := self.spec.radar.differences(entry.radar):
                raise InputError(
                    f"{entry.path} does not suit this model. It has {'; '.join(differences)}. "
                    "Train or export for that sensor."
                )
        return entries

    def unseen(self, entries: Sequence[Entry], roles: Collection[str]) -> list[Entry]:
        """Less the recordings that have served in these roles."""
        used = {fingerprint for role in roles for fingerprint in self.roles.get(role, ())}
        kept, purposes = [e for e in entries if e.fingerprint not in used], " or ".join(roles)
        if not kept:
            raise InputError(
                f"Every one of these recordings has served as {purposes} data. Record new ones."
            )
        if len(kept) < len(entries):
            announce(
                f"Using {len(kept)} of {len(entries)} recordings; the others are {purposes} data."
            )
        return kept

    def judge(self, windows: Windows) -> tuple[Array, Array, Array]:
        """One stream's values, contrasts and labels, with any hold time or votes applied."""
        images, contrast = within_range(windows.images, windows.contrast, self._range_rows)
        values = self.scorer.values(self.head, images)
        stream = map(Window, windows.last, images, contrast, windows.fault, strict=True)
        return values, contrast, np.array(list(self.head.labels(stream, values)), str)

    @property
    def _range_rows(self) -> int:
        return self.head.range_rows if isinstance(self.head, ReconstructionHead) else 0

    def score(self, entries: Sequence[Entry], spec: Spec | None = None) -> Scored:
        """Every window. With another `spec`, only those that end when this model's own do."""
        found = dataset_windows(entries, spec or self.spec, self.spec.hop_frames if spec else 1)
        parts, labels_of = [], self.family.window_labels if self.family else clip_labels
        for number, (entry, own) in enumerate(zip(entries, found, strict=True)):
            values, contrast, decided = self.judge(own)
            strongest = own.images[:, -1].sum(axis=-1).argmax(axis=-1)
            parts.append(
                (
                    values,
                    self.head.scores(values),
                    contrast,
                    decided,
                    np.isin(decided, [self.head.rejection, self.head.label_names[-1]], invert=True),
                    strongest < (self._range_rows or np.inf),
                    own.fault,
                    *labels_of(entry, own),
                    np.full(len(values), number),
                    (own.last + 1) * entry.radar.frame_period_s,
                )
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


class _Notes(BaseModel):
    recordings: list[str]


def _fitted_on(params: Path) -> list[str]:
    if (path := notes_path(params)).is_file():
        with suppress(OSError, ValidationError, InputError):
            text = read_limited(path, MAX_TEXT_BYTES, "notes")
            return _Notes.model_validate_json(text).recordings
    return []


def bundle_detector(bundle: Path, params: str | Path | bool) -> Detector:
    model = load(bundle, params)
    if not model.manifest["pipeline"]:
        raise InputError(f"{bundle} holds a plain network, which takes no recordings.")
    spec, head = read_pipeline(model.manifest["pipeline"])
    roles = dict(model.manifest.get("recordings", {}))
    (settings,) = open_stream(model).params
    if model.params_file and isinstance(head, ReconstructionHead):
        announce(f"Parameters: {model.params_file}")
        values = {name: settings[name].tolist() for name in head.params}
        head = replace(head, **{**values, "thresholds": tuple(values["thresholds"])})
        roles[THRESHOLDS] = [*roles.get(THRESHOLDS, ()), *_fitted_on(model.params_file)]
    name = model.manifest.get("family", "hood" if head.rejection == "no_presence" else None)
    scorer = Scorer(spec, model.infer, model.inputs, in_float=False)
    return Detector(
        find_family(name) if name else None, scorer, head, model.manifest["provenance"], roles
    )


def checkpoint_detector(model: str | Path) -> Detector:
    if (kind := kind_of(model)).is_plain_network:
        raise InputError(
            f"{model} is a plain {kind.value} network. Give a checkpoint or a radar bundle."
        )
    from radarc.models.data import roles_in, stored_or_simulated
    from radarc.models.weights import float_head, float_scorer, network_of

    checkpoint = open_checkpoint(model)
    design, network = checkpoint.description, network_of(checkpoint)
    family = find_family(design.family)
    spec = family.front_end(design)
    fitting = stored_or_simulated(family, design, spec, checkpoint.samples, THRESHOLDS)
    roles = roles_in(design.data)
    head = float_head(network, design, spec, fitting)
    return Detector(family, float_scorer(network, spec), head, design.provenance, roles)
