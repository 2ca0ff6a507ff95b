"""Finding recordings, and reading each by its format."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path

from radarc.errors import InputError
from radarc.radar.config import RadarConfig
from radarc.radar.recordings import ancortek, arrays, dca1000, deepcraft, fifo, infineon
from radarc.radar.recordings.recording import Recording
from radarc.radar.settings import Settings, read_settings

__all__ = ["Recording", "find_recordings", "is_recording", "read_recording", "sensor_settings"]
type Sensor = (
    Path | RadarConfig | Settings | None
)  # A path is a configuration, or a recording with one.
_SUFFIXES = (".npy", ".npz", ".bin", ".imsession", ".dat", ".mat")
_MAX_DEPTH, _MAX_VISITS = 6, 8


def is_recording(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in (*_SUFFIXES, ".data")


def _beside(path: Path, suffix: str) -> list[Path]:
    """Files with this suffix in its folder; only the one of its own name, if there is one."""
    found = sorted(
        p for p in path.parent.iterdir() if p.suffix.lower() == suffix and _is_visible(p)
    )
    found = [p for p in found if p.is_file()]
    return [p for p in found if p.stem == path.stem] or [p for p in found if p.name != "meta.json"]


def _is_visible(path: Path) -> bool:
    return not path.name.startswith((".", "__MACOSX"))


def find_recordings(folder: Path, depth: int = _MAX_DEPTH) -> list[Path]:
    """The file of each recording in a folder and below it."""
    return _below(folder, depth, Counter())


def _below(folder: Path, depth: int, visits: Counter[Path]) -> list[Path]:
    """Folders that link to each other can be reached in millions of ways."""
    visits[place := folder.resolve()] += 1
    if visits[place] > _MAX_VISITS:
        return []
    if (folder / infineon.SAMPLES).is_file():
        return [folder / infineon.SAMPLES]
    entries = sorted(filter(_is_visible, folder.iterdir()))
    files = [path for path in entries if path.suffix.lower() in _SUFFIXES and path.is_file()]
    below = (path for path in entries if depth and path.is_dir())
    return files + [found for path in below for found in _below(path, depth - 1, visits)]


def sensor_settings(sensor: Sensor) -> Settings:
    if not isinstance(sensor, Path):
        return asdict(sensor) if isinstance(sensor, RadarConfig) else sensor or {}
    if not sensor.exists():
        raise InputError(f"{sensor} does not exist. --radar takes a config.json or a recording.")
    return read_recording(sensor).settings if is_recording(sensor) else read_settings(sensor)


def _one(found: list[Path], where: Path, what: str, remedy: str) -> Path:
    if len(found) == 1:
        return found[0]
    if not found:
        raise InputError(f"There is no {what} in {where}. {remedy}")
    shown = (p.parent if p.name == infineon.SAMPLES else p for p in found[:6])
    names = ", ".join(str(path.relative_to(where)) for path in shown)
    raise InputError(f"{where} holds more than one {what} ({names}). {remedy}")


def read_recording(path: Path, sensor: Sensor = None) -> Recording:
    """`path` is a recording's file, or a folder with one. `sensor` gives what that does not say.

    With a sensor of I and Q, a complex recording gives both.
    """
    given = sensor_settings(sensor)
    recording = _read(path, sensor, given)
    return recording.as_iq() if given.get("iq") else recording


def _read(path: Path, sensor: Sensor, given: Settings) -> Recording:
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a recording's file or folder.")
    if path.is_dir():
        path = _one(
            find_recordings(path, 2), path, "recording", "Give one recording's file or folder."
        )
    if not path.is_file():
        raise InputError(f"{path} is no ordinary file. Save the recording, and give that.")
    suffix = path.suffix.lower()
    if suffix == ".data":
        remedy = "It gives the shape of the frames."
        path, suffix = (
            _one(_beside(path, ".imsession"), path.parent, ".imsession file", remedy),
            ".imsession",
        )
    match suffix:
        case ".npy" | ".npz" if path.with_name("config.json").is_file():
            return infineon.read_folder(path, given)
        case ".npy" | ".npz":
            return arrays.read_array(path, given)
        case ".imsession":
            return deepcraft.read_session(path, given)
        case ".dat":
            return ancortek.read_dat(path, given)
        case ".mat":
            return ancortek.read_mat(path, given)
        case ".bin":
            return _read_binary(path, sensor, given)
    raise InputError(
        f"{path} is not a recording. Give a folder, or a file of {', '.join(_SUFFIXES)}."
    )


def _read_binary(path: Path, sensor: Sensor, given: Settings) -> Recording:
    """It has no header, so its configuration tells its format: --radar's, or else one beside it."""
    if isinstance(sensor, Path) and sensor.suffix.lower() == ".cfg":
        return dca1000.read_capture(path, sensor)
    found = [] if isinstance(sensor, Path) else _beside(path, ".cfg") or _beside(path, ".json")
    if not found and sensor:
        return fifo.read_fifo(path, given)
    config = _one(found, path.parent, "configuration", f"Name that of {path.name} with --radar.")
    if config.suffix.lower() == ".cfg":
        return dca1000.read_capture(path, config)
    return fifo.read_fifo(path, {**given, **read_settings(config)})
