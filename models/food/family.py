"""FOOD: which enrolled person's face is in front of the sensor, if any."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from radarc.data.dataset import NO_DISTURBER
from radarc.data.split import TEST, THRESHOLDS, TRAIN
from radarc.dsp.base import Spec
from radarc.dsp.head import Head
from radarc.dsp.identity import UNIT, Compared, IdentityHead
from radarc.dsp.raw import RawFrames
from radarc.errors import InputError
from radarc.ir.graph import Array, Graph, Quantization
from radarc.models.checkpoint import Description
from radarc.models.family import (
    DEVELOPMENT,
    OOD,
    Architecture,
    Family,
    Measure,
    Tags,
    TrainingRecipe,
)
from radarc.models.hood.design import PAPER_RADAR
from radarc.models.labelled import Labelled, TrainingSet, Words
from radarc.models.scoring import accepting_threshold
from radarc.quantize.calibrate import Spreads
from radarc.quantize.scales import spanning
from radarc.radar.recordings.recording import Frames
from radarc.radar.simulator import Face

if TYPE_CHECKING:
    from torch import nn

    from radarc.models.training import Curve, Run

ACCEPTANCE = 0.95
# Training pushes a person's own errors below this, and their errors on anything else above.
BOUNDARY = math.exp(-2)
_VOTES_NEEDED, _VOTE_FRAMES = 8, 10
_FAINTEST, _MAIN_SHARE, _MAIN_MARGIN = 0.005, 0.995, 1.5
_MEMBERS, _STRANGERS = 3, 13  # as in the paper
_FIRST_ROOM = {TEST: 20_000_000, THRESHOLDS: 21_000_000, DEVELOPMENT: 22_000_000, TRAIN: 23_000_000}
_FIRST_STRANGER = {TEST: 1000, DEVELOPMENT: 2000}
_FIRST_DATASET_ROOM, _DATASET_STRANGERS = 24_000_000, 3000


def compared_names(people: int) -> list[tuple[str, str]]:
    """For each of the head's values, the tensor that is wanted and the one that rebuilds it."""
    main = (("frame", f"rebuilt_{person}") for person in range(people))
    private = ((f"inner_{person}", f"leaf_{person}") for person in range(people))
    return [("features", "common_leaf"), *main, *private]


