"""A room: its walls, furniture and mounting, and the paths that an echo takes through it."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from radarc.radar.simulator.motion import UP, Floats, direction, from_db

_MIRROR_PATHS = 3
_DIFFUSE_PATHS = 2
_ECHO_TAPS = 24
_SHADOW_M = 0.4


@dataclass(frozen=True)
class Path:
    """One way from the sensor to a body's scatterers and back."""

    range_m: Floats  # half the round trip, (T, points)
    gain: Floats  # of the field, with spreading and antenna pattern, (T, points)
    arrival: Floats  # unit vector from the sensor, (T, 3)
    echoes: tuple[Floats, Floats] | None = None  # further delays (m) and their amplitudes


@dataclass(frozen=True)
class Room:
    """The sensor is on the wall x = 0 and looks along +x; z is up."""

    size: Floats
    sensor: Floats
    axes: Floats  # rows: boresight, left, up
    wall_reflection: Floats  # (3, 2): the near and far surface of each axis
    furniture: Floats  # (N, 3)
    furniture_amplitude: Floats
    reverberation: float
    forward_scatter: float
    decay_m: float
    reach_m: float  # the farthest that people and disturbers go

    @classmethod
    def random(cls, rng: Generator, max_range_m: float) -> Room:
        size = rng.uniform([3.2, 2.8, 2.4], [7.5, 6.5, 3.2])
        reach = min(4.0, 0.85 * max_range_m)
        # A sensor that sees only a short way is mounted level with what it watches.
        height = 1.0 + rng.uniform(-0.2, min(1.5, size[2] - 1.1)) * (reach / 4) ** 2
        tilt = np.radians(np.clip(15 * (height - 1) + rng.normal(0, 6), 0, 30))
        yaw = rng.uniform(-0.3, 0.3)
        ahead = direction(yaw) * np.cos(tilt) - UP * np.sin(tilt)
        left = direction(yaw + np.pi / 2)
        count = int(rng.integers(10, 30))
        return cls(
            size=size,
            sensor=np.array([0.05, size[1] * rng.uniform(0.25, 0.75), height]),
            axes=np.stack([ahead, left, np.cross(ahead, left)]),
            wall_reflection=from_db(rng.uniform(-16, -6, (3, 2))),
            furniture=rng.uniform([0.6, 0, 0], size * [1, 1, 0.8], (count, 3)),
            furniture_amplitude=from_db(rng.normal(-13, 7, count)),
            reverberation=float(from_db(rng.uniform(-30, -14))),
            forward_scatter=float(from_db(rng.uniform(-16, -2))),
            decay_m=rng.uniform(1.5, 4.0),
            reach_m=reach,
        )

    def spot(self, rng: Generator, height: float, nearest: float = 0.2) -> Floats:
        """A floor position in view; `nearest` is a share of the reach."""
        drop = self.sensor[2] - height
        distance = rng.uniform(nearest, 1.0) * self.reach_m
        across = np.sqrt(max(distance**2 - drop**2, (0.6 * distance) ** 2))
        bearing = np.arctan2(self.axes[0, 1], self.axes[0, 0]) + rng.uniform(-0.7, 0.7)
        place = np.clip(self.sensor + across * direction(bearing), 0.3, self.size - 0.3)
        return place * [1, 1, 0]

    def leg(self, points: Floats, mirror: tuple[int, int] | None = None) -> Path:
        """One way between the sensor and points (T, P, 3), straight or off one surface."""
        offset, gain = points - self.sensor, 1.0
        if mirror is not None:
            axis, side = mirror
            offset[..., axis] += 2 * (side * self.size[axis] - points[..., axis])
            gain = self.wall_reflection[mirror]
        length = _length(offset)
        # cos^1.5 is 3 dB down at 37 degrees, like a patch antenna; a little leaks sideways.
        pattern = np.maximum(offset @ self.axes[0] / length, 0.1) ** 1.5
        centre = offset.mean(axis=1)
        arrival = centre / _length(centre)[:, None]
        return Path(length, gain * pattern / np.maximum(length, 0.4), arrival)

    def clutter(self, rng: Generator) -> tuple[Floats, Floats]:
        """Ranges and field gains of the furniture, the far wall, and the echoes between them."""
        leg = self.leg(np.vstack([self.furniture, self._wall])[None])
        amplitude = np.append(self.furniture_amplitude, self._wall_amplitude)
        delay = rng.exponential(self.decay_m, _ECHO_TAPS)
        echoes = 0.1 * self.reverberation * np.exp(-delay / self.decay_m)
        return np.r_[leg.range_m[0], self.size[0] + delay], np.r_[
            leg.gain[0] ** 2 * amplitude, echoes
        ]

    def paths(self, rng: Generator, points: Floats) -> list[Path]:
        """The direct echo of moving points, their ghosts, and their shadow on the far wall."""
        direct = self.leg(points)

        def returning(range_m: Floats, gain: Floats, arrival: Floats) -> Path:
            return Path((direct.range_m + range_m) / 2, direct.gain * gain, arrival)

        surfaces = [(0, 1), (1, 0), (1, 1), (2, 0), (2, 1)]
        mirrored = sorted((self.leg(points, s) for s in surfaces), key=lambda p: -p.gain.mean())
        found = [returning(direct.range_m, direct.gain, direct.arrival)]
        # A ghost goes out straight and comes back off the surface, and the other way round.
        found += [returning(m.range_m, 2 * m.gain, m.arrival) for m in mirrored[:_MIRROR_PATHS]]

        for piece in rng.choice(self.furniture, _DIFFUSE_PATHS, replace=False):
            onward = self.leg(piece[None, None])
            detour = _length(points - piece) + onward.range_m
            path = returning(detour, np.array(self.reverberation), onward.arrival)
            delay = rng.exponential(self.decay_m, _ECHO_TAPS)
            delay[0] = 0
            taps = rng.normal(size=_ECHO_TAPS) * np.exp(-delay / self.decay_m)
            echoes = (delay, taps / np.linalg.norm(taps))
            found.append(Path(path.range_m, path.gain, path.arrival, echoes))

        # A body scatters strongly onwards, to the far wall, and shadows that wall's own echo.
        wall = self.leg(self._wall[None, None])
        behind = _length(points - self._wall)
        excess = np.abs(direct.range_m + behind - wall.range_m)
        onwards = self.forward_scatter * self.wall_reflection[0, 1] / (1 + excess / 0.15)
        found.append(returning(behind + wall.range_m, onwards, wall.arrival))
        off_axis = _length((points - self.sensor)[..., 1:])
        shadow = self._wall_amplitude * wall.gain**2 * np.exp(-((off_axis / _SHADOW_M) ** 2))
        found.append(Path(np.broadcast_to(wall.range_m, shadow.shape), shadow, wall.arrival))
        return found

    @property
    def _wall(self) -> Floats:
        """The point of the far wall that reflects straight back."""
        return np.array([self.size[0], self.sensor[1], self.sensor[2]])

    @property
    def _wall_amplitude(self) -> float:
        # A flat wall images the sensor: its cross-section grows with the square of the distance.
        return float(self.wall_reflection[0, 1] * np.sqrt(np.pi) * self.size[0])


def _length(vectors: Floats) -> Floats:
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))
