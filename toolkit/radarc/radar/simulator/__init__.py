"""Raw ADC frames from point-scatterer physics."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from radarc.radar.config import RadarConfig
from radarc.radar.simulator.arena import Drive
from radarc.radar.simulator.disturbers import DISTURBERS
from radarc.radar.simulator.drives import simulate_drive
from radarc.radar.simulator.faces import Face, simulate_face
from radarc.radar.simulator.people import ACTIVITIES
from radarc.radar.simulator.render import Scene, simulate_room

__all__ = ["ACTIVITIES", "DISTURBERS", "AnyScene", "Drive", "Face", "Scene", "simulate"]
type AnyScene = Scene | Face | Drive


def simulate(scene: AnyScene, config: RadarConfig) -> Iterator[NDArray[np.uint16]]:
    """Yields the recording in blocks of shape (frames, rx, chirps, samples)."""
    if isinstance(scene, Face):
        return simulate_face(scene, config)
    return (
        simulate_drive(scene, config) if isinstance(scene, Drive) else simulate_room(scene, config)
    )
