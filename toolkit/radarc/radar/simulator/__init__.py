"""Raw ADC frames from point-scatterer physics."""

from radarc.radar.simulator.disturbers import DISTURBERS
from radarc.radar.simulator.people import ACTIVITIES
from radarc.radar.simulator.render import Scene, simulate

__all__ = ["ACTIVITIES", "DISTURBERS", "Scene", "simulate"]
