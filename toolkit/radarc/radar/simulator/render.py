"""From a scene in a room to ADC frames."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from radarc.radar.config import RadarConfig
from radarc.radar.simulator.disturbers import DISTURBERS
from radarc.radar.simulator.motion import Body, Floats, phasor
from radarc.radar.simulator.people import ACTIVITIES
from radarc.radar.simulator.receiver import Receiver
from radarc.radar.simulator.room import Path, Room

_SAMPLES_PER_BLOCK = 200_000  # small enough to stay in the cache
_FRAMES_PER_TRACE = 512
_KNOTS = np.array([0.0, 0.5, 1.0])  # Ranges are exact here and a parabola within a frame.


@dataclass(frozen=True)
class Scene:
    """One recording. `room` seeds the room and its sensor, `seed` all that moves in it."""

    room: int
    seed: int
    duration_s: float
    people: tuple[str, ...] = ()
    disturbers: tuple[str, ...] = ()


def simulate_room(scene: Scene, config: RadarConfig) -> Iterator[NDArray[np.uint16]]:
    room = Room.random(np.random.default_rng([0, scene.room]), config.max_range_m)
    receiver = Receiver(np.random.default_rng([1, scene.room, scene.seed]), config)
    rng = np.random.default_rng([2, scene.room, scene.seed])
    makers = [ACTIVITIES[p] for p in scene.people] + [DISTURBERS[d] for d in scene.disturbers]
    bodies = [make(rng, room, scene.duration_s) for make in makers]
    static = receiver.leakage + clutter(room, receiver, config, rng)

    starts = np.arange(round(scene.duration_s / config.frame_period_s)) * config.frame_period_s
    in_frame = np.arange(config.chirps) * config.chirp_period_s
    block = max(1, _SAMPLES_PER_BLOCK // int(np.prod(config.frame_shape)))
    for first in range(0, len(starts), _FRAMES_PER_TRACE):
        times = starts[first : first + _FRAMES_PER_TRACE, None] + in_frame
        # Every stretch draws a body's ghosts from the same seed, so they continue seamlessly.
        traces = [
            _Trace(body, room, receiver, config, times, np.random.default_rng([3, scene.seed, i]))
            for i, body in enumerate(bodies)
        ]
        for start in range(0, len(times), block):
            frames = slice(start, start + block)
            moving = np.zeros((len(times[frames]), *config.frame_shape), np.float32)
            for trace in traces:
                moving += trace.beat(frames)
            yield receiver.digitise(moving, static, times[frames])


def beat_tones(range_m: Floats, config: RadarConfig) -> NDArray[np.complex64]:
    """The beat tone of each range over one chirp, with zero phase at the chirp's middle."""
    ramp = (np.arange(config.samples, dtype=np.float32) / config.samples - 0.5) * np.float32(
        2 * np.pi / config.range_resolution_m
    )
    return phasor(range_m.astype(np.float32)[..., None] * ramp)


def clutter(room: Room, receiver: Receiver, config: RadarConfig, rng: Generator) -> Floats:
    range_m, gain = room.clutter(rng)
    phases = phasor(rng.uniform(0, 2 * np.pi, (config.rx, len(range_m))))
    return np.real(phases * gain * receiver.response(range_m) @ beat_tones(range_m, config))


class _Trace:
    """One body's scatterers along all of their paths, over a stretch of frames."""

    def __init__(
        self,
        body: Body,
        room: Room,
        receiver: Receiver,
        config: RadarConfig,
        times: Floats,
        rng: Generator,
    ) -> None:
        self._config = config
        frames = len(times)
        knots = times[:, :1] + _KNOTS * (times[:, -1:] - times[:, :1])
        paths = room.paths(rng, body.position(knots.ravel()))

        def per_frame(values: list[Floats]) -> Floats:
            """(frames, knots, paths, ...) from one (T or 1, ...) array a path."""
            whole = [np.broadcast_to(v, (knots.size, *v.shape[1:])) for v in values]
            return np.stack(whole, axis=1).reshape(frames, len(_KNOTS), len(paths), -1)

        ranges = per_frame([p.range_m for p in paths])
        self._range = ranges[:, 1]
        wavenumber = 4 * np.pi / config.wavelength_m
        self._phase_at_knots = (wavenumber * (ranges - ranges[:, 1:2])).astype(np.float32)
        fit = np.vander(np.linspace(0, 1, config.chirps), 3) @ np.linalg.inv(np.vander(_KNOTS, 3))
        self._parabola = fit.astype(np.float32)
        self._spin = None
        if body.spin is not None:
            spin = wavenumber * body.spin(times.ravel())
            self._spin = spin.astype(np.float32).reshape(frames, config.chirps, 1, -1)

        size = per_frame([p.gain for p in paths])[:, 1] * body.amplitude(knots[:, 1])[:, None]
        carrier = phasor(wavenumber * self._range % (2 * np.pi))
        self._amplitude = (size * receiver.response(self._range) * carrier).astype(np.complex64)
        arrival = per_frame([p.arrival for p in paths])[:, 1] @ room.axes[1:].T
        self._steering = receiver.steering(arrival).astype(np.complex64).transpose(0, 2, 1)
        self._echoes = {
            i: self._echo_tone(path, receiver) for i, path in enumerate(paths) if path.echoes
        }

    def _echo_tone(self, path: Path, receiver: Receiver) -> NDArray[np.complex64]:
        """Delayed copies of an echo are its product with one fixed waveform."""
        assert path.echoes is not None
        delay, taps = path.echoes
        base = np.asarray(path.range_m.mean())
        filtered = taps * receiver.response(base + delay) / receiver.response(base)
        return (filtered @ beat_tones(delay, self._config)).astype(np.complex64)

    def beat(self, frames: slice) -> Floats:
        """The sum of all echoes is a matrix product of slow-time and fast-time phasors."""
        config = self._config
        knots = self._phase_at_knots[frames]
        count, _, paths, points = knots.shape
        phase = (self._parabola @ knots.reshape(count, 3, -1)).reshape(count, -1, paths, points)
        if self._spin is not None:
            phase += self._spin[frames]
        weights = self._steering[frames][..., None] * self._amplitude[frames][:, None]
        slow = weights.reshape(count, config.rx, 1, -1) * phasor(phase).reshape(
            count, 1, config.chirps, -1
        )
        fast = beat_tones(self._range[frames], config)
        for i, tone in self._echoes.items():
            fast[:, i] *= tone
        fast = fast.reshape(count, -1, config.samples)
        real_pairs = np.stack([fast.real, -fast.imag], axis=2).reshape(count, -1, config.samples)
        flat = (
            np.ascontiguousarray(slow)
            .view(np.float32)
            .reshape(count, config.rx * config.chirps, -1)
        )
        return (flat @ real_pairs).reshape(count, *config.frame_shape)
