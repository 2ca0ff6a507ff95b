"""A capture from TI's DCA1000, with or without its packet headers."""

import struct
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from radarc.errors import InputError
from radarc.radar.recordings.recording import Array, Recording, mapped, spooled, whole_frames
from radarc.radar.ti_config import TiConfig, read_ti_config

_PACKET = struct.Struct("<IIIH")  # its number, its length, and the 48-bit count of bytes before it
_MAX_PAYLOAD = 1462
_INT16 = (-(2**15), 2**15 - 1)


def _frames(words: Array, config: TiConfig, lanes: int) -> Array:
    """From (frames, words) to (frames, virtual antennas, chirps, samples)."""
    count, samples = len(words), config.settings["samples"]
    chirps = (count, config.settings["chirps"], config.transmitters)
    if lanes == 4:
        # For each sample, I of four receivers and then their Q.
        parts = words.reshape(*chirps, samples, 1 + config.is_complex, 4)
        enabled = [rx for rx in range(4) if config.rx_mask >> rx & 1]
        parts = np.moveaxis(parts[..., enabled], (-2, -1), (0, -2))
    elif config.is_complex:
        # Receiver after receiver, in groups of I0, I1, Q0, Q1.
        parts = np.moveaxis(words.reshape(count, -1, 2, 2), -2, 0).reshape(2, *chirps, -1, samples)
    else:
        parts = words.reshape(1, *chirps, -1, samples)
    values = parts[0] + np.complex64(1j) * parts[1] if config.is_complex else parts[0]
    return values.reshape(*chirps[:2], -1, samples).swapaxes(1, 2)


def _sharpness(frames: Array) -> float:
    """Echoes are lines in the spectrum, unless the samples are in the wrong order."""
    power = np.abs(np.fft.fft(frames - frames.mean(axis=-1, keepdims=True))) ** 2 + 1e-9
    return float(np.mean(np.sum(power**2, axis=-1) / np.sum(power, axis=-1) ** 2))


def _reordered(path: Path) -> tuple[IO[bytes], int, list[tuple[int, int]]]:
    """The payloads in their places, and the ranges of bytes that never came."""
    file, _ = spooled([])
    size = path.stat().st_size
    runs = [[0, 0]]
    with path.open("rb") as packets:
        while len(header := packets.read(_PACKET.size)) == _PACKET.size:
            _, length, low, high = _PACKET.unpack(header)
            start = low + (high << 32)
            if length > _MAX_PAYLOAD or start > 4 * size:
                raise InputError(
                    f"{path} has a damaged packet at byte {packets.tell()}. Capture again."
                )
            file.seek(start)
            stop = start + file.write(packets.read(length))
            if start == runs[-1][1]:
                runs[-1][1] = stop
            elif length:
                runs.append([start, stop])
    file.flush()
    missing, end = [], 0
    for start, stop in sorted(run for run in runs if run[0] < run[1]):
        missing += [(end, start)] * (start > end)
        end = max(end, stop)
    return file, end, missing


def read_capture(path: Path, config_path: Path) -> Recording:
    config = read_ti_config(config_path)
    with path.open("rb") as file:
        number, length, low, high = _PACKET.unpack(file.read(_PACKET.size).ljust(_PACKET.size))
    has_headers = (
        0 < number < 64 and 0 < length <= _MAX_PAYLOAD and (low, high) == ((number - 1) * length, 0)
    )
    source, size, missing = _reordered(path) if has_headers else (path, path.stat().st_size, [])

    def read_as(lanes: int) -> Recording:
        receivers = 4 * config.transmitters if lanes == 4 else config.settings["rx"]
        words = (
            receivers
            * config.settings["chirps"]
            * config.settings["samples"]
            * (1 + config.is_complex)
        )
        count, notes = whole_frames(size, 2 * words)
        if lanes == 2 and config.is_complex and words % 4:
            raise InputError(
                f"{config_path} gives an odd number of complex samples a frame, which two lanes "
                "cannot carry. Give the .cfg that the capture was made with."
            )
        whole = np.ones(count, bool)
        for a, b in missing:
            whole[a // (2 * words) : (b - 1) // (2 * words) + 1] = False
        kept = np.flatnonzero(whole)
        stored, convert = (
            mapped(source, "<i2", (words,)),
            partial(_frames, config=config, lanes=lanes),
        )

        def read(start: int, stop: int) -> Array:
            own = kept[start:stop].tolist()
            return convert(
                np.concatenate([stored(f, f + 1) for f in own]) if missing else stored(start, stop)
            )

        gaps = {
            int(at) + 1: int(kept[at + 1] - kept[at] - 1)
            for at in np.flatnonzero(np.diff(kept) > 1)
        }
        kind = f"TI DCA1000 capture, {lanes} lanes"
        return Recording(path, kind, config.settings, len(kept), read, _INT16, gaps, notes)

    recording = read_as(config.lanes or 2)
    if not config.lanes:
        with suppress(InputError):  # Four lanes may need more bytes than there are.
            recording = max(recording, read_as(4), key=lambda own: _sharpness(own.read(0, 1)))
    if config.transmitters > 1:
        note = f"{config.transmitters} transmitters take turns, and count as more antennas."
        recording = replace(recording, notes=(*recording.notes, note))
    return recording
