"""A face at 25 cm: a few specular points, with the neck, shoulders and chest behind them.

A person is their points' places and strengths, and how they habitually hold their head. A
recording adds where they happen to be, their clothes, and the room. It is always the same sensor.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from radarc.radar.config import RadarConfig
from radarc.radar.simulator.motion import Floats, Motion, from_db, phasor, wander
from radarc.radar.simulator.receiver import Receiver
from radarc.radar.simulator.render import beat_tones, clutter
from radarc.radar.simulator.room import Room

_DISTANCE_M = 0.25
# Columns: behind the nose's tip, left and up (m); share of the echo; share of the breath.
_POINTS = np.array(
    [
        [0.020, 0.000, 0.060, 1.00, 0],  # forehead
        [0.000, 0.000, 0.000, 0.25, 0],  # nose
        [0.030, 0.040, -0.010, 0.45, 0],  # cheeks
        [0.030, -0.040, -0.010, 0.45, 0],
        [0.020, 0.030, 0.035, 0.25, 0],  # brows
        [0.020, -0.030, 0.035, 0.25, 0],
        [0.012, 0.000, -0.035, 0.20, 0],  # lips
        [0.018, 0.000, -0.070, 0.35, 0],  # chin
        [0.080, 0.000, -0.130, 0.40, 0.1],  # neck
        [0.120, 0.170, -0.220, 0.50, 0.3],  # shoulders
        [0.120, -0.170, -0.220, 0.50, 0.3],
        [0.060, 0.070, -0.320, 1.00, 1],  # chest
        [0.060, -0.070, -0.320, 1.00, 1],
    ]
)
_ON_HEAD = np.arange(len(_POINTS)) < 8
_HEAD_DBSM, _BODY_DBSM = -20, -12  # The first is a sphere of skin, 18 cm across.
_PIVOT_M = 0.1  # behind the nose
_FRAMES_PER_BLOCK = 10


@dataclass(frozen=True)
class Face:
    """One recording. Without a person it shows the room, perhaps with an object in front."""

    room: int
    seed: int
    duration_s: float
    person: int | None
    has_object: bool = False


def _sitter(person: int, rng: Generator) -> tuple[Motion, Floats]:
    """Their points as (T, points, 3) ahead, left and up of the sensor, and each one's amplitude."""
    own, head = np.random.default_rng([7, person]), _ON_HEAD[:, None]
    points = _POINTS[:, :3] * own.normal(1, 0.05) + own.normal(size=(len(head), 3)) * np.where(
        head, 0.005, 0.02
    )
    amplitude = _POINTS[:, 3] * from_db(own.normal(0, 4, len(head)))
    for part, dbsm, clothes_db in ((_ON_HEAD, _HEAD_DBSM, 0.3), (~_ON_HEAD, _BODY_DBSM, 2)):
        level = dbsm + own.normal(0, 2) + rng.normal(0, clothes_db)
        amplitude[part] *= from_db(level) / np.linalg.norm(amplitude[part])
    place = own.normal([_DISTANCE_M, 0, 0], [0, 0.008, 0.02]) + rng.normal(0, [0.01, 0.008, 0.008])
    angles = np.radians(own.normal(0, [2, 4]) + rng.normal(0, 2, 2))  # yaw and pitch
    lean = rng.normal(0, 0.008, 3) * ~head
    sway, turning = wander(rng, 0.05, 1.0, 1, 3), wander(rng, 0.05, 1.0, 2, 1)
    breath_hz, breath_m, start = rng.uniform(0.17, 0.37), rng.uniform(0.001, 0.003), rng.random()
    ahead, left, up = ((points - [_PIVOT_M, 0, 0]) * head).T

    def position(t: Floats) -> Floats:
        yaw, pitch = (angles[:, None] + np.radians(0.5) * turning(t)).swapaxes(0, 1)
        breath = breath_m * np.sin(2 * np.pi * (breath_hz * t + start))[:, None] * _POINTS[:, 4]
        moved = np.stack([-yaw * left - pitch * up - breath, yaw * ahead, pitch * ahead], axis=-1)
        return place + points + lean + moved + 0.001 * sway(t)

    return position, amplitude


def _object(rng: Generator) -> tuple[Motion, Floats]:
    """About as strong as a face, and as near."""
    place = rng.normal([_DISTANCE_M, 0, 0.03], 0.04, (1, 1, 3))
    return lambda t: place.repeat(len(t), axis=0), from_db(rng.normal(_HEAD_DBSM, 3, 1))


def simulate_face(scene: Face, config: RadarConfig) -> Iterator[NDArray[np.uint16]]:
    rng = np.random.default_rng([8, scene.room, scene.seed])
    receiver = Receiver(np.random.default_rng([9]), config, noise=rng)
    room = Room.random(np.random.default_rng([0, scene.room]), config.max_range_m)
    static = receiver.leakage + clutter(room, receiver, config, rng)
    sitter = _object(rng) if scene.has_object else None
    if scene.person is not None:
        sitter = _sitter(scene.person, rng)
    starts = np.arange(round(scene.duration_s / config.frame_period_s)) * config.frame_period_s
    for first in range(0, len(starts), _FRAMES_PER_BLOCK):
        times = (
            starts[first:, None][:_FRAMES_PER_BLOCK]
            + np.arange(config.chirps) * config.chirp_period_s
        )
        moving = np.zeros((len(times), *config.frame_shape), np.float32)
        if sitter:
            moving += _echoes(*sitter, times, receiver, config)
        yield receiver.digitise(moving, static, times)


def _echoes(
    position: Motion, amplitude: Floats, times: Floats, receiver: Receiver, config: RadarConfig
) -> Floats:
    """Within a frame, each point moves at a steady speed."""
    places, later = position(times[:, 0]), position(times[:, -1])
    range_m = np.linalg.norm(places, axis=-1)
    change = np.linalg.norm(later, axis=-1) - range_m
    ranges = range_m[:, None] + np.linspace(0, 1, config.chirps)[:, None] * change[:, None]
    towards = places / range_m[..., None]
    size = amplitude * towards[..., 0] ** 3 / range_m**2 * receiver.response(range_m)
    weights = (size[..., None] * receiver.steering(towards[..., 1:])).swapaxes(1, 2)
    slow = (
        weights[:, :, None].astype(np.complex64)
        * phasor(4 * np.pi / config.wavelength_m * ranges)[:, None]
    )
    return (slow @ beat_tones(range_m, config)[:, None]).real
