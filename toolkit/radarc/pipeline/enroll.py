"""`radarc enroll`: adds a person to a FOOD checkpoint, or removes one. The others don't change."""

from functools import partial
from pathlib import Path

import numpy as np

from radarc.data.dataset import normalised, read_dataset
from radarc.data.split import TEST, THRESHOLDS, TRAIN
from radarc.errors import InputError
from radarc.models import find_family
from radarc.models.checkpoint import Checkpoint, DataRecord
from radarc.models.checkpoint_source import finished, trained
from radarc.models.data import check_classes, split_windows, stored_or_simulated
from radarc.models.food.train import train_food
from radarc.models.labelled import Labelled, TrainingSet
from radarc.models.weights import network_of
from radarc.pipeline.model_kind import open_checkpoint
from radarc.pipeline.train import check_checkpoint_path


def enroll(
    model: str | Path,
    output: str | Path,
    *,
    add: str | None = None,
    data: str | Path | None = None,
    remove: str | None = None,
    radar: str | Path | None = None,
) -> Checkpoint:
    """`model` is "food" or a checkpoint. `data` holds recordings of the new person alone."""
    if bool(add) == bool(remove) or bool(add) != bool(data):
        raise InputError("Give either --add NAME with --data, or --remove NAME.")
    start = open_checkpoint(model)
    if start.description.family != "food":
        raise InputError(
            f"{model} is a {start.description.family} model. Only food enrolls people."
        )
    check_checkpoint_path(Path(output))
    design, family = start.description, find_family("food")
    name, spec = normalised(add or remove or ""), family.front_end(design)
    if (name in design.classes) == bool(add):
        state = "enrolled already; remove them first" if add else "not enrolled"
        raise InputError(f"{name!r} is {state}. The people are {', '.join(design.classes)}.")
    classes = (*design.classes, name) if add else tuple(c for c in design.classes if c != name)
    check_classes(classes, family.nobody)
    roles = {THRESHOLDS, TEST, *start.samples}
    parts = {r: stored_or_simulated(family, design, spec, start.samples, r) for r in sorted(roles)}
    if data:
        checkpoint = _added(start, classes, parts, Path(data), Path(radar) if radar else None)
    else:
        # Their images leave the checkpoint with them.
        parts = {role: own[own.label != name] for role, own in parts.items()}
        smaller = design.model_copy(update={"classes": classes})
        checkpoint = finished(network_of(start, classes), smaller, parts)
    checkpoint.save(Path(output))
    return checkpoint


def _added(
    start: Checkpoint,
    classes: tuple[str, ...],
    parts: dict[str, Labelled],
    data: Path,
    radar: Path | None,
) -> Checkpoint:
    family, name = find_family("food"), classes[-1]
    design = start.description.model_copy(update={"classes": classes})
    folders = {normalised(p.name): p for p in data.iterdir() if p.is_dir()} if data.is_dir() else {}
    if name not in folders and (others := folders.keys() & {*classes, family.nobody}):
        raise InputError(
            f"{data} holds recordings of {', '.join(sorted(others))}. Give a folder of {name} "
            "alone."
        )
    entries = read_dataset(
        folders.get(name, data), (name,), radar or design.radar, label_of_all=name
    )
    if differences := design.radar.differences(entries[0].radar):
        raise InputError(f"{data} does not suit this model. It has {'; '.join(differences)}.")
    _, own, record = split_windows(family, design, family.front_end(design), entries, True, [name])
    windows = TrainingSet(own[TRAIN], own[TRAIN].images[:0], own[THRESHOLDS])
    train = partial(train_food, only=len(classes) - 1)
    network, _ = trained(design, start, windows, family.fine_tuning, train=train)
    for role, new in own.items():
        old = parts.get(role, new.at_most(0))
        # They get as many windows as any other person, and recordings keep numbers of their own.
        new = new.at_most(max(int(np.sum(old.label == classes[0])), 200))
        new.recording[:] += old.recording.max(initial=0) + 1
        parts[role] = Labelled.joined([old, new])
    earlier = design.data or DataRecord(origin="simulated", split_by=record.split_by, roles={})
    roles = {r: sorted({*earlier.roles.get(r, ()), *new}) for r, new in record.roles.items()}
    origin = "simulated" if "simulated" in (earlier.origin, record.origin) else record.origin
    record = record.model_copy(update={"roles": roles, "origin": origin})
    provenance = f"{design.provenance.partition('; people')[0]}; people were enrolled afterwards"
    return finished(network, design, parts, data=record, provenance=provenance)
