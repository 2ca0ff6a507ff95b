"""`radarc train`: a family's checkpoint, from the simulator."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from radarc.errors import InputError
from radarc.models.checkpoint import Checkpoint
from radarc.models.hood import design
from radarc.models.hood.weights import train_checkpoint
from radarc.pipeline.sensor import read_sensor

_RECORDINGS = range(16, 100_001)
_STEPS = range(1, 10_000_001)


def train(
    family: str,
    output: str | Path,
    *,
    size: str = "compact",
    radar: str | Path | None = None,
    window: float = design.WINDOW_S,
    recordings: int | None = None,
    steps: int | None = None,
    seed: int = 0,
) -> Checkpoint:
    """Trains from scratch on simulated recordings, and writes the checkpoint at `output`."""
    if family.lower() != "hood":
        raise InputError(f"Unknown family {family!r}. The one family is `hood`.")
    design.find_size(size)
    recipe = design.RECIPES[size]
    for name, value, allowed in (("recordings", recordings, _RECORDINGS), ("steps", steps, _STEPS)):
        if value is not None and value not in allowed:
            raise InputError(f"--{name} must be between {allowed[0]} and {allowed[-1]:,}.")
    recipe = replace(
        recipe, recordings=recordings or recipe.recordings, steps=steps or recipe.steps
    )
    path = Path(output)
    if path.exists():
        try:
            Checkpoint.load(path)
        except (InputError, OSError):
            raise InputError(f"{path} exists and is not a checkpoint. Choose another -o.") from None
    path.parent.mkdir(parents=True, exist_ok=True)
    sensor, _ = read_sensor(Path(radar) if radar else None, design.PAPER_RADAR)
    checkpoint = train_checkpoint(size, sensor, window, recipe, seed=seed)
    checkpoint.save(path)
    return checkpoint
