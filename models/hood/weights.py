"""Where HOOD's weights come from: shipped, cached, or trained now."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from radarc.dsp.spec import FrontEnd
from radarc.errors import InputError
from radarc.models.checkpoint import Checkpoint, Description
from radarc.models.hood.design import (
    ADAPTATION,
    RECIPES,
    SHIPPED_CHECKPOINT,
    Architecture,
    Recipe,
    find_size,
)
from radarc.models.hood.network import Hood
from radarc.models.hood.train import train_on_simulator
from radarc.progress import announce
from radarc.radar.config import RadarConfig
from radarc.storage import cached, digest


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
    key = digest(
        size, radar, window_s, SHIPPED_CHECKPOINT, *sorted(Path(__file__).parent.glob("*.py"))
    )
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
) -> Checkpoint:
    shape = find_size(size)
    # The hop changes only a window's rounding, so the weights serve any hop.
    spec = FrontEnd.timed(radar, shape.image_size, window_s)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = network_of(start) if start else Hood(shape)
        train_on_simulator(network, spec, recipe)
    provenance = (
        f"trained on simulated data only ({recipe.recordings} recordings of people, {radar}"
        f"{', starting from the shipped weights' if start else ''})"
    )
    description = Description(
        family="hood",
        size=size,
        radar=radar,
        window_s=window_s,
        provenance=provenance,
        **asdict(shape),
    )
    weights = {
        name: np.array(value.contiguous().numpy()) for name, value in network.state_dict().items()
    }
    return Checkpoint(description, weights)
