"""The .cfg file that sets up one of TI's mmWave sensors."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from radarc.containers import MAX_SETTINGS_BYTES, read_limited
from radarc.errors import InputError
from radarc.radar.config import check_plausible


@dataclass(frozen=True)
class TiConfig:
    settings: dict[str, Any]
    rx_mask: int
    transmitters: int  # that take turns
    is_complex: bool
    lanes: int | None  # where the file names its platform


def read_ti_config(path: Path) -> TiConfig:
    text = read_limited(path, MAX_SETTINGS_BYTES, "a sensor configuration").decode(
        "utf-8-sig", "replace"
    )
    lines = [line.split("%")[0].split() for line in text.splitlines()]

    def command(name: str, count: int) -> list[float]:
        found = {tuple(words[1:]) for words in lines if words and words[0].lower() == name.lower()}
        if len(found) != 1:
            raise InputError(
                f"{path} has {len(found)} different {name} lines, and radarc takes one. Give the "
                ".cfg that the capture was made with; advanced frames are not supported."
            )
        try:
            return [float(words[index]) for words in found for index in range(count)]
        except ValueError, IndexError:
            raise InputError(
                f"The {name} line of {path} needs {count} numbers. Correct it."
            ) from None

    (mask,), (_, sample_format) = command("channelCfg", 1), command("adcCfg", 2)
    _, start_ghz, idle_us, adc_us, ramp_us, _, _, mhz_per_us, _, samples, ksps = command(
        "profileCfg", 11
    )
    first, last, loops, _, frame_ms = command("frameCfg", 5)
    if not (0 < mask < 16 and 0 <= last - first < 4 and ksps > 0 and 0 < loops * samples < 2**24):
        raise InputError(
            f"{path} describes no frame that radarc can read. Check its frameCfg line."
        )
    transmitters, slope = int(last - first) + 1, mhz_per_us * 1e12
    sweep = slope * samples / (ksps * 1e3)
    settings = {
        "rx": int(mask).bit_count() * transmitters,
        "chirps": int(loops),
        "samples": int(samples),
        "centre_hz": start_ghz * 1e9 + slope * adc_us * 1e-6 + sweep / 2,
        "bandwidth_hz": abs(sweep),
        "chirp_period_s": transmitters * (idle_us + ramp_us) * 1e-6,
        "frame_period_s": frame_ms * 1e-3,
        "sample_rate_hz": ksps * 1e3,
    }
    check_plausible(settings, path)
    platform = re.search(r"Platform:\s*[a-z]WR(\d\d)", text, re.IGNORECASE)
    lanes = (4 if platform[1] in ("12", "14", "22") else 2) if platform else None
    return TiConfig(settings, int(mask), transmitters, sample_format != 0, lanes)
