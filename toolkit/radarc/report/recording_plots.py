"""What a recording looks like: range and speed over time, and the images that a model sees."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from radarc.dsp.base import Window
from radarc.dsp.spec import IMAGES, FrontEnd
from radarc.ir.graph import Array
from radarc.radar.config import RadarConfig
from radarc.radar.recordings import Recording
from radarc.report.plots import new_figure, show_image

_MAX_COLUMNS = 500
_MIN_CHIRPS, _GATHERED_FRAMES = 8, 32  # With few chirps, frames make up the slow time instead.
_SPAN_DB = 45


def _spectra(recording: Recording, first: int, count: int) -> Array:
    """(frames, rx, chirps, range)."""
    frames = recording.read(first, first + count)
    frames = frames.astype(np.result_type(frames, np.float32))
    frames -= frames.mean(axis=-1, keepdims=True)
    frames *= np.hanning(frames.shape[-1] + 2)[1:-1].astype(np.float32)
    return np.fft.fft(frames) if np.iscomplexobj(frames) else np.fft.rfft(frames)[..., :-1]


def _over_time(recording: Recording, across_frames: bool) -> tuple[Array, Array, Array]:
    """A few hundred frames' numbers, and the power of what moves by range and by speed."""
    count = min(_GATHERED_FRAMES if across_frames else 2, len(recording))
    firsts = np.unique(np.linspace(0, len(recording) - count, _MAX_COLUMNS).astype(int))
    ranges, speeds = [], []
    for first in firsts.tolist():
        spectra = _spectra(recording, first, count)
        slow = spectra.mean(axis=2).swapaxes(0, 1) if across_frames else spectra[-1]
        still = (
            spectra.mean(axis=(0, 2))[:, None]
            if spectra.size > spectra.shape[1] * spectra.shape[3]
            else 0
        )
        doppler = np.fft.fft((slow - still) * np.hanning(slow.shape[1] + 2)[1:-1, None], axis=1)
        power = np.sum(np.abs(doppler) ** 2, axis=0)
        ranges.append(power.sum(axis=0))
        speeds.append(np.fft.fftshift(power.sum(axis=1)))
    by_range, by_speed = np.array(ranges).T, np.array(speeds).T
    half = len(by_range) // 2
    # Tools differ in the sign of Q. Echoes are mostly near, which tells the two apart.
    if np.iscomplexobj(recording.read(0, 1)) and by_range[half:].sum() > by_range[:half].sum():
        by_range, by_speed = (
            np.roll(by_range[::-1], 1, 0),
            np.roll(by_speed[::-1], 1 - len(by_speed) % 2, 0),
        )
    return firsts + count // 2, by_range, by_speed


def _show(axis: Any, times: Array, heights: Array, power: Array, title: str) -> None:
    level = 10 * np.log10(power + 1e-9)
    level -= level.max()
    floor = min(max(float(np.percentile(level, 5)), -_SPAN_DB), -10)
    mesh = axis.pcolormesh(times, heights, level, vmin=floor, vmax=0, shading="nearest")
    axis.figure.colorbar(mesh, ax=axis, label="dB", pad=0.01)
    axis.set_title(title, fontsize=10)


def recording_plots(
    recording: Recording,
    radar: RadarConfig | None,
    spec: FrontEnd | None,
    windows: Sequence[Window],
) -> Figure:
    period, across_frames = (
        recording.settings.get("frame_period_s"),
        recording.shape[1] < _MIN_CHIRPS,
    )
    frames, by_range, by_speed = _over_time(recording, across_frames)
    times = recording.ticks(frames) * (period or 1)
    figure = new_figure(9.5 if windows else 5.5)
    parts: Any = figure.subfigures(2, height_ratios=(5.5, 4)) if windows else [figure]
    upper, *lower = parts
    ranges, speeds = upper.subplots(2, sharex=True)
    rows, bins = np.arange(len(by_range)), np.arange(len(by_speed)) - len(by_speed) // 2
    step_s = period if across_frames else radar and radar.chirp_period_s
    per_bin = radar.wavelength_m / (2 * step_s * len(bins)) if radar and step_s else 1
    _show(
        ranges,
        times,
        rows * (radar.range_resolution_m if radar else 1),
        by_range,
        "Range of what moves",
    )
    _show(speeds, times, bins * per_bin, by_speed, "Its speed; below zero it approaches")
    ranges.set_ylabel("m" if radar else "range bin")
    speeds.set(ylabel="m/s" if radar else "Doppler bin", xlabel="s" if period else "frame")
    for frame, lost in list(recording.gaps.items())[:200]:
        end = float(recording.ticks(frame)) * (period or 1)
        for axis in (ranges, speeds):
            axis.axvspan(end - lost * (period or 1), end, color="red", lw=0.5)
    if spec and windows:
        grid = lower[0].subplots(2, 4, sharey=True)
        for axis in grid[:, len(windows) :].flat:
            axis.remove()
        for window, column in zip(windows, grid.T, strict=False):
            end_s = (int(recording.ticks(window.frame)) + 1) * spec.radar.frame_period_s
            for name, image, axis in zip(IMAGES, window.images, column, strict=True):
                axis.set_title(
                    f"{name}, to {end_s:.1f} s{': sensor fault' * window.fault}", fontsize=9
                )
                show_image(axis, image, spec)
        lower[0].suptitle(
            f"What compact HOOD sees in {spec.window_s:.3g} s: metres upwards, Doppler across",
            fontsize=10,
        )
    return figure
