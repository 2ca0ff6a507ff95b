"""`radarc train`: a family's checkpoint, from a data set or from the simulator."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from radarc.data.dataset import read_dataset
from radarc.errors import InputError
from radarc.models.checkpoint import Checkpoint
from radarc.models.distributed import join_team
from radarc.models.hood import design, scenes
from radarc.models.hood.weights import train_checkpoint
from radarc.pipeline.family import check_count, check_family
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
    a checkpoint to fine-tune, "hood" for the shipped weights (the default with `data`), or "none".
    `recordings` is how many to simulate; fine-tuning mixes them with the data set's.
    """
    check_family(family)
    if not (data and recordings == 0):
        check_count("recordings", recordings, range(16, 100_001))
    check_count("steps", steps, range(1, 10_000_001))
    path = Path(output)
    _check_destination(path)
    start = _starting_point(init, bool(data), size)
    stored = start.description if start else None
    size = stored.size if stored else size or "compact"
    design.find_size(size)
    recipe = design.RECIPES[size]
    if start:
        recipe = replace(design.FINE_TUNING if data else design.ADAPTATION, batch=recipe.batch)
    if recordings is None:
        recordings = 0 if data and not start else recipe.recordings
    recipe = replace(recipe, recordings=recordings, steps=steps or recipe.steps)
    window = (stored.window_s if stored else design.WINDOW_S) if window is None else window
    given = Path(radar) if radar else None
    with join_team() as team:
        console.quiet = console.quiet or not team.leads
        entries = read_dataset(Path(data), scenes.LABELS, given) if data else []
        usual = stored.radar if stored else design.PAPER_RADAR
        sensor = entries[0].radar if entries else read_sensor(given, usual)[0]
        checkpoint = train_checkpoint(size, sensor, window, recipe, start, seed, team, entries)
        if team.leads:
            checkpoint.save(path)
            save_picture(loss_curves(checkpoint.description.curve), curves_path(path))
    return checkpoint


def _check_destination(path: Path) -> None:
    if path.exists():
        try:
            Checkpoint.load(path)
        except (InputError, OSError):
            raise InputError(f"{path} exists and is not a checkpoint. Choose another -o.") from None
    with staging(path):  # A place that cannot be written shows now, not after the training.
        pass


def _starting_point(init: str | Path | None, has_data: bool, size: str | None) -> Checkpoint | None:
    if init is None:
        init = "hood" if has_data and size in (None, "compact") else "none"
    if init == "none":
        return None
    if init != "hood" and not Path(init).is_file():
        raise InputError(f"{init} does not exist. --init takes a checkpoint, hood or none.")
    start = Checkpoint.load(design.SHIPPED_CHECKPOINT if init == "hood" else Path(init))
    if size not in (None, start.description.size):
        raise InputError(
            f"{init} has the size {start.description.size}, not {size}. Leave --size out."
        )
    return start
