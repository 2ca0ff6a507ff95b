"""Windows with what each one shows, whether they were simulated or recorded."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from radarc.dsp.spec import IMAGES
from radarc.ir.graph import Array


def as_inputs(images: NDArray[np.int8]) -> dict[str, NDArray[np.int8]]:
    """The network's inputs, channels last."""
    return {name: images[:, index, :, :, None] for index, name in enumerate(IMAGES)}


@dataclass(frozen=True)
class Labelled:
    images: NDArray[np.int8]  # (windows, 2, range, Doppler)
    contrast: NDArray[np.int64]
    recording: NDArray[np.int64]  # Windows of one recording overlap.
    label: NDArray[np.str_]
    activity: NDArray[np.str_]  # "" where nobody is present
    disturber: NDArray[np.str_]  # "" if there is none or it is not known; "none" in an empty room

    @classmethod
    def joined(cls, parts: Sequence[Labelled]) -> Labelled:
        return cls(
            *(np.concatenate([getattr(p, field.name) for p in parts]) for field in fields(cls))
        )

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, chosen: Array) -> Labelled:
        return Labelled(*(values[chosen] for values in vars(self).values()))

    def at_most(self, count: int) -> Labelled:
        return self[np.linspace(0, len(self) - 1, min(count, len(self))).round().astype(int)]

    @property
    def codes(self) -> dict[str, NDArray[np.int8]]:
        return as_inputs(self.images)
