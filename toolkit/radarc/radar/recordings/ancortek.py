"""Ancortek's recordings: sweeps of complex samples without a pause, as .dat text or .mat."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from radarc.errors import InputError
from radarc.firmware_templates.harness import unrest
from radarc.radar.config import ADC_MAX, RadarConfig, check_plausible
from radarc.radar.recordings.matlab import read_variables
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
    settings = {
        "chirps": chirps,
        "samples": int(samples),
        "centre_hz": centre_hz,
        "bandwidth_hz": bandwidth_hz,
        "chirp_period_s": sweep_s,
        "frame_period_s": chirps * sweep_s,
        "sample_rate_hz": samples / sweep_s,
    }
    check_plausible(settings, path)
    return settings


def _recording(
    path: Path, settings: Settings, read: Reader, size: int, notes: tuple[str, ...]
) -> Recording:
    """`read` gives frames of (chirps, samples, rx), and there are `size` samples in all."""
    check_plausible(settings, path)

    def checked(start: int, stop: int) -> Array:
        return _counts(np.moveaxis(read(start, stop), -1, 1), path)

    count, cut = whole_frames(size, settings["rx"] * settings["chirps"] * settings["samples"])
    first = checked(0, 1).real if count else np.zeros(1)
    if not np.array_equal(first, np.round(first)):
        raise InputError(
            f"{path} holds fractions. radarc takes raw ADC counts, as the GUI saves them."
        )
    limits = (0, ADC_MAX) if 0 <= first.min() <= first.max() <= ADC_MAX else (-(2**15), 2**15 - 1)
    notes = (*notes, *cut)
    return Recording(path, "Ancortek recording", settings, count, checked, limits, notes=notes)


def _counts(values: Array, path: Path) -> Array:
    if not all(np.all(np.abs(part) < 1 << 31) for part in (values.real, values.imag)):
        raise InputError(f"{path} has a sample that is no ADC count. Copy it again.")
    return values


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
    rx, each = _receivers(_counts(first[4:][: _PROBED_SWEEPS * 2 * samples], path), samples)
    if not given.get("iq") and given.get("rx", rx) != rx:
        rx, each = given["rx"], samples
    settings |= {"rx": rx, "samples": each, "sample_rate_hz": each / settings["chirp_period_s"]}
    parts = (_counts(part, path).astype(np.complex64) for part in chain([first[4:]], chunks))
    file, size = spooled(part.tobytes() for part in parts)
    read = mapped(file, np.complex64, (int(settings["chirps"]), each, rx))
    notes = (f"{rx} receivers alternate sample by sample.",) * (rx > 1)
    return _recording(path, settings, read, size // 8, notes)


def read_mat(path: Path, given: Settings) -> Recording:
    stored = read_variables(path, [*_HEADER, "DATA1", "DATA2", *_TAGS])
    single = {name: own.real.item() for name, own in stored.items() if own.real.size == 1}
    header = [single.get(name) for name in _HEADER]
    numbers = [float(own) for own in header if own is not None and not isinstance(own, str)]
    channels = [stored[n] for n in ("DATA1", "DATA2") if n in stored and stored[n].real.size]
    sizes = {own.real.size * (own.real.dtype.kind != "U") for own in channels}
    if len(numbers) < len(header) or "DATA1" not in stored or len(sizes) != 1 or 0 in sizes:
        raise InputError(
            f"{path} is no Ancortek recording. It must have a number in each of "
            f"{', '.join(_HEADER)}, samples in DATA1, and as many in any DATA2."
        )
    settings = _settings(numbers, given, path) | {"rx": len(channels)}
    shape = (int(settings["chirps"]), int(settings["samples"]), len(channels))
    step = shape[0] * shape[1]

    def read(start: int, stop: int) -> Array:
        parts = [own.values(start * step, stop * step) for own in channels]
        return np.stack(parts, axis=-1).reshape(-1, *shape)

    recording = _recording(path, settings, read, len(channels) * sizes.pop(), ())
    return replace(recording, tags={name: str(single[name]) for name in _TAGS if name in single})


def write_mat(
    path: Path, radar: RadarConfig, blocks: Iterable[Frames], tags: Mapping[str, str]
) -> None:
    from scipy.io import savemat

    data = np.concatenate([(own[:, 0] + np.complex64(1j) * own[:, 1]).ravel() for own in blocks])
    header = (radar.centre_hz, 1e3 * radar.chirp_period_s, radar.samples, radar.bandwidth_hz)
    savemat(path, {**dict(zip(_HEADER, header, strict=True)), "DATA1": data, **tags})
