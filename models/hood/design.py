"""The HOOD paper's sensor and window, and the network's tensors."""

from radarc.dsp.spec import IMAGES
from radarc.models.hood.scenes import CLASSES
from radarc.radar.config import RadarConfig

PAPER_RADAR = RadarConfig(
    rx=3,
    chirps=64,
    samples=128,
    centre_hz=60.6e9,
    bandwidth_hz=1e9,
    chirp_period_s=391.55e-6,
    frame_period_s=0.05,
)
WINDOW_S = 10.0
RECONSTRUCTIONS = {name: {f"{image}_{name}": image for image in IMAGES} for name in CLASSES}
