"""Leaf and reconstruction errors to a person, or to nobody known."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from radarc.dsp.base import Spec, Window
from radarc.dsp.head import SENSOR_FAULT, UNKNOWN, Contrast, Head, Tensors

UNIT = 2.0**-14  # Every compared tensor's scale is a whole number of these.


class Compared(NamedTuple):
    """A tensor, with its quantization if it has one."""

    name: str
    units: int = 0
    zero: int = 0

    def values(self, tensors: Tensors) -> NDArray[Any]:
        own = tensors[self.name].reshape(len(tensors[self.name]), -1)
        return self.units * (own.astype(np.int64) - self.zero) if self.units else own / UNIT


@dataclass(frozen=True)
class IdentityHead(Head):
    """Its values are MSEs: the common leaf's, each decoder's, each private leaf's."""

    kind: ClassVar[str] = "identity"
    measures: ClassVar[str] = "errors"
    classes: tuple[str, ...]
    pairs: tuple[tuple[Compared, Compared], ...]  # for each value: what is wanted, what is rebuilt
    thresholds: tuple[int, ...]
    main_limits: tuple[int, ...]
    min_contrast: int
    votes_needed: int
    vote_frames: int

    @property
    def label_names(self) -> tuple[str, ...]:  # type: ignore[override]
        return (*self.classes, UNKNOWN, SENSOR_FAULT)

    @property
    def value_names(self) -> list[str]:
        return ["common", *(f"{part} {c}" for part in ("main", "private") for c in self.classes)]

    @property
    def params(self) -> dict[str, Any]:
        names = ("thresholds", "main_limits", "min_contrast", "votes_needed", "vote_frames")
        return {name: getattr(self, name) for name in names}

    def measure(self, tensors: Tensors) -> NDArray[Any]:
        squares = ((a.values(tensors) - b.values(tensors)) ** 2 for a, b in self.pairs)
        return np.stack([own.sum(axis=1) // own.shape[1] for own in squares], axis=1)

    def parts(self, values: NDArray[Any]) -> list[NDArray[Any]]:
        """The common, the main and the private errors."""
        return np.split(values, [1, 1 + len(self.classes)], axis=-1)

    def scores(self, values: NDArray[Any]) -> NDArray[Any]:
        common, _, private = self.parts(values)
        return common + private

    @property
    def limits(self) -> tuple[float, ...]:
        return self.thresholds

    def score_unit(self, spec: Spec) -> float:
        return UNIT**2

    def likeliest(self, values: NDArray[Any]) -> NDArray[np.intp]:
        _, main, private = self.parts(values)
        return (main + private).argmin(axis=-1)

    def verdicts(self, values: NDArray[Any], contrast: Contrast) -> NDArray[np.intp]:
        best, rebuilt = self.likeliest(values), self.parts(values)[1] <= self.main_limits
        known = np.any(self.scores(values) <= self.thresholds, axis=-1)
        known &= np.take_along_axis(rebuilt, best[..., None], -1)[..., 0]
        return (known & (contrast >= self.min_contrast)) * (1 + best)

    def edge_cases(self, values: list[int]) -> Iterator[tuple[dict[str, object], str]]:
        own = np.array(values)
        scores, main, person = self.scores(own), self.parts(own)[1], self.likeliest(own)
        exact: dict[str, object] = {"thresholds": scores, "main_limits": main, "votes_needed": 1}
        yield exact, self.classes[person]
        yield {**exact, "votes_needed": 2}, UNKNOWN
        for name, limits in (("thresholds", scores), ("main_limits", main)):
            if limits.min() > 0:
                yield {**exact, name: limits - 1}, UNKNOWN

    def labels(self, windows: Iterable[Window], values: Iterable[NDArray[Any]]) -> Iterator[str]:
        latest: deque[int] = deque(maxlen=self.vote_frames)
        for window, own in zip(windows, values, strict=True):
            if window.fault:
                latest.clear()
                yield SENSOR_FAULT
                continue
            latest.append(verdict := int(self.verdicts(own, window.contrast)))
            agreed = latest.count(verdict) >= self.votes_needed
            yield (UNKNOWN, *self.classes)[verdict * agreed]
