"""Things that move in a room with nobody in it.

Their echoes are as strong as a person's, so that energy alone cannot tell the two apart.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from radarc.radar.simulator.motion import (
    UP,
    Body,
    Floats,
    Motion,
    Route,
    direction,
    from_db,
    glinting,
    log_uniform,
    turned,
    wander,
)
from radarc.radar.simulator.room import Room

_POINTS = 12


def _gusts(rng: Generator) -> Motion:
    strength = wander(rng, 0.03, 0.2)
    return lambda t: from_db(3 * strength(t))[:, None, None]


def _fan(rng: Generator, room: Room, duration_s: float) -> Body:
    height = rng.uniform(0.7, 1.3)
    hub, heading = room.spot(rng, height) + height * UP, rng.uniform(0, 2 * np.pi)
    blades, turns_hz = int(rng.integers(3, 5)), rng.uniform(10, 24)
    sweep = rng.uniform(0.5, 0.8) * (rng.random() < 0.5)
    sweep_hz, sweep_start = 1 / rng.uniform(10, 22), rng.uniform(0, 2 * np.pi)
    housing = _POINTS - 2 * blades
    radius = np.r_[np.repeat([0.45, 0.9], blades) * rng.uniform(0.1, 0.2), np.zeros(housing)]
    angle = np.r_[np.tile(np.arange(blades), 2) * 2 * np.pi / blades, rng.uniform(0, 6, housing)]
    points = rng.normal(0, 0.08, (_POINTS, 3)) * (radius == 0)[:, None] + [0.08, 0, 0]
    shake = log_uniform(rng, 1e-5, 1.5e-4) * (radius == 0)
    flutter = wander(rng, 0.1, 0.5)
    to_sensor = (room.sensor - hub) / np.linalg.norm(room.sensor - hub)

    def facing(t: Floats) -> Floats:
        return heading + sweep * np.sin(2 * np.pi * sweep_hz * t + sweep_start)

    def spin(t: Floats) -> Floats:
        edge_on = np.sqrt(1 - (direction(facing(t)) @ to_sensor) ** 2)[:, None]
        rotor = 2 * np.pi * ((turns_hz * t + 0.1 * flutter(t)) % 1)
        return (radius * edge_on + shake) * np.cos((rotor[:, None] + angle).astype(np.float32))

    shares = np.where(radius > 0, from_db(rng.uniform(-12, -2)), 1.0)
    return Body(
        lambda t: hub + turned(points[None], facing(t)),
        glinting(rng, rng.uniform(-12, -2), shares, 0.3 if sweep else 0.002),
        spin,
    )


def _curtain(rng: Generator, room: Room, duration_s: float) -> Body:
    place, heading = room.spot(rng, 1.3), rng.uniform(0, 2 * np.pi)
    width = rng.uniform(0.4, 1.0)
    points = rng.uniform([-0.05, -width, 0.4], [0.05, width, 2.1], (_POINTS, 3))
    hanging = ((2.3 - points[:, 2:]) / 1.9) * [1, 0.3, 0.05] * log_uniform(rng, 0.005, 0.06)
    billow, folds = wander(rng, 0.2, 0.7), wander(rng, 0.3, 1.5, _POINTS, 3, tones=3)
    gusts = _gusts(rng)

    def position(t: Floats) -> Floats:
        sway = hanging * gusts(t) * (billow(t)[:, None, None] + 0.5 * folds(t))
        return place + turned(points + sway, np.full(len(t), heading))

    return Body(position, glinting(rng, rng.uniform(-16, -4), np.ones(_POINTS), 1.0))


def _plant(rng: Generator, room: Room, duration_s: float) -> Body:
    height = rng.uniform(0.6, 1.4)
    leaves = room.spot(rng, height) + height * UP + rng.normal(0, 0.17, (_POINTS, 3))
    size = log_uniform(rng, 0.001, 0.012) * from_db(rng.normal(0, 4, (_POINTS, 1)))
    stem, flutter = wander(rng, 0.6, 1.5, 1, 3), wander(rng, 1.0, 4.0, _POINTS, 3, tones=3)
    gusts = _gusts(rng)
    return Body(
        lambda t: leaves + size * gusts(t) * (0.6 * stem(t) + flutter(t)),
        glinting(rng, rng.uniform(-16, -4), np.ones(_POINTS), 1.0),
    )


def _vehicle(
    rng: Generator, route: Route, half_size: list[float], dbsm: float, rotor: Motion
) -> Body:
    """A rigid body on the floor, two of whose points ride on a wheel or a brush."""
    points = rng.uniform(-1, 1, (8, 3)) * half_size + [0, 0, half_size[2]]
    spinning = np.arange(len(points)) < 2
    rattle = wander(rng, 3, 12, 1, 3, tones=3)

    def position(t: Floats) -> Floats:
        return route.carry(points + 1e-3 * route.speed(t)[:, None, None] * rattle(t), t)

    return Body(
        position,
        glinting(rng, dbsm, np.where(spinning, 0.15, 1.0), 1.5),
        lambda t: 0.025 * spinning * np.cos(rotor(t)[:, None] + 2.0 * np.arange(len(points))),
    )


def _robot_vacuum(rng: Generator, room: Room, duration_s: float) -> Body:
    speed, brush_hz = rng.uniform(0.2, 0.35), rng.uniform(2, 5)
    route = Route.between(
        lambda: room.spot(rng, 0.05), lambda: speed, lambda: rng.uniform(1, 2.5), 0.2, duration_s
    )
    dbsm = rng.uniform(-10, 0)
    return _vehicle(rng, route, [0.16, 0.16, 0.05], dbsm, lambda t: 2 * np.pi * brush_hz * t)


def _toy_car(rng: Generator, room: Room, duration_s: float) -> Body:
    top = rng.uniform(0.6, 2.0)
    route = Route.between(
        lambda: room.spot(rng, 0.05),
        lambda: top * rng.uniform(0.7, 1.0),
        lambda: rng.exponential(0.7),
        0.25,
        duration_s,
    )
    dbsm = rng.uniform(-13, -3)
    return _vehicle(rng, route, [0.13, 0.07, 0.05], dbsm, lambda t: route.distance(t) / 0.03)


def _running_water(rng: Generator, room: Room, duration_s: float) -> Body:
    basin = room.spot(rng, 0.95) + 0.85 * UP
    fall_s = rng.uniform(0.18, 0.3)
    stream = np.arange(_POINTS) < 7  # The others are ripples in the basin.
    points = basin + np.where(
        stream[:, None],
        np.outer(rng.uniform(0, 0.3, _POINTS), UP),
        rng.normal(0, 0.08, (_POINTS, 3)) * [1, 1, 0],
    )
    to_sensor = (room.sensor - basin) / np.linalg.norm(room.sensor - basin)
    period, start = fall_s * rng.uniform(0.7, 1.3, _POINTS), rng.random(_POINTS)
    splash = rng.normal(0, 0.25, _POINTS)
    ripples = wander(rng, 4, 25, _POINTS, tones=3)
    ripple_size = log_uniform(rng, 3e-4, 2e-3)

    def spin(t: Floats) -> Floats:
        age = (t[:, None] / period + start) % 1 * period
        falling = to_sensor[2] * (0.5 * age + 4.9 * age**2) + splash * age
        return np.where(stream, falling, ripple_size * ripples(t))

    return Body(
        lambda t: np.broadcast_to(points, (len(t), _POINTS, 3)),
        glinting(rng, rng.uniform(-18, -6), np.ones(_POINTS), 5.0),
        spin,
    )


DISTURBERS: dict[str, Callable[[Generator, Room, float], Body]] = {
    "fan": _fan,
    "plant": _plant,
    "toy_car": _toy_car,
    "curtain": _curtain,
    "robot_vacuum": _robot_vacuum,
    "running_water": _running_water,
}
