"""The --radar option."""

from pathlib import Path

from radarc.errors import InputError
from radarc.radar.config import RadarConfig
from radarc.radar.recordings import Recording, is_recording, read_recording
from radarc.radar.settings import read_config


def read_sensor(path: Path | None, default: RadarConfig) -> tuple[RadarConfig, Recording | None]:
    """A configuration file, or a recording that has one."""
    if path is None:
        return default, None
    if not path.exists():
        raise InputError(f"{path} does not exist. --radar takes a config.json or a recording.")
    if is_recording(path):
        recording = read_recording(path, {"iq": 1} if default.iq else None)
        return recording.radar, recording
    return read_config(path), None
