"""What a forward-looking I/Q radar on the robot receives."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from radarc.radar.config import ADC_MAX, RadarConfig
from radarc.radar.simulator.arena import BOX_M, CYLINDER_M, SIDE_M, Arena, Drive, Places, track_of
from radarc.radar.simulator.motion import Floats, from_db, phasor
from radarc.radar.simulator.render import beat_tones

# For gravel, soil and water: the amplitude of the specular echo, and of each rough spot.
_SPECULAR, _ROUGH = np.array([0.10, 0.18, 0.38]), np.array([0.045, 0.03, 0.012])
_ROUGH_SPOTS = 8
_HEIGHT_M = 0.25
_COUNTS_OF_1_M2_AT_1_M, _NOISE_COUNTS = 300.0, 3.0
_HIGH_PASS_M = 0.6
_CHIRPS_PER_TONE = 10  # The robot moves a fifteenth of a range bin meanwhile.
_CHIRPS_PER_BLOCK = 250


def _fixed_points(arena: Arena, rng: Generator) -> tuple[Places, Floats, Floats, Places]:
    """Places, heights above the radar, amplitudes, and the way that each faces (0 for any)."""
    outward = np.exp(2j * np.pi * rng.random((len(arena.centres), _ROUGH_SPOTS)))
    to_edge = 1 / np.maximum(np.abs(outward.real) / BOX_M.real, np.abs(outward.imag) / BOX_M.imag)
    radius = np.where(arena.is_box[:, None], to_edge, CYLINDER_M)
    outward = outward * arena.facing[:, None]
    middle, edge = SIDE_M / 2 * (1 + 1j), np.linspace(-1, 1, 5)[:-1] + 1j
    fence = middle + SIDE_M / 2 * np.outer(1j ** np.arange(4), edge).ravel()
    floor = rng.uniform(-0.5, SIDE_M + 0.5, 80).view(complex)
    room = middle + rng.uniform(2.4, 4.5, 25) * np.exp(2j * np.pi * rng.random(25))
    groups = (
        (
            (arena.centres[:, None] + radius * outward).ravel(),
            (-0.2, 0.2),
            _ROUGH[arena.material].repeat(_ROUGH_SPOTS),
        ),
        (fence, (-0.22, -0.18), 0.03),
        (floor, (-_HEIGHT_M, -_HEIGHT_M), 0.008),
        (room, (-0.2, 1.0), 0.3),
    )
    places = np.concatenate([own for own, _, _ in groups], dtype=complex)
    heights = np.concatenate([rng.uniform(*span, len(own)) for own, span, _ in groups])
    sizes = np.concatenate([size * from_db(rng.normal(0, 4, len(own))) for own, _, size in groups])
    return places, heights, sizes, np.pad(outward.ravel(), (0, len(places) - outward.size))


def simulate_drive(scene: Drive, config: RadarConfig) -> Iterator[NDArray[np.uint16]]:
    track, own = track_of(scene), np.random.default_rng([13, scene.room])
    arena, rng = track.arena, np.random.default_rng([14, scene.room, scene.seed])
    points, heights, sizes, normals = _fixed_points(arena, own)
    specular = _SPECULAR[arena.material] * from_db(own.normal(0, 2, len(arena.centres)))
    gain = _COUNTS_OF_1_M2_AT_1_M * from_db(own.uniform(-3, 3))
    # The crosstalk, and the robot's own deck.
    leakage = own.normal(0, 60, (3, 2)) @ [1, 1j] @ beat_tones(own.uniform(0, 0.15, 3), config)
    imbalance = from_db(own.normal(0, 0.3)) * np.exp(1j * own.normal(0, 0.03))
    offsets = own.uniform(1900, 2200, (2, 1))

    def echoes(times: Floats) -> NDArray[np.complex64]:
        """`times` is (tones, chirps of each)."""
        places, headings = track.at(times.ravel())
        moving = arena.nearest(places)
        ways = (
            np.hstack([moving, np.broadcast_to(points, (len(places), len(points)))])
            - places[:, None]
        )
        ranges = np.hypot(np.abs(ways), np.r_[0 * specular, heights]).reshape(*times.shape, -1)
        middle = slice(_CHIRPS_PER_TONE // 2, None, _CHIRPS_PER_TONE)
        way, range_m = ways[middle], ranges[:, _CHIRPS_PER_TONE // 2]
        pattern = np.maximum((way * np.exp(-1j * headings[middle, None])).real / range_m, 0.2) ** 4
        # A box's corner is far weaker than its face, and a rough spot shows on the near side only.
        local = (moving[middle] - arena.centres) / arena.facing
        at_corner = arena.is_box & np.isclose(np.abs(local), abs(BOX_M))
        hidden = (way[:, len(specular) :] * normals.conj()).real > 0
        size = np.hstack(
            [specular * np.where(at_corner, 0.25, 1), sizes * np.where(hidden, 0.1, 1)]
        )
        size *= (
            gain
            * pattern
            / np.maximum(range_m, 0.25) ** 2
            * range_m
            / np.hypot(range_m, _HIGH_PASS_M)
        )
        slow = size[:, None].astype(np.float32) * phasor(4 * np.pi / config.wavelength_m * ranges)
        return (slow @ beat_tones(range_m, config)).reshape(-1, config.samples)

    frames, block = (
        round(scene.duration_s / config.frame_period_s),
        -(-_CHIRPS_PER_BLOCK // config.chirps),
    )
    for first in range(0, frames, block):
        count = min(block, frames - first) * config.chirps
        chirps = first * config.chirps + np.arange(count + -count % _CHIRPS_PER_TONE)
        signal = (
            echoes(chirps.reshape(-1, _CHIRPS_PER_TONE) * config.chirp_period_s)[:count] + leakage
        )
        parts = np.stack([signal.real, (signal * imbalance).imag], axis=1) + offsets
        parts += _NOISE_COUNTS * rng.standard_normal(parts.shape, np.float32)
        counts = np.clip(np.rint(parts), 0, ADC_MAX).astype(np.uint16)
        yield counts.reshape(-1, config.chirps, 2, config.samples).swapaxes(1, 2)
