"""Float graphs to integer graphs."""

from radarc.quantize.calibrate import calibrate
from radarc.quantize.convert import quantize

__all__ = ["calibrate", "quantize"]
