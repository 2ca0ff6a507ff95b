"""A robot that drives among obstacles until it hits one, turns at random, and drives on."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from radarc.radar.simulator.motion import Floats

type Places = NDArray[np.complexfloating]  # on the floor, as x + iy
MATERIALS = ("gravel", "soil", "water")
SIDE_M, ROBOT_M, CYLINDER_M, BOX_M = 3.0, 0.17, 0.15, 0.15 + 0.1j  # a side, radii, half sides
IMU_HZ = 60
_OBSTACLES, _SPEED_M_S, _CURVE_M = 8, 0.5, 0.8
_STEP_S, _LONGEST_LEG_S = 0.002, 8.0
_START_S, _BRAKE_S, _IMPACT_S = 0.25, 0.4, 0.03
_TURN_RAD_S = 1.5
_IMU_NOISE = 0.35  # m/s^2, most of it the drive's vibration


@dataclass(frozen=True)
class Drive:
    """One recording. `room` seeds the arena and the sensor, `seed` the route."""

    room: int
    seed: int
    duration_s: float
    curved: bool = False


@dataclass(frozen=True)
class Arena:
    centres: Places
    facing: Places  # unit vectors
    is_box: NDArray[np.bool_]
    material: NDArray[np.int64]

    @classmethod
    def random(cls, rng: Generator) -> Arena:
        centres: list[complex] = []
        while len(centres) < _OBSTACLES:
            spot = complex(*rng.uniform(0.2, SIDE_M - 0.2, 2))
            centres += [spot] * all(abs(spot - other) > 0.55 for other in centres)
        facing = np.exp(2j * np.pi * rng.random(_OBSTACLES))
        material = rng.integers(len(MATERIALS), size=_OBSTACLES)
        return cls(np.array(centres), facing, rng.random(_OBSTACLES) < 0.4, material)

    def nearest(self, places: Places) -> Places:
        """(places, obstacles): the point of each obstacle that is nearest."""
        local = (places[:, None] - self.centres) / self.facing
        on_box = np.clip(local.real, -BOX_M.real, BOX_M.real) + 1j * np.clip(
            local.imag, -BOX_M.imag, BOX_M.imag
        )
        on_cylinder = local * np.minimum(CYLINDER_M / np.abs(local), 1)
        return self.centres + self.facing * np.where(self.is_box, on_box, on_cylinder)

    def clearances(self, places: Places) -> Floats:
        """Of the robot from each obstacle, and last from the fence."""
        fence = SIDE_M / 2 - np.abs(np.stack([places.real, places.imag]) - SIDE_M / 2).max(axis=0)
        return np.column_stack([np.abs(self.nearest(places) - places[:, None]), fence]) - ROBOT_M


@dataclass(frozen=True)
class Track:
    arena: Arena
    places: Places
    headings: Floats
    speeds: Floats
    impacts: tuple[tuple[float, str], ...]  # when, and into what

    def at(self, t: Floats) -> tuple[Places, Floats]:
        steps = np.arange(len(self.places)) * _STEP_S
        return np.interp(t, steps, self.places), np.interp(t, steps, self.headings)


def _travel(
    place: complex, heading: float, speeds: Floats, curvature: float
) -> tuple[Places, Floats]:
    headings = heading + curvature * np.cumsum(speeds) * _STEP_S
    return place + np.cumsum(speeds * np.exp(1j * headings)) * _STEP_S, headings


def _leg(
    arena: Arena, place: complex, heading: float, curvature: float
) -> tuple[Floats, int | None]:
    """Its speeds, and the obstacle that ends it. The robot knows the fence, and brakes for that."""
    t = np.arange(0, _LONGEST_LEG_S, _STEP_S)
    speeds = _SPEED_M_S * np.minimum(t / _START_S, 1)
    gaps = arena.clearances(_travel(place, heading, speeds, curvature)[0])
    gaps[:, -1] -= _SPEED_M_S * _BRAKE_S / 2
    closing = np.diff(gaps, axis=0, prepend=gaps[:1]) < 0
    step, what = next(iter(np.argwhere((gaps < 0) & closing)), (len(t) - 1, _OBSTACLES))
    stop_s = _BRAKE_S if what == _OBSTACLES else _IMPACT_S
    stopping = np.linspace(speeds[step], 0, round(stop_s / _STEP_S))
    return np.r_[speeds[:step], stopping], None if what == _OBSTACLES else int(what)


@lru_cache(4)
def track_of(scene: Drive) -> Track:
    arena = Arena.random(np.random.default_rng([10, scene.room]))
    rng, curvature = np.random.default_rng([11, scene.room, scene.seed]), scene.curved / _CURVE_M
    spots = rng.uniform(0, SIDE_M, 400).view(complex)
    place, heading = (
        complex(spots[arena.clearances(spots).min(axis=1).argmax()]),
        rng.uniform(0, 2 * np.pi),
    )
    parts: list[tuple[Places, Floats, Floats]] = []
    impacts, steps = [], 0
    while steps * _STEP_S <= scene.duration_s:
        # It turns until the way is clear for long enough to get up to speed.
        for turn in rng.uniform(-np.pi, np.pi, 50):
            speeds, hit = _leg(arena, place, heading + turn, curvature)
            if len(speeds) * _STEP_S > _START_S + 2 * _BRAKE_S:
                break
        else:
            speeds, hit = np.zeros(1), None
        turning = np.linspace(
            heading, heading + turn, round((0.2 + abs(turn) / _TURN_RAD_S) / _STEP_S)
        )
        places, headings = _travel(place, heading + turn, speeds, curvature)
        parts += [(np.full(len(turning), place), turning, 0 * turning), (places, headings, speeds)]
        place, heading, steps = places[-1], headings[-1], steps + len(turning) + len(speeds)
        if hit is not None and (when := steps * _STEP_S - _IMPACT_S) < scene.duration_s:
            impacts.append((when, MATERIALS[arena.material[hit]]))
    places, headings, speeds = (np.concatenate(column) for column in zip(*parts, strict=True))
    return Track(arena, places, headings, speeds, tuple(impacts))


def imu_log(scene: Drive) -> tuple[Floats, Floats]:
    """Times, and the forward acceleration in m/s^2 over the interval before each."""
    speeds, times = track_of(scene).speeds, np.arange(0, scene.duration_s, 1 / IMU_HZ)
    sampled = np.interp(times, np.arange(len(speeds)) * _STEP_S, speeds)
    noise = np.random.default_rng([12, scene.room, scene.seed]).normal(0, _IMU_NOISE, len(times))
    return times, np.diff(sampled, prepend=0) * IMU_HZ + noise
