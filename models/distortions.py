"""Recordings of a person who stays put, changed to move as no person does.

An autoencoder trained on people alone also reconstructs anything simpler than a person, such as
a plant. These distortions show it where people end, without any recording of a disturber alone.
They work on raw frames, and know nothing of the simulator's scene.
"""

import numpy as np
from numpy.random import Generator

from radarc.dsp.spec import FrontEnd
from radarc.models.examples import Distortion
from radarc.radar.config import ADC_MAX, RadarConfig
from radarc.radar.recordings.recording import Frames
from radarc.radar.simulator.motion import Floats, from_db, log_uniform, phasor, wander
from radarc.radar.simulator.render import beat_tones

_MAX_TRAVEL_M = 0.8
_STEPS_PER_FRAME = 16
_STAYS_WITHIN_M = 0.7


def time_lapse(rng: Generator, frames: Frames, radar: RadarConfig) -> Frames:
    """The recording played back and forth, 3 to 300 times too fast."""
    count, chirps = len(frames), np.arange(radar.chirps)
    speed = log_uniform(rng, 3, 300)
    starts = np.cumsum(rng.uniform(0.8, 1.2, count))[:, None]
    wanted = (speed * (starts + chirps * radar.chirp_period_s / radar.frame_period_s)).astype(int)
    source = np.abs(wanted % max(2 * count - 2, 1) - (count - 1))
    return frames[source, :, chirps].swapaxes(1, 2)


def shake(rng: Generator, frames: Frames, radar: RadarConfig) -> Frames:
    """The person's echo carried along a random path, from a tremor to a glide across the room."""
    total = frames.sum(axis=1, dtype=np.float32)
    slow = total.mean(axis=1)
    slow -= slow.mean(axis=0)
    spectrum = np.fft.fft(slow)[:, : radar.samples // 2]
    ranges = np.arange(spectrum.shape[1]) * radar.range_resolution_m
    person_m = ranges[np.argmax(np.mean(np.abs(spectrum) ** 2, axis=0))]

    # The slow part takes its noise with it, so the same amount from another Doppler bin fills in.
    # Some of what lies beyond the person stays too, as ghosts and shadows would.
    signs = np.resize(np.array([1, -1], np.float32), radar.chirps // 2 * 2) / radar.chirps
    noise = signs @ total[::-1, : len(signs)]
    beyond = np.clip(ranges - person_m - 0.6, 0, 1) * from_db(rng.uniform(-30, 0))
    total += (noise - slow + 2 * np.fft.ifft(spectrum * beyond, radar.samples).real)[:, None]

    path = _random_paths(rng, len(frames), radar)
    pieces = path.shape[-1]
    travel = path[:, 0].mean(axis=1, keepdims=True)
    travel -= travel.mean()
    travel += max(0.0, min(0.7, radar.max_range_m / 6) - person_m - travel.min())
    places = travel + rng.normal(0, rng.uniform(0.03, 0.4), pieces)
    echo = 2 * np.fft.ifft(spectrum, radar.samples)[:, None] * beat_tones(places, radar)
    sizes = rng.rayleigh(size=pieces) / np.sqrt(2 * pieces) * from_db(rng.uniform(-10, 2))
    total += (phasor(path * 4 * np.pi / radar.wavelength_m) * sizes.astype(np.float32) @ echo).real

    # The front end adds the antennas, so any split with the right sum will do.
    counts = np.clip(np.rint(total), 0, radar.rx * ADC_MAX).astype(np.uint16)
    return (counts[:, None] + np.arange(radar.rx, dtype=np.uint16)[:, None, None]) // radar.rx


def _random_paths(rng: Generator, frames: int, radar: RadarConfig) -> Floats:
    """Displacements (frames, chirps, pieces) of a few loosely coupled pieces."""
    pieces, speed = int(rng.integers(1, 13)), float(log_uniform(rng, 0.006, 1.2))
    hertz = max(float(log_uniform(rng, 0.04, 4)), speed / (2 * np.pi * _MAX_TRAVEL_M))
    step = radar.frame_period_s / _STEPS_PER_FRAME
    grid = np.arange((frames + 1) * _STEPS_PER_FRAME) * step
    common = np.tanh(log_uniform(rng, 0.3, 10) * wander(rng, 0.7 * hertz, 2 * hertz, 1)(grid))
    common *= speed / np.sqrt(np.mean(common**2))
    own = wander(rng, max(hertz, 0.3), 3 * max(hertz, 0.3), pieces, tones=3)(grid)
    velocity = common * (1 - rng.random() * rng.random(pieces))
    velocity += min(speed, 0.1) * rng.random() ** 2 * own
    times = np.add.outer(
        np.arange(frames) * radar.frame_period_s, np.arange(radar.chirps) * radar.chirp_period_s
    )
    return np.stack([np.interp(times, grid, np.cumsum(v) * step) for v in velocity.T], axis=-1)


DISTORTIONS = (time_lapse, shake, shake)


def distortions_for(frames: Frames, spec: FrontEnd) -> tuple[Distortion, ...]:
    """None for a person who walks about: played faster, that is still a person walking."""
    slow = frames.sum(axis=1, dtype=np.float32).mean(axis=1)
    power = np.abs(np.fft.rfft(np.diff(slow, axis=0) * np.hanning(slow.shape[1]))) ** 2
    parts = np.array_split(power, min(len(power), 8))
    ranges = [np.argmax(part.sum(axis=0)) * spec.radar.range_resolution_m for part in parts]
    return () if np.ptp(ranges) > _STAYS_WITHIN_M else DISTORTIONS
