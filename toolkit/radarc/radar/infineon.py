"""Infineon's recording folders and sensor configuration files."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import AliasChoices, BaseModel, Field, ValidationError

from radarc.errors import InputError
from radarc.radar.config import ADC_MAX, RadarConfig

MAX_CONFIG_BYTES = 1 << 20
_SAMPLES = "radar.npy"
_CHECKED_BYTES = 1 << 24


def _named(*names: str, **options: Any) -> Any:
    return Field(validation_alias=AliasChoices(*names), **options)


class _Shape(BaseModel):
    """`fmcw_single_shape`, with its keys in lower case."""

    rx_antennas: list[int]
    tx_antennas: list[int] = [1]
    mimo_mode: str = "off"
    num_chirps_per_frame: int
    num_samples_per_chirp: int = _named("num_samples_per_chirp", "num_samples")
    start_frequency_hz: float = _named("start_frequency_hz", "lower_frequency_hz")
    end_frequency_hz: float = _named("end_frequency_hz", "upper_frequency_hz")
    chirp_repetition_time_s: float
    frame_repetition_time_s: float
    sample_rate_hz: float | None = None
    if_gain_db: float | None = None
    hp_cutoff_hz: float | None = None
    aaf_cutoff_hz: float | None = _named("aaf_cutoff_hz", "lp_cutoff_hz", default=None)


@dataclass(frozen=True)
class Recording:
    path: Path
    radar: RadarConfig
    frames: NDArray[np.uint16]  # (frames, rx, chirps, samples), mapped from the file

    def first(self, count: int) -> Recording:
        return replace(self, frames=self.frames[:count])

    def blocks(self) -> Iterator[NDArray[np.uint16]]:
        """The frames a few at a time, each block checked to hold ADC counts."""
        step = max(1, _CHECKED_BYTES // self.frames[:1].nbytes)
        for start in range(0, len(self.frames), step):
            block = self.frames[start : start + step]
            if block.min() < 0 or block.max() > ADC_MAX:
                raise InputError(
                    f"{self.path} has values outside 0 to {ADC_MAX} from about frame {start} on. "
                    "radarc takes raw 12-bit ADC counts."
                )
            yield block.astype(np.uint16, copy=False)


def _single_shape(document: dict[str, Any]) -> dict[str, Any]:
    if "sequence" not in document:
        return document["device_config"]["fmcw_single_shape"]
    (frame,) = document["sequence"]
    (loop,) = frame["sequence"]
    (chirp,) = loop["sequence"]
    antennas = {
        f"{side}_antennas": [bit + 1 for bit in range(8) if chirp[f"{side}_mask"] >> bit & 1]
        for side in ("rx", "tx")
    }
    return {
        **chirp,
        **antennas,
        "num_chirps_per_frame": loop["num_repetitions"],
        "chirp_repetition_time_s": loop["repetition_time_s"],
        "frame_repetition_time_s": frame["repetition_time_s"],
    }


def read_config(path: Path) -> RadarConfig:
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise InputError(
            f"{path} is over 1 MiB, so it is no sensor configuration. Give config.json."
        )
    try:
        document = json.loads(
            path.read_bytes(), object_pairs_hook=lambda pairs: {k.lower(): v for k, v in pairs}
        )
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid JSON: {error}. Correct it, or export it again."
        ) from None
    try:
        shape = _Shape.model_validate(_single_shape(document))
    except ValidationError as error:
        problems = "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise InputError(f"{path} needs correcting. {problems}.") from None
    except (KeyError, TypeError, ValueError):
        raise InputError(
            f"{path} has neither device_config.fmcw_single_shape nor a sequence of one kind of "
            "chirp. Give the config.json that Infineon's tools save with a recording."
        ) from None
    if shape.mimo_mode.lower() != "off" or len(shape.tx_antennas) != 1:
        raise InputError(f"{path} uses MIMO or several transmitters. Record with one transmitter.")
    optional = {
        "sample_rate_hz": shape.sample_rate_hz,
        "if_gain_db": shape.if_gain_db,
        "high_pass_hz": shape.hp_cutoff_hz,
        "low_pass_hz": shape.aaf_cutoff_hz,
    }
    return RadarConfig(
        rx=len(shape.rx_antennas),
        chirps=shape.num_chirps_per_frame,
        samples=shape.num_samples_per_chirp,
        centre_hz=(shape.start_frequency_hz + shape.end_frequency_hz) / 2,
        bandwidth_hz=abs(shape.end_frequency_hz - shape.start_frequency_hz),
        chirp_period_s=shape.chirp_repetition_time_s,
        frame_period_s=shape.frame_repetition_time_s,
        **{name: value for name, value in optional.items() if value is not None},
    )


def is_recording(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() == ".npy"


def _find_samples(path: Path) -> Path:
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a recording's folder.")
    if not is_recording(path):
        raise InputError(f"{path} is not a recording. Give the folder that holds {_SAMPLES}.")
    found = (
        [path] if path.is_file() else sorted([*path.glob(_SAMPLES), *path.glob(f"*/{_SAMPLES}")])
    )
    if not found:
        raise InputError(
            f"There is no {_SAMPLES} in {path} or its sensor folders. "
            "Give one recording made by ifxdaq or the Radar Fusion GUI."
        )
    if len(found) > 1:
        names = ", ".join(file.parent.name for file in found[:8])
        raise InputError(f"{path} holds several sensors or recordings ({names}). Give one of them.")
    return found[0]


def read_recording(path: Path) -> Recording:
    """`path` is the recording's folder, one sensor's folder in it, or its radar.npy."""
    samples = _find_samples(path)
    settings = samples.with_name("config.json")
    if not settings.is_file():
        raise InputError(f"{settings} is missing. Put the sensor's configuration there.")
    radar = read_config(settings)
    try:
        frames = np.lib.format.open_memmap(samples, mode="r")
    except (ValueError, EOFError) as error:
        raise InputError(f"{samples} is cut short or damaged ({error}). Copy it again.") from None
    if frames.dtype.kind not in "iu":
        raise InputError(f"{samples} holds {frames.dtype}. Save raw integer ADC counts instead.")
    if frames.shape[1:] != radar.frame_shape or not len(frames):
        raise InputError(
            f"{samples} has shape {frames.shape}, but {settings.name} describes frames of "
            f"(rx, chirps, samples) = {radar.frame_shape}. Check that the two belong together."
        )
    return Recording(samples, radar, frames)
