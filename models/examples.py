"""Simulated recordings as the windows that the device would compute, cached on disk."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from inspect import getfile
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from numpy.random import Generator
from numpy.typing import NDArray
from safetensors.numpy import load_file, save

from radarc.dsp.base import Spec, Window
from radarc.progress import tracked
from radarc.radar import simulator
from radarc.radar.config import RadarConfig
from radarc.radar.simulator import AnyScene, simulate
from radarc.runtime.features import compiled_windows, front_end_library
from radarc.storage import cached, digest

type Distortion = Callable[[Generator, NDArray[np.uint16], RadarConfig], NDArray[np.uint16]]


@dataclass(frozen=True)
class Examples:
    images: NDArray[np.int8]  # (windows, images, rows, columns)
    contrast: NDArray[np.int64]
    frame: NDArray[np.int64]
    scene: NDArray[np.int64]  # an index into the scenes that were simulated
    distorted: NDArray[np.bool_]


def simulated_examples(
    purpose: str,
    scenes: Sequence[AnyScene],
    spec: Spec,
    changes: Sequence[Sequence[Distortion]],
    most: int,
) -> Examples:
    """`changes` lists each scene's changed copies. Each version gives up to `most` windows."""
    library = front_end_library(spec)

    def write(path: Path) -> None:
        jobs = (
            delayed(_windows)(s, c, spec, library, most)
            for s, c in zip(scenes, changes, strict=True)
        )
        results = Parallel(-1, "loky", return_as="generator")(jobs)
        rows = [
            (window.images, window.contrast, window.frame, index, distorted)
            for index, found in enumerate(tracked(results, f"Simulating {purpose}", len(scenes)))
            for window, distorted in found
        ]
        columns = zip(fields(Examples), zip(*rows, strict=True), strict=True)
        path.write_bytes(save({field.name: np.array(column) for field, column in columns}))

    code = {*Path(simulator.__file__).parent.glob("*.py"), Path(__file__)}
    code |= {Path(getfile(change)) for listed in changes for change in listed}
    names = [[change.__name__ for change in listed] for listed in changes]
    key = digest(list(scenes), spec, names, most, library.name, *sorted(code))
    return Examples(**load_file(cached(f"examples/{key}.safetensors", write)))


def _windows(
    scene: AnyScene, changes: Sequence[Distortion], spec: Spec, library: Path, most: int
) -> list[tuple[Window, bool]]:
    blocks = simulate(scene, spec.radar)
    if changes:
        frames, rng = np.concatenate(list(blocks)), np.random.default_rng([5, scene.room])
        versions = [
            iter([frames]),
            *(iter([change(rng, frames, spec.radar)]) for change in changes),
        ]
    else:
        versions = [blocks]
    found = []
    for index, version in enumerate(versions):
        windows = list(compiled_windows(library, spec, version))
        count = min(len(windows), most)
        found += [
            (windows[i], index > 0) for i in np.linspace(0, len(windows) - 1, count, dtype=int)
        ]
    return found
