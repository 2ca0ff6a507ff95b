"""HOOD: presence, from two encoders and a pair of decoders for each class."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from radarc.data.split import THRESHOLDS, TRAIN
from radarc.dsp.head import ReconstructionHead
from radarc.dsp.spec import FrontEnd
from radarc.models.checkpoint import Description
from radarc.models.family import Architecture, TrainingRecipe
from radarc.models.hood import scenes
from radarc.models.hood.design import PAPER_RADAR, RECONSTRUCTIONS, WINDOW_S
from radarc.models.reconstructing import Reconstructing
from radarc.radar.simulator import DISTURBERS, Scene

if TYPE_CHECKING:
    from torch import nn


class HoodFamily(Reconstructing):
    name = "hood"
    summary = "Whether a person is in the room"
    radar, window_s, classes = PAPER_RADAR, WINDOW_S, scenes.CLASSES
    sizes = {"compact": Architecture(32, (16, 16), 16), "paper": Architecture(64, (16, 64), 128)}
    recipes = {
        "compact": TrainingRecipe(4000, 1200, 48, 6e-3),
        "paper": TrainingRecipe(1500, 1200, 16, 2e-3),
    }
    adaptation, fine_tuning = TrainingRecipe(900, 800, 48, 5e-3), TrainingRecipe(600, 600, 48, 1e-3)
    seen_disturbers = scenes.SEEN_DISTURBERS
    acceptance, hold_s, label_names = 0.9, 3.0, ReconstructionHead.label_names

    def front_end(self, design: Description, hop_s: float | None = None) -> FrontEnd:
        return FrontEnd.timed(design.radar, design.image_size, design.window_s, hop_s)

    def network(self, design: Description) -> nn.Module:
        from radarc.models.hood.network import Hood

        return Hood(design)

    def reconstructions(self, classes: Sequence[str]) -> Mapping[str, Mapping[str, str]]:
        return RECONSTRUCTIONS

    def label(self, scene: Scene) -> str:
        return scenes.label(scene)

    def scenes(self, role: str, design: Description, count: int) -> list[Scene]:
        spec = self.front_end(design)
        if role == TRAIN:
            return scenes.training_scenes(count, spec.window_s)
        if role == THRESHOLDS:
            return scenes.calibration_scenes(spec.window_s, max(spec.hop_s, 1.0))
        return scenes.held_out_scenes(spec.window_s, max(spec.hop_s, 1.0), role)

    def occupants(self, rng: np.random.Generator) -> list[tuple[tuple[str, ...], tuple[str, ...]]]:
        return [
            (
                (str(rng.choice(own)),),
                (str(rng.choice(list(DISTURBERS))),) * int(rng.random() < 0.5),
            )
            for own in scenes.ACTIVITIES.values()
        ]


FAMILY = HoodFamily()
