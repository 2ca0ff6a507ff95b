"""What the families share that rebuild images of people in a room: HOOD and MCROOD."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from radarc.data.dataset import NO_DISTURBER, Entry
from radarc.dsp.base import Spec
from radarc.dsp.head import Head, ReconstructionHead, hold_frames
from radarc.dsp.spec import FrontEnd
from radarc.dsp.stages import LOG_BITS
from radarc.ir.graph import Array, Graph
from radarc.models.checkpoint import Description
from radarc.models.distortions import DISTORTIONS, distortions_for
from radarc.models.examples import Distortion
from radarc.models.family import Family, Measure, Tags, TrainingRecipe
from radarc.models.labelled import Labelled, TrainingSet
from radarc.models.recorded import distorted_images
from radarc.models.scoring import accepting_threshold
from radarc.radar.simulator import DISTURBERS, Scene

if TYPE_CHECKING:
    from radarc.models.training import Curve, Run

# Noise alone spans about 12 dB of the micro image, and the faintest simulated person 20 dB. The
# larger image reaches the ranges at which the noise falls off, and spans about 5 dB more.
_MIN_CONTRAST_DB = {32: 16, 64: 21}
_FIRST_DATASET_ROOM = 4_000_000


class Reconstructing(Family):
    acceptance: ClassVar[float]  # of each class's own windows
    hold_s: ClassVar[float]
    label_names: ClassVar[tuple[str, ...]]
    dataset_size = (120, 15.0)

    @abstractmethod
    def reconstructions(self, classes: Sequence[str]) -> Mapping[str, Mapping[str, str]]:
        """For each class, the network's outputs and the image that each rebuilds."""

    @abstractmethod
    def label(self, scene: Scene) -> str: ...

    @abstractmethod
    def occupants(self, rng: np.random.Generator) -> list[tuple[tuple[str, ...], tuple[str, ...]]]:
        """The people and disturbers of one room's recordings in a data set: one for each class."""

    def train(self, network: Any, data: TrainingSet, recipe: TrainingRecipe, run: Run) -> Curve:
        from radarc.models.autoencoding import train_autoencoder

        return train_autoencoder(network, data, recipe, run)

    def head(
        self,
        design: Description,
        spec: Spec,
        windows: Labelled,
        measure: Measure,
        graph: Graph | None,
        hold_s: float | None,
    ) -> Head:
        hold = hold_frames(self.hold_s if hold_s is None else hold_s, spec)
        least = round(_MIN_CONTRAST_DB.get(design.image_size, 16) / 6.02 * 2**LOG_BITS)
        pairs = self.reconstructions(design.classes)
        errors = measure(head := ReconstructionHead(pairs, (), least, hold, self.label_names))
        thresholds = (
            accepting_threshold(errors[windows.label == name, index], self.acceptance)
            for index, name in enumerate(pairs)
        )
        return replace(head, thresholds=tuple(thresholds))

    def tags(self, scene: Scene, ends_s: Array) -> Tags:
        disturber = next(iter(scene.disturbers), "" if scene.people else NO_DISTURBER)
        return self.label(scene), next(iter(scene.people), ""), disturber

    def distortions(self, scene: Scene) -> Sequence[Distortion]:
        return () if "walking" in scene.people else DISTORTIONS

    def distorted(self, entries: Sequence[Entry], spec: Spec, classes: Sequence[str]) -> Array:
        assert isinstance(spec, FrontEnd)
        return distorted_images(entries, spec, classes, distortions_for)

    def dataset_scenes(self, count: int, duration_s: float, seed: int) -> list[Scene]:
        """Every room has each class, and two in five also nobody."""
        alone = cycle([*((kind,) for kind in DISTURBERS), ()])
        scenes: list[Scene] = []
        for number in range(count):
            room = _FIRST_DATASET_ROOM + 100_000 * seed + number
            contents = self.occupants(np.random.default_rng([6, room]))
            contents += [((), next(alone)) for _ in range(3 * (number % 5 in (1, 3)))]
            scenes += [Scene(room, len(scenes) + i, duration_s, *c) for i, c in enumerate(contents)]
        return scenes[:count]
