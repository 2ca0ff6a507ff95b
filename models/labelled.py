"""Windows with what each one shows, whether they were simulated or recorded."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from radarc.ir.graph import Array, evenly_spaced


@dataclass(frozen=True)
class Labelled:
    images: NDArray[np.int8]  # (windows, images, rows, columns)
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
        return self[evenly_spaced(len(self), count)]


@dataclass(frozen=True)
class TrainingSet:
    true: Labelled
    distorted: Array  # images that no class should accept
    validation: Labelled | None = None


@dataclass(frozen=True)
class Words:
    """How reports speak of a family's windows."""

    members: str = "people"
    others: str = "disturbers"
    empty: str = "empty rooms"
    accepted: str = "presence"
