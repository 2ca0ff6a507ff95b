"""What an FMCW sensor was set to."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from radarc.errors import InputError

SPEED_OF_LIGHT = 299_792_458.0
ADC_MAX = 4095
MAX_FRAME_SAMPLES = 1 << 24
SHORTEST_PERIOD_S = 1e-9
_LARGEST = 1e15


def _setting(label: str, low: float, high: float, tolerance: float | None, **options: Any) -> Any:
    """A field with its limits, and the relative change that a bundle tolerates (None: any)."""
    return field(
        metadata={"label": label, "limits": (low, high), "tolerance": tolerance}, **options
    )


@dataclass(frozen=True)
class RadarConfig:
    """12-bit samples, in frames of equally spaced chirps. `rx` counts virtual antennas."""

    rx: int = _setting("receive antennas", 1, 16, 0)
    chirps: int = _setting("chirps per frame", 1, 512, 0)
    samples: int = _setting("samples per chirp", 8, 1024, 0)
    centre_hz: float = _setting("centre frequency (Hz)", 1e9, 3e11, 0.03)
    bandwidth_hz: float = _setting("bandwidth (Hz)", 1e7, 2e10, 0.03)
    chirp_period_s: float = _setting("chirp period (s)", 1e-6, 1.0, 0.03)
    frame_period_s: float = _setting("frame period (s)", 1e-3, 2.0, 0.03)
    sample_rate_hz: float = _setting("sample rate (Hz)", 1e4, 1e8, 0.03, default=2e6)
    # Each image is normalised, so the analogue settings matter to the simulator alone.
    if_gain_db: float = _setting("IF gain (dB)", 0, 80, None, default=33.0)
    high_pass_hz: float = _setting("high-pass cut-off (Hz)", 0, 1e7, None, default=80e3)
    low_pass_hz: float = _setting("low-pass cut-off (Hz)", 1e3, 1e8, None, default=500e3)
    iq: int = _setting("I/Q sampling", 0, 1, 0, default=0)  # 1: the two `rx` are I and Q

    def __post_init__(self) -> None:
        for setting in fields(self):
            low, high = setting.metadata["limits"]
            value = getattr(self, setting.name)
            if not low <= value <= high:
                shown = f"{value:g}" if isinstance(value, float) else value
                raise InputError(
                    f"The sensor configuration gives {shown} for {setting.metadata['label']}; "
                    f"radarc takes {low:g} to {high:g}. Check the value and its unit."
                )
        if self.iq and self.rx != 2:
            raise InputError('With "iq", the sensor configuration must have "rx": 2, for I and Q.')
        if (self.chirps - 1) * self.chirp_period_s > self.frame_period_s:
            raise InputError(
                f"{self.chirps} chirps {self.chirp_period_s:g} s apart do not fit a frame of "
                f"{self.frame_period_s:g} s. Check both periods in the sensor configuration."
            )

    @property
    def frame_shape(self) -> tuple[int, int, int]:
        return self.rx, self.chirps, self.samples

    @property
    def wavelength_m(self) -> float:
        return SPEED_OF_LIGHT / self.centre_hz

    @property
    def range_resolution_m(self) -> float:
        return SPEED_OF_LIGHT / (2 * self.bandwidth_hz)

    @property
    def max_range_m(self) -> float:
        return self.range_resolution_m * self.samples / 2

    @property
    def max_speed_m_s(self) -> float:
        return self.wavelength_m / (4 * self.chirp_period_s)

    @property
    def speed_resolution_m_s(self) -> float:
        return 2 * self.max_speed_m_s / self.chirps

    def differences(self, other: RadarConfig) -> list[str]:
        """The settings in which `other` is too far from this one to share a model."""
        found = []
        for setting in fields(self):
            mine, theirs = getattr(self, setting.name), getattr(other, setting.name)
            tolerance = setting.metadata["tolerance"]
            if tolerance is not None and not math.isclose(mine, theirs, rel_tol=tolerance):
                found.append(f"{setting.metadata['label']}: {theirs:g}, not {mine:g}")
        return found

    def __str__(self) -> str:
        return (
            f"{'I/Q' if self.iq else self.rx} x {self.chirps} x {self.samples} at "
            f"{1 / self.frame_period_s:.3g} Hz, {self.bandwidth_hz / 1e9:.3g} GHz wide at "
            f"{self.centre_hz / 1e9:.3g} GHz"
        )


def check_plausible(settings: Mapping[str, Any], origin: object) -> None:
    """A recording beyond RadarConfig's limits can still be inspected, unless it is beyond these."""
    shape = {name: settings.get(name, 1) for name in ("rx", "chirps", "samples")}
    least = {**dict.fromkeys(shape, 1), "frame_period_s": SHORTEST_PERIOD_S}
    labels = {setting.name: setting.metadata["label"] for setting in fields(RadarConfig)}
    for name, value in settings.items():
        if not least.get(name, -_LARGEST) <= value <= _LARGEST:
            raise InputError(
                f"{origin} gives {value} for {labels[name]}, which no sensor has. Correct it."
            )
    if math.prod(shape.values()) > MAX_FRAME_SAMPLES:
        raise InputError(
            f"{origin} gives frames of (rx, chirps, samples) = {tuple(shape.values())}, over the "
            f"limit of {MAX_FRAME_SAMPLES:,} samples. Correct it."
        )
