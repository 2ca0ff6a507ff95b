"""MCROOD: whether what moves is one of several known activities."""

from collections.abc import Mapping, Sequence
from itertools import cycle, islice
from typing import TYPE_CHECKING

import numpy as np

from radarc.data.split import TEST, THRESHOLDS, TRAIN
from radarc.dsp.head import SENSOR_FAULT
from radarc.dsp.spec import FrontEnd
from radarc.models.checkpoint import Description
from radarc.models.family import DEVELOPMENT, OOD, Architecture, TrainingRecipe
from radarc.models.hood.design import PAPER_RADAR
from radarc.models.labelled import Words
from radarc.models.reconstructing import Reconstructing
from radarc.radar.simulator import DISTURBERS, Scene

if TYPE_CHECKING:
    from torch import nn

_ACTIVITIES = {"sit": "sitting", "stand": "standing", "walk": "walking"}
_FIRST_ROOM = {TEST: 10_000_000, THRESHOLDS: 11_000_000, DEVELOPMENT: 12_000_000, TRAIN: 13_000_000}
_HOPS = 5


class McroodFamily(Reconstructing):
    name = "mcrood"
    summary = "Whether what moves is a person who sits, stands or walks"
    radar, window_s, classes = PAPER_RADAR, 2.5, tuple(_ACTIVITIES)
    sizes = {
        "compact": Architecture(32, (8, 16, 16), 16),
        "paper": Architecture(64, (16, 32, 64), 128),
    }
    recipes = {
        "compact": TrainingRecipe(4500, 2500, 32, 6e-3),
        "paper": TrainingRecipe(1500, 600, 12, 3e-3),
    }
    adaptation, fine_tuning = (
        TrainingRecipe(1500, 1000, 32, 4e-3),
        TrainingRecipe(900, 800, 32, 1e-3),
    )
    acceptance, hold_s, label_names = 0.95, 0.0, (OOD, "in_distribution", SENSOR_FAULT)
    words = Words(accepted="in distribution")
    has_open_classes = True
    dataset_size = (150, 6.0)

    def front_end(self, design: Description, hop_s: float | None = None) -> FrontEnd:
        """Without a hop: the one nearest to a fifth of the window that divides it."""
        spec = FrontEnd.timed(design.radar, design.image_size, design.window_s, hop_s)
        if hop_s is not None:
            return spec
        frames = round(design.window_s / design.radar.frame_period_s)
        hops = min(range(1, 2 * _HOPS), key=lambda n: (frames % n > frames // 25, abs(n - _HOPS)))
        return FrontEnd(spec.radar, spec.size, frames // hops, hops)

    def network(self, design: Description) -> nn.Module:
        from radarc.models.mcrood.network import Mcrood

        return Mcrood(design)

    def reconstructions(self, classes: Sequence[str]) -> Mapping[str, Mapping[str, str]]:
        return {name: {f"rebuilt_{index}": "macro"} for index, name in enumerate(classes)}

    def label(self, scene: Scene) -> str:
        return next((name for name, own in _ACTIVITIES.items() if own in scene.people), OOD)

    def scenes(self, role: str, design: Description, count: int) -> list[Scene]:
        """As in the paper, a person is alone in the room."""
        duration, first = design.window_s + 2, _FIRST_ROOM[role]
        known = [own for name, own in _ACTIVITIES.items() if name in design.classes]
        people = enumerate(islice(cycle(known), count if role == TRAIN else 300))
        scenes = [Scene(first + i, i, duration, (activity,)) for i, activity in people]
        others = [(kind,) for kind in DISTURBERS] * 40 + [()] * 12
        for i, disturbers in enumerate(others if role in (TEST, DEVELOPMENT) else ()):
            scenes.append(Scene(first + i, 300 + i, duration, (), disturbers))
        return scenes

    def occupants(self, rng: np.random.Generator) -> list[tuple[tuple[str, ...], tuple[str, ...]]]:
        return [((activity,), ()) for activity in _ACTIVITIES.values()]


FAMILY = McroodFamily()
