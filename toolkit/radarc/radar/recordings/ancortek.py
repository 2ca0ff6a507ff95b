"""Ancortek's recordings: sweeps of complex samples without a pause, as .dat text or .mat."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from radarc.errors import InputError
from radarc.firmware_templates.harness import unrest
from radarc.radar.config import ADC_MAX, RadarConfig
from radarc.radar.recordings.recording import (
    Array,
    Frames,
    Reader,
    Recording,
    mapped,
    spooled,
    whole_frames,
)
from radarc.radar.recordings.text import line_chunks
from radarc.radar.settings import Settings

MAX_MAT_BYTES = 1 << 30
_FRAME_S, _MAX_CHIRPS = 0.05, 256
_PROBED_SWEEPS = 32
_HEADER = ("CENTERFREQUENCY", "SWEEPTIME", "samplenumberpersweep", "BANDWIDTH")
_TAGS = ("simulated", "room")


def _settings(header: Sequence[float], given: Settings, path: Path) -> dict[str, float]:
    """The file has no frames, so sweeps are grouped: about 50 ms of them, unless that is given."""
    centre_hz, sweep_ms, samples, bandwidth_hz = header
    if not (1e-3 <= sweep_ms <= 1e3 and 8 <= samples <= 1 << 16 and samples % 1 == 0):
        raise InputError(
            f"{path} does not start with Ancortek's header: centre frequency, sweep time in ms, "
            "samples a sweep, and bandwidth."
        )
    sweep_s = sweep_ms * 1e-3
    chirps = given.get("chirps", int(np.clip(round(_FRAME_S / sweep_s), 1, _MAX_CHIRPS)))
    return {
        "chirps": chirps,
        "samples": int(samples),
        "centre_hz": centre_hz,
        "bandwidth_hz": bandwidth_hz,
        "chirp_period_s": sweep_s,
        "frame_period_s": chirps * sweep_s,
        "sample_rate_hz": samples / sweep_s,
    }


def _recording(
    path: Path, settings: Settings, read: Reader, size: int, notes: tuple[str, ...]
) -> Recording:
    """`read` gives frames of (chirps, samples, rx), and there are `size` samples in all."""
    count, cut = whole_frames(size, settings["rx"] * settings["chirps"] * settings["samples"])
    first = read(0, 1).real if count else np.zeros(1)
    if not np.array_equal(first, np.round(first)):
        raise InputError(
            f"{path} holds fractions. radarc takes raw ADC counts, as the GUI saves them."
        )
    limits = (0, ADC_MAX) if 0 <= first.min() <= first.max() <= ADC_MAX else (-(2**15), 2**15 - 1)
    notes = (*notes, *cut)
    return Recording(
        path,
        "Ancortek recording",
        settings,
        count,
        lambda a, b: np.moveaxis(read(a, b), -1, 1),
        limits,
        notes=notes,
    )


def _numbers(path: Path) -> Iterator[Array]:
    for lines in line_chunks(path):
        text = "".join(lines).replace("i", "j").replace(" ", "").replace("+-", "-")
        try:
            yield np.array(text.split(), np.complex128)
        except ValueError:
            raise InputError(
                f"{path} has a line that is no number like 2048+2011i. Copy it again."
            ) from None


def _receivers(stream: Array, samples: int) -> tuple[int, int]:
    """How many receivers alternate, and each one's samples a sweep. The header may count both."""
    sweeps = len(stream) // (2 * samples)
    if sweeps < 2:
        return 1, samples
    stream = stream[: sweeps * 2 * samples]
    single, double = (unrest(stream.reshape(1, 1, -1, n)) for n in (samples, 2 * samples))
    if 4 * double < single:
        return 2, samples
    near, far = (np.mean(np.abs(stream[step:] - stream[:-step]) ** 2) for step in (1, 2))
    return (2, samples // 2) if 2 * far < near and samples % 2 == 0 else (1, samples)


def read_dat(path: Path, given: Settings) -> Recording:
    chunks = _numbers(path)
    first = next(chunks, np.zeros(0))
    settings = _settings(np.pad(first[:4].real, (0, 4 - len(first[:4]))).tolist(), given, path)
    samples = int(settings["samples"])
    rx, each = _receivers(first[4:][: _PROBED_SWEEPS * 2 * samples], samples)
    if not given.get("iq") and given.get("rx", rx) != rx:
        rx, each = given["rx"], samples
    settings |= {"rx": rx, "samples": each, "sample_rate_hz": each / settings["chirp_period_s"]}
    file, size = spooled(part.astype(np.complex64).tobytes() for part in chain([first[4:]], chunks))
    read = mapped(file, np.complex64, (int(settings["chirps"]), each, rx))
    notes = (f"{rx} receivers alternate sample by sample.",) * (rx > 1)
    return _recording(path, settings, read, size // 8, notes)


def read_mat(path: Path, given: Settings) -> Recording:
    from scipy.io import loadmat

    if path.stat().st_size > MAX_MAT_BYTES:
        raise InputError(f"{path} is over the limit of 1 GiB for a .mat file. Split it.")
    try:
        stored = loadmat(path, variable_names=[*_HEADER, "DATA1", "DATA2", *_TAGS])
        tags = {key: str(stored[key].item()) for key in _TAGS if key in stored}
        header = [float(stored[key].item().real) for key in _HEADER]
        channels = [
            stored["DATA1"],
            *(d for d in [stored.get("DATA2")] if d is not None and d.size),
        ]
        data = np.stack([channel.ravel("F").astype(np.complex64) for channel in channels], axis=-1)
    except Exception as error:  # SciPy's reader raises many kinds.
        raise InputError(
            f"{path} is no Ancortek recording ({error!r}). It must be a MATLAB file before version "
            f"7.3, with DATA1, {', '.join(_HEADER)}."
        ) from None
    settings = _settings(header, given, path) | {"rx": len(channels)}
    shape = (int(settings["chirps"]), int(settings["samples"]), len(channels))
    step = shape[0] * shape[1]
    recording = _recording(
        path, settings, lambda a, b: data[a * step : b * step].reshape(-1, *shape), data.size, ()
    )
    return replace(recording, tags=tags)


def write_mat(
    path: Path, radar: RadarConfig, blocks: Iterable[Frames], tags: Mapping[str, str]
) -> None:
    from scipy.io import savemat

    data = np.concatenate([(own[:, 0] + np.complex64(1j) * own[:, 1]).ravel() for own in blocks])
    header = (radar.centre_hz, 1e3 * radar.chirp_period_s, radar.samples, radar.bandwidth_hz)
    savemat(path, {**dict(zip(_HEADER, header, strict=True)), "DATA1": data, **tags})