class FoodFamily(Family):
    name = "food"
    summary = "Which enrolled face is in front of the sensor, if any"
    radar, window_s = PAPER_RADAR, PAPER_RADAR.frame_period_s
    classes = tuple(f"person_{person + 1}" for person in range(_MEMBERS))
    sizes = {"compact": Architecture(1, (48, 32), 32), "paper": Architecture(0, (8, 16, 32), 24)}
    recipes = {
        "compact": TrainingRecipe(6000, 6000, 64, 6e-3),
        "paper": TrainingRecipe(600, 1200, 12, 3e-3),
    }
    adaptation, fine_tuning = (
        TrainingRecipe(1500, 4000, 64, 6e-3),
        TrainingRecipe(0, 2000, 64, 3e-3),
    )
    words = Words("members", "strangers", "frames without a face", "a member")
    options = ()
    has_open_classes, starts_from_shipped = True, False
    dataset_size, windows_per_scene = (600, 1.0), 10

    def prepared(self, design: Description, frames: Iterable[Frames]) -> Description:
        """A face's echo has any phase, so the mean of many recordings is the sensor's leakage."""
        spec = self.front_end(design.model_copy(update={"background": (), "shift": 1}))
        chirps = np.array([np.moveaxis(own[0], 0, -1) for own in frames], np.int64)
        levels = spec.levels(chirps.sum(axis=1), chirps.shape[1])
        spec = replace(
            spec, background=tuple(levels.mean(axis=0).round().astype(int).ravel().tolist())
        )
        kept = [spec.near(own) if spec.near_only else spec.levels(own[:1], 1) for own in chirps]
        # The codes span at least four standard deviations either way.
        shift = np.clip(math.ceil(math.log2(4 * np.std(kept) / 127 + 1e-9)), 1, 16)
        return design.model_copy(update={"background": spec.background, "shift": int(shift)})

    def front_end(self, design: Description, hop_s: float | None = None) -> RawFrames:
        """An `image_size` of 1 is one row; 0 is the whole frame."""
        background = design.background or (0,) * (design.radar.rx * design.radar.samples)
        return RawFrames(design.radar, design.image_size == 1, background, design.shift)

    def network(self, design: Description) -> nn.Module:
        from radarc.models.food.network import Food

        return Food(design, self.front_end(design))

    def train(self, network: Any, data: TrainingSet, recipe: TrainingRecipe, run: Run) -> Curve:
        from radarc.models.food.train import train_food

        return train_food(network, data, recipe, run)

    def output_scales(self, graph: Graph, spreads: Spreads) -> Mapping[str, Quantization]:
        """Each is rounded up to a whole number of the head's units."""
        wanted = {}
        for tensor in graph.outputs:
            # Strangers must not look familiar because their values saturate.
            own = spanning(1.1 * spreads[tensor.name].low, 1.1 * spreads[tensor.name].high, 8)
            while graph.producers[tensor].op.keeps_scale:
                tensor = graph.producers[tensor].input
            wanted[tensor.name] = replace(own, scale=math.ceil(own.scale / UNIT) * UNIT)
        return wanted

    def head(
        self,
        design: Description,
        spec: Spec,
        windows: Labelled,
        measure: Measure,
        graph: Graph | None,
        hold_s: float | None,
    ) -> Head:
        names = compared_names(len(design.classes))
        pairs = tuple((_compared(a, graph), _compared(b, graph)) for a, b in names)
        least = int(np.quantile(windows.contrast[windows.label != OOD], _FAINTEST))
        head = IdentityHead(design.classes, pairs, (), (), least, _VOTES_NEEDED, _VOTE_FRAMES)
        values = measure(head)
        thresholds, limits = [], []
        for index, name in enumerate(design.classes):
            own = values[windows.label == name]
            # Weights that cannot tell a member apart must reject them, not accept everybody.
            fitted = accepting_threshold(head.scores(own)[:, index], ACCEPTANCE)
            thresholds.append(min(fitted, round(BOUNDARY / UNIT**2)))
            limits.append(
                accepting_threshold(_MAIN_MARGIN * head.parts(own)[1][:, index], _MAIN_SHARE)
            )
        return replace(head, thresholds=tuple(thresholds), main_limits=tuple(limits))

    def quality(self, head: Head, values: Array, windows: Labelled) -> dict[str, float]:
        assert isinstance(head, IdentityHead)
        right = np.array(head.classes)[head.likeliest(values)] == windows.label
        return {"Accuracy": 100 * float(right[windows.label != OOD].mean())}

    def scenes(self, role: str, design: Description, count: int) -> list[Face]:
        """Each is another sitting, in another room. The test's strangers appear nowhere else."""
        members = [self.classes.index(name) for name in design.classes if name in self.classes]
        people: list[int | None] = [*members * (count // _MEMBERS if role == TRAIN else 150)]
        if role in _FIRST_STRANGER:
            people += [*range(_FIRST_STRANGER[role], _FIRST_STRANGER[role] + _STRANGERS)] * 20
            people += [None] * 60
        duration = 20 * design.radar.frame_period_s
        return [
            Face(_FIRST_ROOM[role] + i, i, duration, person, person is None and i % 2 == 0)
            for i, person in enumerate(people)
        ]

    def tags(self, scene: Face, ends_s: Array) -> Tags:
        if scene.person is None:
            return OOD, "", NO_DISTURBER
        name = f"person_{scene.person + 1}"
        return (name, name, "") if scene.person < _MEMBERS else (OOD, "", "stranger")

    def dataset_scenes(self, count: int, duration_s: float, seed: int) -> list[Face]:
        """Every room has each member. Every other one has a stranger, and one in ten no face."""
        scenes: list[Face] = []
        for number in range(count):
            people: list[int | None] = [*range(_MEMBERS)]
            people += [_DATASET_STRANGERS + 100 * seed + number % _STRANGERS] * (number % 2)
            people += [None] * (number % 10 == 0)
            room = _FIRST_DATASET_ROOM + 100_000 * seed + number
            scenes += [
                Face(room, len(scenes) + i, duration_s, own, own is None and number % 20 == 0)
                for i, own in enumerate(people)
            ]
        return scenes[:count]


def _compared(name: str, graph: Graph | None) -> Compared:
    if graph is None:
        return Compared(name)
    tensor = next(own for own in (*graph.inputs, *graph.outputs) if own.name == name)
    units = tensor.q.scale / UNIT
    if units % 1 or tensor.size * (2 * 255 * units) ** 2 >= 2**62 or units >= 2**21:
        raise InputError(f"The scale of {name!r} does not suit the head. Train the model again.")
    return Compared(name, int(units), tensor.q.zero_point)


FAMILY = FoodFamily()
