"""radarc compiles FMCW-radar models to verified, standalone C."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from radarc import models
    from radarc.pipeline.adapt import adapt
    from radarc.pipeline.bench import bench
    from radarc.pipeline.calibrate import calibrate
    from radarc.pipeline.enroll import enroll
    from radarc.pipeline.evaluate import evaluate
    from radarc.pipeline.export import export
    from radarc.pipeline.inspect import inspect
    from radarc.pipeline.load import load
    from radarc.pipeline.radar_network import Classifier, RadarFrontEnd, Reconstruction
    from radarc.pipeline.run import run
    from radarc.pipeline.simulate import simulate
    from radarc.pipeline.sweep import sweep
    from radarc.pipeline.targets import targets
    from radarc.pipeline.train import train

__version__ = "0.1.0"
__all__ = [
    "Classifier",
    "RadarFrontEnd",
    "Reconstruction",
    "adapt",
    "bench",
    "calibrate",
    "enroll",
    "evaluate",
    "export",
    "inspect",
    "load",
    "models",
    "run",
    "simulate",
    "sweep",
    "targets",
    "train",
]


def __getattr__(name: str) -> Any:
    """Each command is imported on first use, so that importing radarc costs nothing."""
    if name not in __all__:
        raise AttributeError(f"module 'radarc' has no attribute {name!r}")
    if name == "models":
        return import_module("radarc.models")  # The package can be called.
    module = name if name.islower() else "radar_network"
    return getattr(import_module(f"radarc.pipeline.{module}"), name)
