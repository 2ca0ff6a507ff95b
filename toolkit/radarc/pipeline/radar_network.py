"""A user's network between the radar front end and a decision head."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from radarc.dsp.head import (
    SENSOR_FAULT,
    UNKNOWN,
    ClassifierHead,
    Head,
    ReconstructionHead,
    hold_frames,
)
from radarc.dsp.spec import FrontEnd
from radarc.errors import InputError
from radarc.ir.graph import Array, Graph
from radarc.models.hood.design import PAPER_RADAR
from radarc.models.recorded import recording_windows
from radarc.models.scoring import PIXELS, accepting_threshold
from radarc.pipeline.samples import Samples
from radarc.pipeline.sensor import read_sensor
from radarc.radar.config import RadarConfig
from radarc.radar.recordings import Recording, read_recording
from radarc.runtime.features import front_end_library

_SIZES = (16, 32, 64)


class RadarFrontEnd:
    """Raw frames to range-Doppler images, exactly as the exported C makes them.

    `radar` is a sensor's config.json, a recording that has one, or a RadarConfig. Each image has
    `size` x `size` pixels and covers `window` seconds; there is one every `hop` seconds.
    """

    def __init__(
        self,
        radar: str | Path | RadarConfig = PAPER_RADAR,
        *,
        size: int = 32,
        window: float = 1.0,
        hop: float | None = None,
    ) -> None:
        if size not in _SIZES:
            raise InputError(f"size must be one of {_SIZES}, not {size!r}.")
        self.recording: Recording | None = None
        if not isinstance(radar, RadarConfig):
            radar, self.recording = read_sensor(Path(radar), PAPER_RADAR)
        self.radar, self.spec = radar, FrontEnd.timed(radar, size, window, hop)

    def images(self, source: str | Path | Array) -> Array:
        """(windows, 2, range, Doppler) in [0, 1): the macro image, then the micro image.

        `source` is a recording, or its frames as (frames, rx, chirps, samples). Windows with a
        sensor fault are left out.
        """
        if isinstance(source, str | Path):
            recording = read_recording(Path(source), self.radar)
        else:
            frames = np.asarray(source)
            if frames.dtype.kind not in "iu" or frames.shape[1:] != self.radar.frame_shape:
                raise InputError(
                    f"The frames are {frames.dtype} of shape {frames.shape}. Give integer ADC "
                    f"counts, in frames of (rx, chirps, samples) = {self.radar.frame_shape}."
                )
            recording = Recording(
                Path("The array"),
                "array",
                asdict(self.radar),
                len(frames),
                lambda a, b: frames[a:b],
            )
        if differences := self.radar.differences(recording.radar):
            raise InputError(
                f"{source} does not suit this front end. It has {'; '.join(differences)}."
            )
        if len(recording) < self.spec.window_frames:
            raise InputError(
                f"{len(recording)} frames are fewer than the {self.spec.window_frames} of "
                "one window. Record for longer, or choose a shorter window."
            )
        windows = recording_windows(recording, self.spec, front_end_library(self.spec))
        return PIXELS.decode(windows.images[~windows.fault]).astype(np.float32)


@dataclass(frozen=True)
class Classifier:
    """The network has one output, with a score for each label. The highest wins.

    If that is below `min_score`, which is in the output's own units, the label is "unknown".
    """

    labels: Sequence[str]
    min_score: float | None = None

    def __post_init__(self) -> None:
        names = [*self.labels, UNKNOWN, SENSOR_FAULT]
        is_text = not isinstance(self.labels, str) and all(isinstance(name, str) for name in names)
        if not is_text or len(self.labels) < 2 or len(set(names)) < len(names):
            raise InputError(
                f"Give two or more different labels as text. {UNKNOWN!r} and {SENSOR_FAULT!r} "
                "are taken."
            )
        if self.min_score is not None and not np.isfinite(self.min_score):
            raise InputError("min_score must be a finite number, or None.")

    def fit(self, graph: Graph, samples: Samples, spec: FrontEnd) -> Head:
        (output,), least = graph.outputs, -np.inf if self.min_score is None else self.min_score
        if q := output.quantization:
            least = int(
                np.clip(np.ceil(least / q.scale) + q.zero_point, q.codes[0], q.codes[1] + 1)
            )
        return ClassifierHead(tuple(self.labels), output.name, least, min_contrast=0)


@dataclass(frozen=True)
class Reconstruction:
    """The network rebuilds its inputs. A small error reads as "normal", a large one as "anomaly".

    The data holds normal windows only, and the threshold accepts this share of them. After an
    accepted window the label stays "normal" for `hold` seconds.
    """

    accept: float = 0.95
    hold: float = 0.0

    def __post_init__(self) -> None:
        if not 0 < self.accept <= 1:
            raise InputError(f"accept must be above 0 and at most 1, not {self.accept:g}.")

    def fit(self, graph: Graph, samples: Samples, spec: FrontEnd) -> Head:
        pairs = {o.name: i.name for o, i in zip(graph.outputs, graph.inputs, strict=True)}
        hold = hold_frames(self.hold, spec)
        head = ReconstructionHead(
            {"normal": pairs}, (), 0, hold, ("anomaly", "normal", SENSOR_FAULT)
        )
        errors = head.measure(samples | graph.predict(samples))
        return replace(head, thresholds=(accepting_threshold(errors, self.accept),))
