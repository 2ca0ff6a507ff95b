"""Where HOOD's weights come from: shipped, cached, or trained now."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from radarc.data.dataset import Entry
from radarc.data.split import TEST, THRESHOLDS, TRAIN
from radarc.dsp.spec import IMAGES, FrontEnd
from radarc.errors import InputError
from radarc.ir.graph import Array
from radarc.models.checkpoint import Checkpoint, Description
from radarc.models.distributed import Team
from radarc.models.hood.data import (
    FOR_TRAINING,
    recorded_training_set,
    simulated_training_set,
    split_windows,
)
from radarc.models.hood.design import (
    ACCEPTANCE,
    ADAPTATION,
    RECIPES,
    RECONSTRUCTIONS,
    SHIPPED_CHECKPOINT,
    Architecture,
    Recipe,
    find_size,
)
from radarc.models.hood.network import Hood
from radarc.models.hood.scenes import CLASSES, OOD
from radarc.models.hood.train import train_network
from radarc.models.labelled import Labelled
from radarc.models.scoring import accepting_threshold, reconstruction_errors
from radarc.models.training import Run
from radarc.progress import announce
from radarc.radar.config import RadarConfig
from radarc.storage import cached, digest

_CODE = sorted(Path(__file__).parent.glob("*.py"))
_KEPT_WINDOWS = {TRAIN: 500, THRESHOLDS: 1000, TEST: 2000}  # in a checkpoint, for its export


def network_of(checkpoint: Checkpoint) -> Hood:
    stored = checkpoint.description
    shape = Architecture(stored.image_size, stored.widths, stored.latent)
    try:
        with torch.device("meta"):  # Nothing is allocated on the word of the description alone.
            network = Hood(shape)
        state = {name: torch.tensor(values) for name, values in checkpoint.weights.items()}
        network.load_state_dict(state, assign=True)
    except (RuntimeError, ValueError):
        raise InputError("The checkpoint's weights do not fit its sizes. Train it again.") from None
    return network.float().eval()


def weight_counts(shape: Architecture) -> dict[str, int]:
    """By layer. In int8 each weight is a byte."""
    with torch.device("meta"):
        parameters = Hood(shape).named_parameters()
    return {name.removesuffix(".weight"): p.numel() for name, p in parameters if p.ndim > 1}


def differences(stored: Description, radar: RadarConfig, window_s: float) -> list[str]:
    """Why these weights do not suit a sensor and a window."""
    found = stored.radar.differences(radar)
    if abs(window_s - stored.window_s) > 0.1 * stored.window_s:
        found.append(f"window (s): {window_s:g}, not {stored.window_s:g}")
    return found


def checkpoint_for(size: str, radar: RadarConfig, window_s: float) -> Checkpoint:
    """The shipped weights where they suit; otherwise simulator training, once."""
    find_size(size)
    start, recipe = None, RECIPES[size]
    shipped = Checkpoint.load(SHIPPED_CHECKPOINT)
    if size == shipped.description.size:
        reasons = differences(shipped.description, radar, window_s)
        if not reasons:
            return shipped
        announce(f"The shipped weights do not suit ({'; '.join(reasons)}); using retrained ones.")
        start, recipe = shipped, ADAPTATION
    key = digest(size, radar, window_s, SHIPPED_CHECKPOINT, *_CODE)
    return Checkpoint.load(
        cached(
            f"checkpoints/hood-{size}-{key}.safetensors",
            lambda path: train_checkpoint(size, radar, window_s, recipe, start).save(path),
        )
    )


def train_checkpoint(
    size: str,
    radar: RadarConfig,
    window_s: float,
    recipe: Recipe,
    start: Checkpoint | None = None,
    seed: int = 0,
    team: Team = Team(),  # noqa: B008 (it is immutable)
    entries: Sequence[Entry] = (),
) -> Checkpoint:
    """On these recordings, or without any on the simulator."""
    shape = find_size(size)
    # The hop changes only a window's rounding, so the weights serve any hop.
    spec = FrontEnd.timed(radar, shape.image_size, window_s)
    earlier = start.description.data if start else None
    seen, record = earlier.roles[TRAIN] if earlier else [], earlier
    parts: dict[str, Labelled] = {}
    with team.one_a_machine_first():
        if entries:
            split, parts, record = split_windows(entries, spec, FOR_TRAINING, seen)
            data = recorded_training_set(split, parts, spec, recipe.recordings)
        else:
            data = simulated_training_set(spec, recipe.recordings)
    origin = [values.tobytes() for values in start.weights.values()] if start else []
    drawn_from = (data.true.images, data.true.label, data.distorted)
    key = digest(shape, recipe, seed, *origin, *(v.tobytes() for v in drawn_from), *_CODE)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = network_of(start) if start else Hood(shape)
        curve = train_network(network, data, recipe, Run(key, team))

    material = f"simulated data only ({recipe.recordings} recordings of people, {radar})"
    thresholds = {}
    if entries and record:
        people = len(set(parts[TRAIN].recording[parts[TRAIN].label != OOD]))
        kind = "simulated recordings" if record.origin == "simulated" else "recordings"
        mixed = f", with {recipe.recordings} from the simulator" if recipe.recordings else ""
        material = f"{people} {kind} of people{mixed} ({radar})"
        roles = {**record.roles, TRAIN: sorted({*seen, *record.roles[TRAIN]})}
        record = record.model_copy(update={"roles": roles})
        errors = float_errors(network, parts[THRESHOLDS].images)
        fitted = class_thresholds(errors, parts[THRESHOLDS].label)
        thresholds = {
            name: own * spec.score_per_error for name, own in zip(CLASSES, fitted, strict=True)
        }
    description = Description(
        family="hood",
        size=size,
        radar=radar,
        window_s=window_s,
        provenance=f"trained on {material}{_ancestry(start)}",
        data=record,
        thresholds=thresholds,
        curve=curve,
        **asdict(shape),
    )
    weights = {
        name: np.array(value.contiguous().numpy()) for name, value in network.state_dict().items()
    }
    return Checkpoint(
        description, weights, {r: own.at_most(_KEPT_WINDOWS[r]) for r, own in parts.items()}
    )


def _ancestry(start: Checkpoint | None) -> str:
    if not start:
        return ""
    record = start.description.data
    return f", starting from weights trained on {record.origin if record else 'simulated'} data"


def float_errors(network: Hood, images: Array) -> Array:
    def predict(inputs: Mapping[str, Array]) -> dict[str, Array]:
        with torch.no_grad():
            outputs = network(*(torch.from_numpy(inputs[name]).movedim(-1, 1) for name in IMAGES))
        return {
            name: output.numpy() for name, output in zip(network.output_names, outputs, strict=True)
        }

    return reconstruction_errors(RECONSTRUCTIONS, predict, images, in_float=True)


def class_thresholds(errors: Array, labels: Array) -> tuple[int, ...]:
    """For each class, the least error that accepts the paper's share of its own windows."""
    return tuple(
        accepting_threshold(errors[labels == name, i], ACCEPTANCE) for i, name in enumerate(CLASSES)
    )
