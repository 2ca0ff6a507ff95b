"""The simulated recordings that HOOD is trained, calibrated and judged on.

The splits share no room. Training and calibration always have a person in view, and see only
half of the disturber kinds.
"""

from collections.abc import Sequence

import numpy as np

from radarc.models.family import OOD
from radarc.radar.simulator import DISTURBERS, Scene

CLASSES = ("static", "very_static")
LABELS = (*CLASSES, OOD)
ACTIVITIES = {
    "static": ("standing", "walking"),
    "very_static": ("sitting", "lying", "sitting", "holding_breath", "sitting", "lying"),
}
SEEN_DISTURBERS = ("fan", "plant", "toy_car")
_FIRST_ROOM = {
    "test": 0,
    "calibration": 1_000_000,
    "development": 2_000_000,
    "train": 3_000_000,
}


def label(scene: Scene) -> str:
    """The class of the most active person in the scene."""
    for name in CLASSES:
        if set(scene.people) & set(ACTIVITIES[name]):
            return name
    return OOD


def training_scenes(count: int, window_s: float) -> list[Scene]:
    return _occupied("train", count, window_s + 2, SEEN_DISTURBERS)


def calibration_scenes(window_s: float, step_s: float) -> list[Scene]:
    return _occupied("calibration", 300, window_s + 2 * step_s, SEEN_DISTURBERS)


def held_out_scenes(window_s: float, step_s: float, split: str = "test") -> list[Scene]:
    """The frozen test set. Models and settings are chosen on the "development" split instead."""
    duration, kinds = window_s + 4 * step_s, list(DISTURBERS)
    occupied = _occupied(split, 240, duration, kinds)
    contents = [(kind,) for kind in kinds] * 18 + [()] * 12
    first = _FIRST_ROOM[split]
    return occupied + [
        Scene(first + i, len(occupied) + i, duration, (), disturbers)
        for i, disturbers in enumerate(contents)
    ]


def _occupied(split: str, count: int, duration_s: float, kinds: Sequence[str]) -> list[Scene]:
    """Half of each class has a disturber, and one scene in six has a second person."""
    scenes = []
    for i in range(count):
        room = _FIRST_ROOM[split] + i
        rng = np.random.default_rng([4, room])
        activities = ACTIVITIES[CLASSES[i % 2]]
        people = [activities[i // 4 % len(activities)]]
        if rng.random() < 1 / 6:
            people.append(str(rng.choice([*activities, "sitting"])))
        disturbers = (str(rng.choice(kinds)),) if i // 2 % 2 else ()
        scenes.append(Scene(room, i, duration_s, tuple(people), disturbers))
    return scenes
