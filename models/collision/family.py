"""Collision prediction: whether a moving sensor is about to hit something."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from radarc.data.dataset import Entry, read_dataset
from radarc.data.imu import read_imu, write_imu
from radarc.data.split import TEST, THRESHOLDS, TRAIN, Demand
from radarc.dsp.base import Spec
from radarc.dsp.head import ClassifierHead, Head
from radarc.dsp.range_doppler import RangeDoppler
from radarc.errors import InputError
from radarc.ir.graph import Array, Graph
from radarc.models.checkpoint import Description
from radarc.models.collision import labels
from radarc.models.collision.labels import COLLISION, NO_COLLISION
from radarc.models.family import DEVELOPMENT, Architecture, Family, Measure, Tags, TrainingRecipe
from radarc.models.labelled import Labelled, TrainingSet, Words
from radarc.models.recorded import Windows
from radarc.radar.config import RadarConfig
from radarc.radar.recordings import Sensor, sensor_settings
from radarc.radar.recordings.ancortek import write_mat
from radarc.radar.simulator import Drive, simulate
from radarc.radar.simulator.arena import imu_log, track_of

if TYPE_CHECKING:
    from torch import nn

    from radarc.models.training import Curve, Run

PAPER_RADAR = RadarConfig(2, 50, 128, 25e9, 2e9, 1e-3, 0.05, sample_rate_hz=128e3, iq=1)
_FIRST_ROOM = {TEST: 30_000_000, THRESHOLDS: 31_000_000, DEVELOPMENT: 32_000_000, TRAIN: 33_000_000}
_FIRST_DATASET_ROOM = 34_000_000
_DRIVES, _DRIVE_S = {TEST: 40, DEVELOPMENT: 40, THRESHOLDS: 40}, 20.0


class CollisionFamily(Family):
    name = "collision"
    summary = "Whether a moving sensor will hit something within 400 ms"
    radar, window_s, classes, nobody = PAPER_RADAR, 0.2, (COLLISION,), NO_COLLISION
    sizes = {
        "compact": Architecture(32, (8, 16, 32, 32), 32),
        "paper": Architecture(64, (64, 128, 256, 512), 512),
        "mobilenet": Architecture(64, (16, 576), 1024),
    }
    recipes = {
        "compact": TrainingRecipe(500, 6000, 128, 3e-3),
        "paper": TrainingRecipe(60, 600, 32, 5e-4),
        "mobilenet": TrainingRecipe(60, 1500, 32, 5e-4),
    }
    adaptation, fine_tuning = (
        TrainingRecipe(100, 1500, 128, 2e-3),
        TrainingRecipe(40, 800, 128, 5e-4),
    )
    words = Words("windows before a collision", "other windows", "", "a collision")
    options, selects_by_validation, adapts = ("window",), True, True
    dataset_size, windows_per_scene = (20, 30.0), 1 << 20

    def front_end(self, design: Description, hop_s: float | None = None) -> RangeDoppler:
        """The larger sizes see every speed, and compact those of a robot."""
        if not math.isfinite(design.window_s):
            raise InputError(f"--window must be a number of seconds, not {design.window_s}.")
        rows, chirps = design.image_size, round(design.window_s / design.radar.chirp_period_s)
        return RangeDoppler(
            design.radar, rows, rows if design.size == "compact" else 2 * rows, chirps
        )

    def network(self, design: Description) -> nn.Module:
        from radarc.models.collision.network import CollisionNetwork

        return CollisionNetwork(design)

    def train(self, network: Any, data: TrainingSet, recipe: TrainingRecipe, run: Run) -> Curve:
        from radarc.models.collision.network import train_classifier

        return train_classifier(network, data, recipe, run)

    def head(
        self,
        design: Description,
        spec: Spec,
        windows: Labelled,
        measure: Measure,
        graph: Graph | None,
        hold_s: float | None,
    ) -> Head:
        head = ClassifierHead(self.classes, "logit", 0, 0, NO_COLLISION)
        _, least = labels.best_f1(measure(head)[:, 0], windows.label == COLLISION)
        return replace(head, min_score=int(least) if graph else least)

    def quality(self, head: Head, values: Array, windows: Labelled) -> dict[str, float]:
        alarms = head.accepts(values, windows.contrast)
        return {"F1": 100 * labels.f1_score(alarms, windows.label == COLLISION)}

    def scenes(self, role: str, design: Description, count: int) -> list[Drive]:
        """Each has an arena of its own. Half go straight, and half in curves."""
        numbers = range(count if role == TRAIN else _DRIVES[role])
        return [Drive(_FIRST_ROOM[role] + i, i, _DRIVE_S, curved=bool(i % 2)) for i in numbers]

    def tags(self, scene: Drive, ends_s: Array) -> Tags:
        """The labels come from the simulated IMU, as they would from a real one."""
        found = labels.window_labels(ends_s, *imu_log(scene))
        times, materials = zip(*track_of(scene).impacts, (np.inf, ""), strict=True)
        material = np.array(materials)[np.searchsorted(times, ends_s - 0.05)]
        return (
            found,
            np.where(found == COLLISION, material, ""),
            np.where(found == COLLISION, "", "curved" if scene.curved else "straight"),
        )

    def dataset_scenes(self, count: int, duration_s: float, seed: int) -> list[Drive]:
        first = _FIRST_DATASET_ROOM + 100_000 * seed
        return [Drive(first + i, i, duration_s, curved=bool(i % 2)) for i in range(count)]

    def record(self, scene: Drive, radar: RadarConfig, folder: Path) -> tuple[str, ...]:
        kind = "curved" if scene.curved else "straight"
        path, room = f"{kind}/{scene.seed:03d}.mat", f"room_{scene.room}"
        (folder / kind).mkdir(parents=True, exist_ok=True)
        write_mat(folder / path, radar, simulate(scene, radar), {"simulated": "yes", "room": room})
        write_imu((folder / path).with_suffix(".imu.csv"), *imu_log(scene))
        return path, "", room, kind

    def read_data(self, path: Path, sensor: Sensor, classes: Sequence[str] | None) -> list[Entry]:
        is_ti = isinstance(sensor, Path) and sensor.suffix.lower() == ".cfg"
        as_iq = sensor if is_ti else {**sensor_settings(sensor), "iq": 1}
        entries = read_dataset(path, (NO_COLLISION,), as_iq, label_of_all=NO_COLLISION)
        logs = {e.path: read_imu(labels.imu_path(e.path), e.duration_s) for e in entries}
        labels.check_logs(logs)
        return entries

    def window_labels(self, entry: Entry, windows: Windows) -> tuple[Array, Array]:
        within, disturber = super().window_labels(entry, windows)
        ends_s = (windows.last + 1) * entry.radar.frame_period_s
        found = labels.window_labels(
            ends_s, *read_imu(labels.imu_path(entry.path), entry.duration_s)
        )
        return np.where(within == "", "", found), np.where(found == COLLISION, "", disturber)

    def demands(self, classes: Sequence[str], trains: bool) -> dict[str, Demand]:
        own = (
            Demand((0.6, 0.2, 0.2), (40, 16, 16)) if trains else Demand((0, 0.5, 0.5), (0, 16, 16))
        )
        return dict.fromkeys((COLLISION, NO_COLLISION), own)


FAMILY = CollisionFamily()
