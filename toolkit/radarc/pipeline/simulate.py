"""`radarc simulate`: a labelled data set in the sensor's own file format."""

import csv
import shutil
from dataclasses import dataclass
from math import prod
from pathlib import Path

from joblib import Parallel, delayed

from radarc.errors import InputError
from radarc.models import find_family
from radarc.pipeline.options import check_count
from radarc.pipeline.sensor import read_sensor
from radarc.progress import tracked
from radarc.report.text import size_text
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
    recordings: int | None = None,
    duration: float | None = None,
    seed: int = 0,
) -> DataSet:
    """Writes the recordings, and labels.csv. `duration` is each recording's, in seconds."""
    own = find_family(family)
    recordings = own.dataset_size[0] if recordings is None else recordings
    duration = own.dataset_size[1] if duration is None else duration
    check_count("recordings", recordings, range(1, 100_001))
    check_count("seed", seed, range(2**32))
    sensor, _ = read_sensor(Path(radar) if radar else None, own.radar)
    own.front_end(
        own.design("compact", sensor, max(own.window_s, 2 * sensor.frame_period_s))
    )  # It must suit.
    if not sensor.frame_period_s <= duration <= _MAX_DURATION_S:
        raise InputError(f"--duration must be between one frame and {_MAX_DURATION_S} seconds.")
    folder, frames = Path(output), round(duration / sensor.frame_period_s)
    if folder.exists() and (
        not folder.is_dir() or any(folder.iterdir()) or folder.resolve() == Path.cwd()
    ):
        raise InputError(f"{folder} exists already, and may hold recordings. Choose another -o.")
    size = (4 if sensor.iq else 2) * recordings * frames * prod(sensor.frame_shape)
    with staging(folder.resolve()) as draft:
        if size > (free := shutil.disk_usage(draft.parent).free):
            raise InputError(
                f"The data set takes {size_text(size)}, and {size_text(free)} are free. Lower "
                "--recordings or --duration, or choose another -o."
            )
        planned = own.dataset_scenes(recordings, duration, seed)
        jobs = (delayed(own.record)(scene, sensor, draft) for scene in planned)
        rows = list(tracked(Parallel(-1, return_as="generator")(jobs), "Simulating", recordings))
        with (draft / "labels.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("path", "label", "room", "disturber"), *rows])
        folder.resolve().parent.mkdir(parents=True, exist_ok=True)
        if folder.exists():
            folder.resolve().rmdir()
        draft.rename(folder.resolve())
    return DataSet(folder, recordings, size)
