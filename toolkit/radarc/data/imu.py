"""An IMU's log: a CSV of times and forward accelerations."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from radarc.data.sheet import Sheet, read_sheet
from radarc.errors import InputError

type Floats = NDArray[np.floating]
_TIME_UNITS = {"": 1, "s": 1, "sec": 1, "seconds": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_SLACK_S = 0.1
_FORWARD = ("ax", "accx", "accelx", "accelerationx", "linearaccelerationx", "forward")
_COLUMNS = {
    **{w + u: ("time", f) for w in ("time", "timestamp", "t") for u, f in _TIME_UNITS.items()},
    **{w + u: ("ax", f) for w in _FORWARD for u, f in {"": 1, "ms2": 1, "g": 9.80665}.items()},
}


def write_imu(path: Path, times: Floats, forward: Floats) -> None:
    np.savetxt(path, np.column_stack([times, forward]), "%.4f", ",", header="time,ax", comments="")


def _column(sheet: Sheet, name: str) -> Floats:
    values = []
    for place, cells in sheet.rows:
        text, unit = cells[name]
        if not re.fullmatch(r"[+-]?(\d{1,40}(?:[.,]\d*)?|[.,]\d+)([eE][+-]?\d{1,2})?", text):
            raise InputError(f"{place}: the {name} {text!r} is no number. Correct it.")
        values.append(float(text.replace(",", ".")) * unit)
    return np.array(values)


def read_imu(path: Path, duration_s: float) -> tuple[Floats, Floats]:
    """Seconds from the recording's start, and m/s^2. A wall clock is taken to start with it."""
    sheet = read_sheet(path, _COLUMNS, ("time", "ax"))
    times, forward = _column(sheet, "time"), _column(sheet, "ax")
    if len(times) < 3 or np.any(np.diff(times) < 0) or not np.median(np.diff(times)):
        raise InputError(f"The times in {path} must rise from row to row. Correct them.")
    if np.median(np.diff(times)) > 0.1:
        raise InputError(
            f"{path} has a row every {np.median(np.diff(times)):g} s, too few to show an impact. "
            "If its times are milliseconds, name the column time_ms."
        )
    if _SLACK_S < times[0] <= duration_s and times[-1] > duration_s + _SLACK_S:
        raise InputError(
            f"{path} runs from {times[0]:g} to {times[-1]:g} s, and its recording lasts "
            f"{duration_s:g} s, so its clock may have started earlier. Count from the recording's "
            "start, and cut the log at its end."
        )
    return times - times[0] * (times[0] > duration_s), forward
