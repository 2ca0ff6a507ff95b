"""Where a family's weights come from: shipped, cached, or trained now."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from radarc.data.dataset import Entry
from radarc.data.split import TEST, THRESHOLDS, TRAIN
from radarc.errors import InputError
from radarc.models import find_family
from radarc.models.checkpoint import Checkpoint, Description
from radarc.models.data import classes_in, mixed, simulated_set, split_windows
from radarc.models.distributed import Team
from radarc.models.family import Family, TrainingRecipe
from radarc.models.labelled import Labelled, TrainingSet
from radarc.models.training import Curve, Run
from radarc.models.weights import float_head, network_of, weights_of
from radarc.progress import announce
from radarc.radar.config import RadarConfig
from radarc.radar.recordings.recording import Frames
from radarc.radar.simulator import simulate
from radarc.storage import cached, digest

_KEPT_BYTES = {TRAIN: 1 << 20, THRESHOLDS: 2 << 20, TEST: 4 << 20}  # of windows, in a checkpoint
_LEAST_KEPT, _PREPARING_FRAMES = 200, 400


def code_of(family: Family) -> list[Path]:
    return sorted([*Path(__file__).parent.glob("*.py"), *family.folder.glob("*.py")])


def differences(stored: Description, radar: RadarConfig, window_s: float) -> list[str]:
    """Why these weights do not suit a sensor and a window."""
    found = stored.radar.differences(radar)
    if not abs(window_s - stored.window_s) <= 0.1 * stored.window_s:
        found.append(f"window (s): {window_s:g}, not {stored.window_s:g}")
    return found


def checkpoint_for(design: Description) -> Checkpoint:
    """The shipped weights where they suit; otherwise simulator training, once."""
    family = find_family(design.family)
    start, recipe, shipped = None, family.recipes[design.size], Checkpoint.load(family.shipped)
    if design.size == shipped.description.size:
        reasons = differences(shipped.description, design.radar, design.window_s)
        if not reasons:
            return shipped
        announce(f"The shipped weights do not suit ({'; '.join(reasons)}); using retrained ones.")
        start, recipe = shipped if family.starts_from_shipped else None, family.adaptation
    name = f"{family.name}-{design.size}-{digest(design, family.shipped, *code_of(family))}"
    return Checkpoint.load(
        cached(
            f"checkpoints/{name}.safetensors",
            lambda path: train_checkpoint(design, recipe, start).save(path),
        )
    )


def _few_frames(
    design: Description, entries: Sequence[Entry], recipe: TrainingRecipe
) -> Iterator[Frames]:
    """A frame each from many moments of the recordings, or of simulated ones."""
    if not entries:
        scenes = find_family(design.family).scenes(TRAIN, design, recipe.recordings)
        for scene in islice(scenes, _PREPARING_FRAMES):
            yield next(
                simulate(replace(scene, duration_s=design.radar.frame_period_s), design.radar)
            )
    for recording in (entry.open() for entry in entries[:_PREPARING_FRAMES]):
        places = np.linspace(
            0, len(recording) - 1, -(-_PREPARING_FRAMES // len(entries)), dtype=int
        )
        yield from (recording[at : at + 1] for at in places)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def trained(
    design: Description,
    start: Checkpoint | None,
    data: TrainingSet,
    recipe: TrainingRecipe,
    seed: int = 0,
    team: Team = Team(),  # noqa: B008 (it is immutable)
    train: Callable[[Any, TrainingSet, TrainingRecipe, Run], Curve] | None = None,
) -> tuple[Any, Curve]:
    family = find_family(design.family)
    if team.size > recipe.batch // 2:
        raise InputError(
            f"A batch of {recipe.batch} keeps at most {recipe.batch // 2} processes busy. Start "
            "fewer."
        )
    given = (
        data.true.images,
        data.true.label,
        data.distorted,
        *(start.weights.values() if start else ()),
    )
    key = digest(design, recipe, seed, *(values.tobytes() for values in given), *code_of(family))
    with seeded(seed):
        network = network_of(start, design.classes) if start else family.network(design)
        return network, (train or family.train)(network, data, recipe, Run(key, team))


def finished(
    network: Any, design: Description, parts: Mapping[str, Labelled], **fields: Any
) -> Checkpoint:
    """With some of each role's windows, and the thresholds that those give."""
    spec = find_family(design.family).front_end(design)
    size = len(spec.images) * int(np.prod(spec.image_shape))
    kept = {r: own.at_most(max(_KEPT_BYTES[r] // size, _LEAST_KEPT)) for r, own in parts.items()}
    if kept:
        head = float_head(network, design, spec, kept[THRESHOLDS])
        limits = (limit * head.score_unit(spec) for limit in head.limits)
        fields["thresholds"] = dict(zip(head.classes, limits, strict=True))
    return Checkpoint(design.model_copy(update=fields), weights_of(network), kept)


def train_checkpoint(
    design: Description,
    recipe: TrainingRecipe,
    start: Checkpoint | None = None,
    seed: int = 0,
    team: Team = Team(),  # noqa: B008 (it is immutable)
    entries: Sequence[Entry] = (),
) -> Checkpoint:
    """On these recordings, or without any on the simulator."""
    family, earlier = find_family(design.family), start.description.data if start else None
    classes = classes_in(family, entries) if entries else design.classes
    design = design.model_copy(update={"classes": classes, "data": earlier})
    parts: dict[str, Labelled] = {}
    material, record = (
        f"simulated data only ({recipe.recordings} recordings, {design.radar})",
        earlier,
    )
    with team.one_a_machine_first():
        design = family.prepared(design, _few_frames(design, entries, recipe))
        # The hop changes only a window's rounding, so the weights serve any hop.
        spec = family.front_end(design)
        mixes = recipe.recordings and family.scenes(TRAIN, design, recipe.recordings)
        if entries:
            split, parts, record = split_windows(family, design, spec, entries, trains=True)
            distorted = family.distorted(split.roles[TRAIN], spec, classes)
            data = TrainingSet(parts[TRAIN], distorted, parts[THRESHOLDS])
            taught = [name for name, own in family.demands(classes, True).items() if own.shares[0]]
            used = np.unique(parts[TRAIN].recording[np.isin(parts[TRAIN].label, taught)])
            kind = "simulated recordings" if record.origin == "simulated" else "recordings"
            added = f", with {recipe.recordings} from the simulator" if mixes else ""
            material = f"{len(used)} {kind}{added} ({design.radar})"
            if mixes:
                data = mixed(data, simulated_set(family, design, spec, TRAIN, recipe.recordings))
        else:
            data = simulated_set(family, design, spec, TRAIN, recipe.recordings)
            data = replace(
                data,
                validation=simulated_set(family, design, spec, THRESHOLDS).true
                if family.selects_by_validation
                else None,
            )
    network, curve = trained(design, start, data, recipe, seed, team)
    provenance = f"trained on {material}"
    if start:
        provenance += (
            f", starting from weights trained on {earlier.origin if earlier else 'simulated'} data"
        )
    elif design.size != "compact":
        provenance += f", in a short run of {recipe.steps} steps" * (
            recipe.steps <= family.recipes[design.size].steps
        )
    return finished(network, design, parts, provenance=provenance, data=record, curve=curve)
