"""Bodies as point scatterers, and the random motions that they are built from.

Every motion is a function of continuous time, so one scene serves any sensor configuration.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

type Floats = NDArray[np.floating]
type Motion = Callable[[Floats], Floats]
UP = np.array([0.0, 0.0, 1.0])


@dataclass(frozen=True)
class Body:
    """Point scatterers. Each function takes times of shape (T,)."""

    position: Motion  # (T, points, 3) in metres; smooth within a frame
    amplitude: Motion  # (T, points), the square root of the cross-section in m^2
    spin: Motion | None = None  # (T, points): motion along the line of sight, chirp by chirp


def log_uniform(rng: Generator, low: float, high: float, size: int | None = None) -> Floats:
    return cast(Floats, np.exp(rng.uniform(np.log(low), np.log(high), size)))


def from_db(level: ArrayLike) -> Floats:
    return np.power(10.0, np.asarray(level) / 20)


def phasor(angle: Floats) -> NDArray[np.complex64]:
    """exp(1j * angle), through NumPy's vectorised single-precision sine and cosine."""
    angle = angle.astype(np.float32, copy=False)
    result = np.empty(angle.shape, np.complex64)
    result.real, result.imag = np.cos(angle), np.sin(angle)
    return result


def direction(angle: ArrayLike) -> Floats:
    """Horizontal unit vectors."""
    angle = np.asarray(angle, float)
    return np.stack([np.cos(angle), np.sin(angle), np.zeros_like(angle)], axis=-1)


def turned(points: Floats, angle: Floats) -> Floats:
    """Points (T or 1, P, 3) given as forward, left and up, for a body heading at `angle` (T,)."""
    forward, left = direction(angle)[:, None], direction(angle + np.pi / 2)[:, None]
    return points[..., :1] * forward + points[..., 1:2] * left + points[..., 2:] * UP


def smooth_step(x: Floats) -> Floats:
    x = np.clip(x, 0, 1)
    return x * x * (3 - 2 * x)


def wander(rng: Generator, low_hz: float, high_hz: float, *shape: int, tones: int = 6) -> Motion:
    """Band-limited noise of unit variance, falling with frequency: (T, *shape)."""
    hertz = np.exp(rng.uniform(np.log(low_hz), np.log(high_hz), (*shape, tones)))
    weight = rng.rayleigh(size=hertz.shape) / hertz
    weight *= np.sqrt(2 / np.sum(weight**2, axis=-1, keepdims=True))
    phase = rng.uniform(0, 2 * np.pi, hertz.shape)

    def at(t: Floats) -> Floats:
        angle = (np.multiply.outer(t, 2 * np.pi * hertz) + phase).astype(np.float32)
        return np.sum(weight * np.sin(angle), axis=-1)

    return at


def glinting(rng: Generator, total_dbsm: float, shares: ArrayLike, rate_hz: float) -> Motion:
    """Amplitudes that share a cross-section and fade as the aspect changes."""
    weight = np.asarray(shares, float) * from_db(rng.normal(0, 3, np.shape(shares)))
    weight *= from_db(total_dbsm) / np.linalg.norm(weight)
    fading = wander(rng, rate_hz / 4, rate_hz, len(weight), tones=3)
    return lambda t: weight * from_db(3 * fading(t))


@dataclass(frozen=True)
class Route:
    """Travel between spots on the floor, with turns and pauses."""

    times: Floats
    places: Floats
    headings: Floats
    distances: Floats

    @classmethod
    def between(
        cls,
        spot: Callable[[], Floats],
        speed: Callable[[], float],
        pause: Callable[[], float],
        ramp_s: float,
        duration_s: float,
    ) -> Route:
        step = 0.002
        lead = 4.0  # The route is under way when the recording starts.
        time, place, heading = -lead, spot(), 0.0
        knots = [(time, *place, heading)]
        while time < duration_s + lead:
            goal = spot()
            way = goal - place
            heading += (np.arctan2(way[1], way[0]) - heading + np.pi) % (2 * np.pi) - np.pi
            time += pause() + step
            knots.append((time, *place, heading))
            time += float(np.linalg.norm(way)) / speed() + step
            place = goal
            knots.append((time, *place, heading))
        corners = np.array(knots)
        times = np.arange(-lead, duration_s + lead, step)
        kernel = np.hanning(int(2 * ramp_s / step))
        track = np.stack(
            [
                np.convolve(np.interp(times, corners[:, 0], column), kernel / kernel.sum(), "same")
                for column in corners.T[1:]
            ],
            axis=1,
        )
        moved = np.linalg.norm(np.diff(track[:, :3], axis=0, prepend=track[:1, :3]), axis=1)
        return cls(times, track[:, :3], track[:, 3], np.cumsum(moved))

    def carry(self, points: Floats, t: Floats) -> Floats:
        """Where points fixed to the traveller are."""
        place = np.stack([np.interp(t, self.times, axis) for axis in self.places.T], axis=-1)
        return place[:, None] + turned(points, np.interp(t, self.times, self.headings))

    def distance(self, t: Floats) -> Floats:
        return np.interp(t, self.times, self.distances)

    def speed(self, t: Floats) -> Floats:
        return (self.distance(t + 0.05) - self.distance(t - 0.05)) / 0.1
