"""Sensor configuration files: Infineon's forms of JSON, TI's .cfg, and radarc's own JSON."""

import json
import math
from collections.abc import Mapping
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, BaseModel, Field, TypeAdapter, ValidationError

from radarc.containers import MAX_SETTINGS_BYTES, read_limited
from radarc.errors import InputError
from radarc.radar.config import SPEED_OF_LIGHT, RadarConfig, check_plausible
from radarc.radar.ti_config import read_ti_config

type Settings = Mapping[str, Any]  # some or all of RadarConfig's fields
_FIELDS = {field.name: field for field in fields(RadarConfig)}
_BAND_CENTRE_HZ = 60.75e9  # of the BGT60TR13C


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

    def settings(self) -> Settings:
        # In turns, each transmitter gives another set of antennas.
        transmitters = 1 if self.mimo_mode.lower() == "off" else len(self.tx_antennas)
        return {
            "rx": len(self.rx_antennas) * transmitters,
            "chirps": self.num_chirps_per_frame,
            "samples": self.num_samples_per_chirp,
            "centre_hz": (self.start_frequency_hz + self.end_frequency_hz) / 2,
            "bandwidth_hz": abs(self.end_frequency_hz - self.start_frequency_hz),
            "chirp_period_s": self.chirp_repetition_time_s,
            "frame_period_s": self.frame_repetition_time_s,
            "sample_rate_hz": self.sample_rate_hz,
            "if_gain_db": self.if_gain_db,
            "high_pass_hz": self.hp_cutoff_hz,
            "low_pass_hz": self.aaf_cutoff_hz,
        }


class _Scene(BaseModel, allow_inf_nan=False):
    """`fmcw_scene`: what the sensor should see. The SDK rounds its counts up to powers of two."""

    range_resolution_m: float = Field(gt=1e-4)
    max_range_m: float = Field(gt=0, lt=1e4)
    speed_resolution_m_s: float = Field(gt=1e-4)
    max_speed_m_s: float = Field(gt=1e-4, lt=1e4)
    center_frequency_hz: float = 0
    rx_antennas: list[int] = []
    frame_repetition_time_s: float | None = None
    sample_rate_hz: float | None = None
    if_gain_db: float | None = None

    def settings(self) -> Settings:
        centre = self.center_frequency_hz or _BAND_CENTRE_HZ
        samples, chirps = (
            1 << (math.ceil(2 * limit / step - 1e-6) - 1).bit_length()
            for limit, step in (
                (self.max_range_m, self.range_resolution_m),
                (self.max_speed_m_s, self.speed_resolution_m_s),
            )
        )
        return {
            "rx": len(self.rx_antennas) or None,
            "chirps": chirps,
            "samples": samples,
            "centre_hz": centre,
            "bandwidth_hz": SPEED_OF_LIGHT / (2 * self.range_resolution_m),
            "chirp_period_s": SPEED_OF_LIGHT / (4 * centre * self.max_speed_m_s),
            "frame_period_s": self.frame_repetition_time_s,
            "sample_rate_hz": self.sample_rate_hz,
            "if_gain_db": self.if_gain_db,
        }


def _from_sequence(document: dict[str, Any]) -> dict[str, Any]:
    (frame,) = document["sequence"]
    (loop,) = (step for step in frame["sequence"] if "sequence" in step)
    chirps = [step for step in loop["sequence"] if "rx_mask" in step]
    (_,) = {json.dumps({**chirp, "tx_mask": 0}, sort_keys=True) for chirp in chirps}
    return {
        **chirps[0],
        "rx_antennas": [bit + 1 for bit in range(8) if int(chirps[0]["rx_mask"]) >> bit & 1],
        "tx_antennas": list(range(len(chirps))),
        "mimo_mode": "tdm",
        "num_chirps_per_frame": loop["num_repetitions"],
        "chirp_repetition_time_s": loop["repetition_time_s"],
        "frame_repetition_time_s": frame["repetition_time_s"],
    }


def _from_json(document: dict[str, Any]) -> Settings:
    if "sequence" in document:
        return _Shape.model_validate(_from_sequence(document)).settings()
    if document.keys() & {"rx", "chirps", "samples", "centre_hz", "bandwidth_hz"}:
        kinds: dict[str, Any] = {n: own.type for n, own in _FIELDS.items() if n in document}
        return {n: TypeAdapter(own | None).validate_python(document[n]) for n, own in kinds.items()}
    device = document.get("device_config", document)
    if "fmcw_scene" in device and "fmcw_single_shape" not in device:
        return _Scene.model_validate(device["fmcw_scene"]).settings()
    return _Shape.model_validate(device["fmcw_single_shape"]).settings()


def read_settings(path: Path) -> Settings:
    if path.suffix.lower() == ".cfg":
        return read_ti_config(path).settings
    text = read_limited(path, MAX_SETTINGS_BYTES, "a sensor configuration")
    try:
        document = json.loads(text, object_pairs_hook=lambda own: {k.lower(): v for k, v in own})
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not valid JSON: {error}. Correct it, or export it again."
        ) from None
    try:
        found = {name: value for name, value in _from_json(document).items() if value is not None}
    except ValidationError as error:
        problems = "; ".join(
            f"{'.'.join(map(str, e['loc'])) or repr(e['input'])}: {e['msg']}"
            for e in error.errors()
        )
        raise InputError(f"{path} needs correcting. {problems}.") from None
    except KeyError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError:
        raise InputError(
            f"{path} has neither device_config.fmcw_single_shape nor a sequence of one kind of "
            "chirp. Give the config.json that Infineon's tools save with a recording."
        ) from None
    check_plausible(found, path)
    return found


def lacking(settings: Settings) -> list[str]:
    return [
        name for name, own in _FIELDS.items() if own.default is MISSING and name not in settings
    ]


def complete(settings: Settings, origin: object) -> RadarConfig:
    if missing := lacking(settings):
        raise InputError(
            f"{origin} does not give the sensor's {', '.join(missing)}. Give a configuration that "
            "does with --radar; docs/recordings.md shows one."
        )
    return RadarConfig(**settings)


def read_config(path: Path) -> RadarConfig:
    return complete(read_settings(path), path)


def infineon_document(radar: RadarConfig) -> dict[str, Any]:
    """As Infineon's tools write config.json."""
    shape = {
        "rx_antennas": list(range(1, radar.rx + 1)),
        "tx_antennas": [1],
        "tx_power_level": 31,
        "if_gain_dB": radar.if_gain_db,
        "start_frequency_Hz": radar.centre_hz - radar.bandwidth_hz / 2,
        "end_frequency_Hz": radar.centre_hz + radar.bandwidth_hz / 2,
        "num_chirps_per_frame": radar.chirps,
        "num_samples_per_chirp": radar.samples,
        "chirp_repetition_time_s": radar.chirp_period_s,
        "frame_repetition_time_s": radar.frame_period_s,
        "sample_rate_Hz": radar.sample_rate_hz,
        "hp_cutoff_Hz": radar.high_pass_hz,
        "aaf_cutoff_Hz": radar.low_pass_hz,
        "mimo_mode": "off",
    }
    return {"device_config": {"fmcw_single_shape": shape}}
