"""`radarc train`: a family's checkpoint, from a data set or from the simulator."""

from dataclasses import replace
from pathlib import Path

from radarc.errors import InputError
from radarc.models import find_family
from radarc.models.checkpoint import Checkpoint
from radarc.models.checkpoint_source import train_checkpoint
from radarc.models.distributed import join_team
from radarc.models.family import Family
from radarc.pipeline.model_kind import open_checkpoint
from radarc.pipeline.options import check_count, refuse_others
from radarc.pipeline.sensor import read_sensor
from radarc.progress import console
from radarc.report.pictures import save_picture
from radarc.report.plots import loss_curves
from radarc.storage import staging


def curves_path(checkpoint: str | Path) -> Path:
    return Path(f"{checkpoint}.curves.png")


def train(
    family: str,
    output: str | Path,
    *,
    data: str | Path | None = None,
    init: str | Path | None = None,
    size: str | None = None,
    radar: str | Path | None = None,
    window: float | None = None,
    recordings: int | None = None,
    steps: int | None = None,
    seed: int = 0,
) -> Checkpoint:
    """Writes the checkpoint at `output`. After an interruption, the same call resumes.

    `data` is a folder for each label, or a CSV; without it, training is on the simulator. `init` is
    a checkpoint to fine-tune, the family's name for its shipped weights, or "none".
    `recordings` is how many to simulate; fine-tuning mixes them with the data set's.
    """
    own = find_family(family)
    refuse_others(own, window=window)
    if not (data and recordings == 0):
        check_count("recordings", recordings, range(16, 100_001))
    check_count("steps", steps, range(1, 10_000_001))
    check_checkpoint_path(path := Path(output))
    start = _starting_point(own, init, bool(data), size)
    usual = start.description if start else own.design(size or "compact", own.radar, own.window_s)
    recipe = own.recipes[usual.size]
    if start:
        recipe = replace(own.fine_tuning if data else own.adaptation, batch=recipe.batch)
    if data and (not start or not own.starts_from_shipped):
        recipe = replace(recipe, recordings=0)
    recipe = replace(
        recipe,
        recordings=recipe.recordings if recordings is None else recordings,
        steps=steps or recipe.steps,
    )
    given = Path(radar) if radar else None
    with join_team() as team:
        console.quiet = console.quiet or not team.leads
        entries = (
            own.read_data(Path(data), given, None if own.has_open_classes else own.classes)
            if data
            else []
        )
        sensor = entries[0].radar if entries else read_sensor(given, usual.radar)[0]
        design = own.design(usual.size, sensor, usual.window_s if window is None else window)
        checkpoint = train_checkpoint(design, recipe, start, seed, team, entries)
        if team.leads:
            checkpoint.save(path)
            validation = "1 - F1" if own.selects_by_validation else "loss"
            save_picture(loss_curves(checkpoint.description.curve, validation), curves_path(path))
    return checkpoint


def check_checkpoint_path(path: Path) -> None:
    if path.exists():
        try:
            Checkpoint.load(path)
        except InputError, OSError:
            raise InputError(f"{path} exists and is not a checkpoint. Choose another -o.") from None
    with staging(path):  # A place that cannot be written shows now, not after the training.
        pass


def _starting_point(
    family: Family, init: str | Path | None, has_data: bool, size: str | None
) -> Checkpoint | None:
    if init is None:
        init = (
            family.name
            if has_data and family.starts_from_shipped and size in (None, "compact")
            else "none"
        )
    if init == "none":
        return None
    start = open_checkpoint(init)
    if start.description.family != family.name:
        raise InputError(
            f"{init} is a {start.description.family} model. Give --init one of {family.name}."
        )
    if size not in (None, start.description.size):
        raise InputError(
            f"{init} has the size {start.description.size}, not {size}. Leave --size out."
        )
    return start
