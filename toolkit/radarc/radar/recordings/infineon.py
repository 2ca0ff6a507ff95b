"""The folders that Infineon's ifxdaq and Radar Fusion GUI record, read and written."""

import json
import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from radarc.containers import MAX_SETTINGS_BYTES
from radarc.errors import InputError
from radarc.radar.config import SHORTEST_PERIOD_S, RadarConfig
from radarc.radar.recordings.arrays import read_array
from radarc.radar.recordings.recording import LATEST, Array, Frames, Recording
from radarc.radar.settings import Settings, infineon_document, read_settings

SAMPLES = "radar.npy"
_SETTLING_FRAMES, _STAMP_BYTES = 8, 100
_TAGS = "radarc"  # in a recording's meta.json


def read_folder(samples: Path, given: Settings) -> Recording:
    """`samples` is an array with config.json beside it."""
    settings = {**given, **read_settings(samples.with_name("config.json"))}
    recording = read_array(samples, settings, is_native=True)
    recording = replace(recording, format="Infineon recording", tags=_tags(samples.parent.parent))
    stamps = samples.with_name(f"{samples.stem}_timestamp.csv")
    return _with_timing(recording, stamps) if stamps.is_file() else recording


def _tags(folder: Path) -> dict[str, str]:
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        if (meta := folder / "meta.json").is_file() and meta.stat().st_size < MAX_SETTINGS_BYTES:
            tags = json.loads(meta.read_bytes())[_TAGS]
            return {key: str(value) for key, value in tags.items()}
    return {}


def _with_timing(recording: Recording, stamps: Path) -> Recording:
    note = f"{stamps.name} does not match the frames, so dropped ones cannot be found."
    untimed = replace(recording, notes=(*recording.notes, note))
    if stamps.stat().st_size > MAX_SETTINGS_BYTES + _STAMP_BYTES * len(recording):
        return untimed
    try:
        with warnings.catch_warnings(action="ignore"):
            times = np.loadtxt(stamps, encoding="utf-8-sig", ndmin=1)
    except ValueError as error:
        raise InputError(
            f"{stamps} must hold one time a line ({error}). Correct or delete it."
        ) from None
    usable = times.ndim == 1 and np.all(np.abs(times) < LATEST) and np.all(np.diff(times) >= 0)
    if not usable or abs(len(times) - len(recording)) > 1 + len(recording) // 100:
        return untimed
    if len(times := times[: len(recording)]) <= 2 * _SETTLING_FRAMES:
        return recording
    period = (
        float(np.median(times[_SETTLING_FRAMES:] - times[:-_SETTLING_FRAMES])) / _SETTLING_FRAMES
    )
    if period < SHORTEST_PERIOD_S:
        return untimed
    settings, notes = {"frame_period_s": period, **recording.settings}, recording.notes
    if abs(period / settings["frame_period_s"] - 1) > 0.1:
        notes += (
            f"Frames came {period:.3g} s apart, not {settings['frame_period_s']:.3g} s as "
            "configured.",
        )
        settings["frame_period_s"] = period
    else:
        period = settings["frame_period_s"]
    return replace(recording, settings=settings, notes=notes, gaps=_gaps(times, period))


def _gaps(times: Array, period: float) -> dict[int, int]:
    """These are times of arrival. A late frame is no loss if those after it catch up."""
    lateness = times / period - np.arange(len(times))
    padded = np.pad(lateness, _SETTLING_FRAMES - 1, constant_values=np.inf)
    least = sliding_window_view(padded, _SETTLING_FRAMES).min(axis=1)
    gaps, previous = {}, 0
    for frame in (1 + np.flatnonzero(np.diff(lateness) > 0.5)).tolist():
        before = lateness[max(previous, frame - _SETTLING_FRAMES) : frame].min()
        # However long the host stalled, a queue that is emptying shows as frames coming early.
        after = min(
            least[frame + _SETTLING_FRAMES - 1], lateness[frame : frame + 1000].min() + 0.25
        )
        if (lost := int(after - before + 0.3)) > 0:
            gaps[frame], previous = lost, frame
    return gaps


def write_folder(
    folder: Path, radar: RadarConfig, count: int, blocks: Iterable[Frames], tags: Mapping[str, str]
) -> None:
    sensor = folder / "RadarIfxAvian_00"
    sensor.mkdir(parents=True)
    (folder / "meta.json").write_text(json.dumps({_TAGS: tags}, indent=2) + "\n")
    (sensor / "config.json").write_text(json.dumps(infineon_document(radar), indent=2) + "\n")
    (sensor / "meta.json").write_text(
        json.dumps({"adc_resolution": 12, "description": "simulated"})
    )
    (sensor / "format.version").write_text("1.0.0\n")
    with (sensor / SAMPLES).open("wb") as file:
        header = {"descr": "<u2", "fortran_order": False, "shape": (count, *radar.frame_shape)}
        np.lib.format.write_array_header_1_0(file, header)
        file.writelines(block.astype("<u2").tobytes() for block in blocks)
