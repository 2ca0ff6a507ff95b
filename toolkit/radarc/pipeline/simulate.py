"""`radarc simulate`: a labelled data set in the sensor's own file format."""

from __future__ import annotations

import csv
import shutil
from dataclasses import dataclass
from math import prod
from pathlib import Path

from joblib import Parallel, delayed

from radarc.data.dataset import NO_DISTURBER
from radarc.errors import InputError
from radarc.models.hood import design, scenes
from radarc.pipeline.family import check_count, check_family
from radarc.pipeline.sensor import read_sensor
from radarc.progress import tracked
from radarc.radar import simulator
from radarc.radar.config import RadarConfig
from radarc.radar.recordings.infineon import write_folder
from radarc.report.summary import size_text
from radarc.storage import staging

_MAX_DURATION_S = 3600


@dataclass(frozen=True)
class DataSet:
    folder: Path
    recordings: int
    size_bytes: int

    def __str__(self) -> str:
        size = size_text(self.size_bytes)
        return (
            f"Wrote {self.recordings} simulated recordings ({size}) to {self.folder}, listed in "
            "labels.csv."
        )


def simulate(
    family: str,
    output: str | Path,
    *,
    radar: str | Path | None = None,
    recordings: int = 120,
    duration: float = 15.0,
    seed: int = 0,
) -> DataSet:
    """Writes a folder for each label. `duration` is each recording's, in seconds."""
    check_family(family)
    check_count("recordings", recordings, range(1, 100_001))
    check_count("seed", seed, range(2**32))
    sensor, _ = read_sensor(Path(radar) if radar else None, design.PAPER_RADAR)
    if not sensor.frame_period_s <= duration <= _MAX_DURATION_S:
        raise InputError(f"--duration must be between one frame and {_MAX_DURATION_S} seconds.")
    folder, frames = Path(output), round(duration / sensor.frame_period_s)
    if folder.exists() and (
        not folder.is_dir() or any(folder.iterdir()) or folder.resolve() == Path.cwd()
    ):
        raise InputError(f"{folder} exists already, and may hold recordings. Choose another -o.")
    size = 2 * recordings * frames * prod(sensor.frame_shape)
    with staging(folder.resolve()) as draft:
        if size > (free := shutil.disk_usage(draft.parent).free):
            raise InputError(
                f"The data set takes {size_text(size)}, and {size_text(free)} are free. Lower "
                "--recordings or --duration, or choose another -o."
            )
        planned = scenes.dataset_scenes(recordings, duration, seed)
        jobs = (delayed(_record)(draft, scene, sensor, frames) for scene in planned)
        rows = list(tracked(Parallel(-1, return_as="generator")(jobs), "Simulating", recordings))
        with (draft / "labels.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("path", "label", "room", "disturber"), *rows])
        folder.resolve().parent.mkdir(parents=True, exist_ok=True)
        if folder.exists():
            folder.resolve().rmdir()
        draft.rename(folder.resolve())
    return DataSet(folder, recordings, size)


def _record(
    folder: Path, scene: simulator.Scene, radar: RadarConfig, frames: int
) -> tuple[str, ...]:
    label, room = scenes.label(scene), f"room_{scene.room}"
    disturber = next(iter(scene.disturbers), "" if scene.people else NO_DISTURBER)
    path = f"{label}/{scene.seed:03d}_{'_'.join(scene.people + scene.disturbers) or 'empty'}"
    tags = {"simulated": "yes", "room": room, "disturber": disturber}
    write_folder(folder / path, radar, frames, simulator.simulate(scene, radar), tags)
    return path, label, room, disturber
