"""The NumPy reference of any front end."""

from collections.abc import Callable, Iterator
from typing import Any

from radarc.dsp.base import FrameSource, Spec, Window
from radarc.dsp.motion import motion_windows
from radarc.dsp.range_doppler import RangeDoppler, range_doppler_windows
from radarc.dsp.raw import RawFrames, raw_windows
from radarc.dsp.spec import FrontEnd

_REFERENCES: dict[type[Spec], Callable[[Any, FrameSource], Iterator[Window]]] = {
    FrontEnd: motion_windows,
    RangeDoppler: range_doppler_windows,
    RawFrames: raw_windows,
}
SPECS = {spec.kind: spec for spec in _REFERENCES}


def windows(spec: Spec, frames: FrameSource) -> Iterator[Window]:
    """Those of a recording of shape (frames, rx, chirps, samples), one for each hop."""
    return _REFERENCES[type(spec)](spec, frames)
