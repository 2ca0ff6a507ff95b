"""Frames that training makes up: a member on another day, nobody's face, and no face at all."""

import math

import numpy as np
import torch

from radarc.dsp.raw import RawFrames
from radarc.radar.simulator.render import beat_tones

_NEAREST_M, _RIDGE = 0.2, 1e-3


class Variations:
    def __init__(self, spec: RawFrames) -> None:
        self._shape = spec.shape_by_antenna
        tones = beat_tones(np.linspace(_NEAREST_M, 0.9 * spec.max_range_m, 400), spec.radar)
        tones -= tones.mean(axis=1, keepdims=True)
        if spec.near_only:
            tones = tones[:, spec.near_places] @ (spec.near_taps / spec.near_taps.sum())
        # The samples are real, so turning an echo's phase takes the matrix that does it to tones.
        given, turned = (np.vstack([own.real, own.imag]) for own in (tones, 1j * tones))
        gram = given.T @ given
        gram += _RIDGE * np.trace(gram) / len(gram) * np.eye(len(gram))
        self._quarter_turn = torch.tensor(np.linalg.solve(gram, given.T @ turned).T).float()
        self._far_tones = torch.tensor(tones[len(tones) // 4 :].real).float()

    def _changed(
        self, frames: torch.Tensor, gain: float, gains: float, phases: float
    ) -> torch.Tensor:
        """At any phase, and with these deviations of its strength and of each antenna's own."""
        x, whole, each = (
            frames.reshape(-1, *self._shape),
            (len(frames), 1, 1, 1),
            (len(frames), 1, 1, self._shape[2]),
        )
        angle = 2 * math.pi * torch.rand(whole) + phases * torch.randn(each)
        size = (gain * torch.randn(whole) + gains * torch.randn(each)).exp()
        return (size * (angle.cos() * x + angle.sin() * (self._quarter_turn @ x))).reshape(
            frames.shape
        )

    def another_sitting(self, frames: torch.Tensor) -> torch.Tensor:
        """A millimetre's distance turns an echo's phase by a good part of a circle."""
        return self._changed(frames, 0.05, 0.01, 0.03)

    def impostors(self, frames: torch.Tensor, count: int) -> torch.Tensor:
        """Two faces mixed, at another strength and from another direction."""
        first, second = (frames[torch.randint(len(frames), (count,))] for _ in range(2))
        return self._changed(first + torch.rand(count, 1, 1, 1) * second, 0.4, 0.15, 0.35)

    def objects(self, count: int) -> torch.Tensor:
        """One echo from further away, or else noise."""
        tones = self._far_tones[torch.randint(len(self._far_tones), (count,))]
        tones = (tones / tones.std(1, keepdim=True))[:, None, :, None].expand(count, *self._shape)
        either = torch.where(torch.rand(count, 1, 1, 1) < 0.8, tones, torch.randn(tones.shape))
        return self._changed(0.5 * either.reshape(count, 1, self._shape[0], -1), 0.9, 0.1, 2)
