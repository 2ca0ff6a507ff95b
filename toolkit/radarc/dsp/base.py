"""What every front end is: frames in, windows of int8 images out."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import prod
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from radarc.radar.config import RadarConfig

# Images and reconstructions share this step, so their difference is exact in integers.
PIXEL_STEP = 1 / 256


@dataclass(frozen=True)
class Window:
    """What the front end hands to the network and the head."""

    frame: int  # the index of its last frame
    images: NDArray[np.int8]  # (images, rows, columns)
    contrast: int  # how much there is to see, in 1/1024 octaves; each front end defines it
    fault: bool


class FrameSource(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, frames: slice, /) -> NDArray[np.uint16]: ...


class Spec(ABC):
    """A front end's sizes and tables, shared by its NumPy reference and its C."""

    kind: ClassVar[str]  # Its twin is `kernels/KIND.c`.
    images: ClassVar[tuple[str, ...]]
    pixel: ClassVar[tuple[float, int]] = (PIXEL_STEP, -128)  # the scale and the zero point
    radar: RadarConfig
    hop_frames: int
    window_hops: int

    @property
    @abstractmethod
    def image_shape(self) -> tuple[int, int]: ...

    @property
    @abstractmethod
    def max_range_m(self) -> float: ...

    def as_inputs(self, images: NDArray[Any]) -> dict[str, NDArray[Any]]:
        """From (windows, images, rows, columns) to a network's inputs, channels last."""
        return {name: images[:, index, :, :, None] for index, name in enumerate(self.images)}

    @property
    def score_per_error(self) -> float:
        """Turns a sum of squared pixel steps into the paper's summed MSE."""
        return PIXEL_STEP**2 / prod(self.image_shape)

    @property
    def window_frames(self) -> int:
        return self.hop_frames * self.window_hops

    @property
    def hop_s(self) -> float:
        return self.hop_frames * self.radar.frame_period_s

    @property
    def window_s(self) -> float:
        return self.window_frames * self.radar.frame_period_s
