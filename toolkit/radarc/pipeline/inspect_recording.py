"""A recording's settings, its health and its pictures."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from radarc.dsp.base import Window
from radarc.dsp.spec import MAX_WINDOW_FRAMES, FrontEnd
from radarc.dsp.stages import DEAD_SWING
from radarc.errors import InputError
from radarc.models.hood.family import FAMILY as HOOD
from radarc.radar.config import RadarConfig
from radarc.radar.recordings import Recording, read_recording
from radarc.radar.settings import lacking
from radarc.report.pictures import check_picture_path, picture_path, save_picture
from radarc.report.recording_plots import recording_plots
from radarc.runtime.features import compiled_windows, front_end_library

_SHOWN_WINDOWS = 4
_QUIET_SHARE = 1 / 20  # of the strongest antenna's signal


def inspect_recording(path: Path, sensor: Path | None, output: str | Path | None) -> dict[str, Any]:
    picture = check_picture_path(output) if output else picture_path("recording", path)
    recording = read_recording(path, sensor)
    settings, notes, radar = recording.settings, list(recording.notes), None
    if missing := lacking(settings):
        notes.append(f"It does not give {', '.join(missing)}; --radar can.")
    else:
        try:
            radar = recording.radar
        except InputError as error:
            notes.append(f"No model can take it. {error}")
    found = {
        "kind": "recording",
        "path": str(recording.path),
        "format": recording.format,
        "frames": len(recording),
    }
    found |= asdict(radar) if radar else settings
    limits = ("range_resolution_m", "max_range_m", "max_speed_m_s", "speed_resolution_m_s")
    found |= {name: getattr(radar, name, None) for name in limits}
    found |= _health(recording)
    if found["complex"] and radar:
        found["max_range_m"] = 2 * radar.max_range_m
        notes.append(
            f"Collision takes I and Q; other models take I, which reaches {radar.max_range_m:.3g} "
            "m."
        )
    if recording.limits[0] < 0:
        notes.append("A model takes the upper 12 of the 16 bits.")
    spec, windows = _model_view(recording, radar)
    save_picture(recording_plots(recording, radar, spec, windows), picture)
    return {
        **found,
        "duration_s": recording.duration_s if "frame_period_s" in settings else None,
        "dropped_frames": sum(recording.gaps.values()),
        "gaps": [{"before_frame": frame, "frames": lost} for frame, lost in recording.gaps.items()],
        "labels": [span._asdict() for span in recording.spans],
        "notes": notes,
        "picture": str(picture),
    }


def _health(recording: Recording) -> dict[str, Any]:
    (low, high), (rx, chirps, samples) = recording.limits, recording.shape
    lowest, highest, clipped, repeated, is_complex = np.inf, -np.inf, 0, 0, False
    swings, previous = np.zeros(rx), None
    for start, stop in recording.block_ranges():
        block = recording.read(start, stop)
        is_complex = np.iscomplexobj(block)
        for part in (block.real, block.imag) if is_complex else (block,):
            least, most = part.min(), part.max()
            if not low <= least <= most <= high:
                recording[start:stop]  # This names the fault, unless it is in Q alone.
            lowest, highest = min(lowest, least), max(highest, most)
            if least <= low or most >= high:
                clipped += int(np.count_nonzero((part <= low) | (part >= high)))
        swings += np.ptp(block.real[:, :, 0].astype(np.float32), axis=-1).sum(axis=0)
        repeated += int(np.all(block[1:] == block[:-1], axis=(1, 2, 3)).sum())
        repeated += previous is not None and np.array_equal(previous, block[0])
        previous = block[-1].copy()
    swings /= len(recording)
    return {
        "complex": is_complex,
        "adc_min": int(lowest),
        "adc_max": int(highest),
        "clipped_percent": 100
        * clipped
        / (len(recording) * rx * chirps * samples * (1 + is_complex)),
        "antenna_swings": swings.round(1).tolist(),
        "dead_antennas": (
            1 + np.flatnonzero(swings <= max(DEAD_SWING, _QUIET_SHARE * swings.max()))
        ).tolist(),
        "repeated_frames": repeated,
    }


def _model_view(
    recording: Recording, radar: RadarConfig | None
) -> tuple[FrontEnd | None, list[Window]]:
    """A few of compact HOOD's windows, shortened if the recording is."""
    if not radar:
        return None, []
    part = max(recording.segments(), key=len)
    frames = min(round(HOOD.window_s / radar.frame_period_s), len(part), MAX_WINDOW_FRAMES)
    if frames < 2:
        return None, []
    spec = FrontEnd(radar, HOOD.sizes["compact"].image_size, frames, 1)
    library = front_end_library(spec)
    starts = np.unique(
        np.linspace(part.start, part.stop - frames, _SHOWN_WINDOWS).astype(int)
    ).tolist()
    return spec, [
        replace(window, frame=start + window.frame)
        for start in starts
        for window in compiled_windows(
            library, spec, recording.blocks(range(start, start + frames))
        )
    ]
