"""What HOOD is, without PyTorch: its sizes, its sensor, its tensors and how it is trained."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from radarc.dsp.spec import IMAGES, LOG_BITS
from radarc.errors import InputError
from radarc.models.hood.scenes import CLASSES
from radarc.radar.config import RadarConfig

SHIPPED_CHECKPOINT = Path(__file__).with_name("compact.safetensors")
PAPER_RADAR = RadarConfig(
    rx=3,
    chirps=64,
    samples=128,
    centre_hz=60.6e9,
    bandwidth_hz=1e9,
    chirp_period_s=391.55e-6,
    frame_period_s=0.05,
)
WINDOW_S, HOLD_S = 10.0, 3.0
ACCEPTANCE = 0.9
# Noise alone spans about 12 dB of the micro image, and the faintest simulated person 20 dB.
MIN_CONTRAST = round(16 / 6.02 * 2**LOG_BITS)
RECONSTRUCTIONS = {name: {f"{image}_{name}": image for image in IMAGES} for name in CLASSES}


@dataclass(frozen=True)
class Architecture:
    image_size: int
    widths: tuple[int, int]
    latent: int


@dataclass(frozen=True)
class Recipe:
    recordings: int
    steps: int
    batch: int  # windows of each class
    learning_rate: float


SIZES = {"compact": Architecture(32, (16, 16), 16), "paper": Architecture(64, (16, 64), 128)}
RECIPES = {"compact": Recipe(4000, 1200, 48, 6e-3), "paper": Recipe(1500, 1200, 16, 2e-3)}
ADAPTATION = Recipe(900, 800, 48, 5e-3)  # the shipped weights, to another sensor or window
FINE_TUNING = Recipe(600, 600, 48, 1e-3)  # on a data set, with simulated recordings mixed in


def find_size(name: str) -> Architecture:
    if name not in SIZES:
        raise InputError(f"Unknown size {name!r}. Choose from: {', '.join(SIZES)}.")
    return SIZES[name]
