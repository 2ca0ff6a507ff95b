"""People as twelve scatterers that breathe, sway, fidget and walk."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator

from radarc.radar.simulator.motion import (
    Body,
    Floats,
    Motion,
    Route,
    glinting,
    log_uniform,
    smooth_step,
    turned,
    wander,
)
from radarc.radar.simulator.room import Room

# Columns: forward, left and up when standing (m); the same when sitting; share of the echo;
# share of the breath; swing when walking (signed by side).
_PARTS = np.array(
    [
        [0.05, 0.00, 1.62, 0.00, 0.00, 1.20, 0.45, 0.10, 0.0],  # head
        [0.10, 0.09, 1.35, 0.02, 0.09, 0.93, 1.00, 0.70, -0.04],  # chest
        [0.10, -0.09, 1.33, 0.02, -0.09, 0.91, 1.00, 0.70, 0.04],
        [0.11, 0.00, 1.05, 0.10, 0.00, 0.68, 0.90, 1.00, 0.0],  # belly
        [0.00, 0.22, 1.20, 0.00, 0.22, 0.80, 0.35, 0.20, -0.25],  # upper arms
        [0.00, -0.22, 1.20, 0.00, -0.22, 0.80, 0.35, 0.20, 0.25],
        [0.08, 0.24, 0.88, 0.30, 0.18, 0.66, 0.25, 0.05, -0.55],  # hands
        [0.08, -0.24, 0.88, 0.30, -0.18, 0.66, 0.25, 0.05, 0.55],
        [0.05, 0.10, 0.68, 0.35, 0.11, 0.50, 0.45, 0.03, 0.45],  # thighs
        [0.05, -0.10, 0.68, 0.35, -0.11, 0.50, 0.45, 0.03, -0.45],
        [0.02, 0.10, 0.25, 0.48, 0.11, 0.22, 0.30, 0.00, 1.0],  # shins
        [0.02, -0.10, 0.25, 0.48, -0.11, 0.22, 0.30, 0.00, -1.0],
    ]
)
_STANDING, _SITTING = _PARTS[:, :3], _PARTS[:, 3:6]
_LYING = np.stack([_STANDING[:, 2] - 1.1, _STANDING[:, 1], 0.6 + _STANDING[:, 0]], axis=1)
_ECHO, _BREATH, _SWING = _PARTS[:, 6:].T
_FORWARD = np.array([1.0, 0.0, 0.0])

# What moves together in a fidget, and how far at most (m).
_GESTURES = (
    ({0: 1.0}, 0.05),
    ({6: 1.0, 4: 0.3}, 0.30),
    ({7: 1.0, 5: 0.3}, 0.30),
    ({10: 1.0, 8: 0.4}, 0.08),
    ({0: 1.0, 1: 0.8, 2: 0.8, 3: 0.5, 4: 0.7, 5: 0.7, 6: 0.5, 7: 0.5}, 0.06),
)


def _vital_signs(rng: Generator, front: Floats, duration_s: float, holds_breath: bool) -> Motion:
    rate, depth = rng.uniform(0.17, 0.37), log_uniform(rng, 0.002, 0.008)
    pulse_rate, pulse_depth = rng.uniform(0.9, 1.5), rng.uniform(0.5e-4, 2e-4)
    start, drift = rng.uniform(0, 2 * np.pi), wander(rng, 0.02, 0.1, 2)
    hold_s = rng.uniform(12, 25) if holds_breath else 0.0
    hold_from = rng.uniform(-4, max(duration_s - hold_s, 0))
    # The trunk widens in every direction, most of all to the front.
    outward = front + rng.normal(0, 0.35, (len(_PARTS), 3))

    def at(t: Floats) -> Floats:
        breathing = t - np.clip(t - hold_from, 0, hold_s)
        wobble = drift(breathing)
        angle = 2 * np.pi * rate * breathing + start + 0.6 * wobble[:, 0]
        breath = depth / 2 * (1 + 0.15 * wobble[:, 1]) * (np.sin(angle) + 0.2 * np.cos(2 * angle))
        beat = 2 * np.pi * pulse_rate * t
        pulse = pulse_depth * (np.sin(beat) + 0.4 * np.sin(2 * beat))
        return (breath + pulse)[:, None, None] * _BREATH[:, None] * outward

    return at


def _fidgets(rng: Generator, per_second: float, duration_s: float) -> Motion:
    count = rng.poisson(per_second * (duration_s + 4))
    starts, lengths = rng.uniform(-4, duration_s, count), rng.uniform(0.6, 2.0, count)
    rests = rng.exponential(2.0, count)
    moves = np.zeros((count, len(_PARTS), 3))
    for move in moves:
        parts, reach = _GESTURES[rng.integers(len(_GESTURES))]
        way = rng.normal(0, 0.6, 3) * reach * rng.uniform(0.15, 1)
        move[list(parts)] = np.outer(list(parts.values()), way)

    def at(t: Floats) -> Floats:
        progress = (t[:, None] - starts) / lengths
        extent = smooth_step(progress) - smooth_step(progress - 1 - rests / lengths)
        return np.tensordot(extent, moves, 1)

    return at


def _staying(
    pose: Floats,
    sway_m: tuple[float, float],
    fidgets_per_s: float,
    rng: Generator,
    room: Room,
    duration_s: float,
    holds_breath: bool = False,
) -> Body:
    front = np.array([0.0, 0.0, 1.0]) if pose is _LYING else _FORWARD
    pose = pose * rng.uniform(0.88, 1.08) + rng.normal(0, 0.025, pose.shape)
    place, heading = room.spot(rng, pose[1, 2]), rng.uniform(0, 2 * np.pi)
    vital = _vital_signs(rng, front, duration_s, holds_breath)
    fidgets = _fidgets(rng, fidgets_per_s * rng.uniform(0, 2), duration_s)
    sway, tremor = wander(rng, 0.08, 1.0, 3), wander(rng, 0.1, 2.0, len(pose), 3, tones=3)
    sway_size = log_uniform(rng, *sway_m)
    lever = (pose[:, 2:] / pose[1, 2]) * [1, 0.6, 0.1]

    def position(t: Floats) -> Floats:
        restless = sway_size * (sway(t)[:, None] * lever + 0.15 * tremor(t))
        return place + turned(pose + vital(t) + fidgets(t) + restless, np.full(len(t), heading))

    return Body(position, glinting(rng, rng.uniform(-12, -3), _ECHO, 0.1))


def _walking(rng: Generator, room: Room, duration_s: float) -> Body:
    pace, rest_s = rng.uniform(0.15, 1.2), float(log_uniform(rng, 0.3, 5.0))
    route = Route.between(
        spot=lambda: room.spot(rng, 1.2, nearest=0.12),
        speed=lambda: pace * rng.uniform(0.6, 1.2),
        pause=lambda: rng.exponential(rest_s),
        ramp_s=0.5,
        duration_s=duration_s,
    )
    pose = _STANDING * rng.uniform(0.88, 1.08) + rng.normal(0, 0.025, _STANDING.shape)
    stride = 0.6 + 0.65 * pace
    vital = _vital_signs(rng, _FORWARD, duration_s, holds_breath=False)
    fidgets = _fidgets(rng, rng.uniform(0.1, 1.0), duration_s)
    loose = wander(rng, 0.4, 3.0, len(pose), 3, tones=3)
    # Nobody walks a straight line, and between walks people shift their feet and lean.
    meander, meander_m = wander(rng, 0.15, 0.9, 1, 3), log_uniform(rng, 0.02, 0.12)
    slack = log_uniform(rng, 0.004, 0.015) * (1 + 3 * np.abs(_SWING))[:, None]

    def position(t: Floats) -> Floats:
        gait = 2 * np.pi * route.distance(t) / stride
        effort = np.minimum(route.speed(t) / (0.5 * pace), 1)[:, None, None]
        # A foot stands still once a stride, so it swings as fast as the body travels.
        swing = np.outer(np.sin(gait), _SWING * stride / (2 * np.pi))[..., None] * _FORWARD
        bounce = np.sin(2 * gait)[:, None, None] * [0.012, 0, 0.018]
        shape = pose + vital(t) + fidgets(t) + effort * (swing + bounce) + slack * loose(t)
        return route.carry(shape, t) + meander_m * meander(t) * [1, 1, 0.1]

    return Body(position, glinting(rng, rng.uniform(-12, -3), _ECHO, 2.0))


ACTIVITIES: dict[str, Callable[[Generator, Room, float], Body]] = {
    "standing": partial(_staying, _STANDING, (0.002, 0.008), 0.25),
    "walking": _walking,
    "sitting": partial(_staying, _SITTING, (0.0002, 0.0015), 0.1),
    "lying": partial(_staying, _LYING, (0.00005, 0.0002), 0.02),
    "holding_breath": partial(_staying, _SITTING, (0.0002, 0.001), 0.0, holds_breath=True),
}
