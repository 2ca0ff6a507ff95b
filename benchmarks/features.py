"""Feature extraction beside a float32 SciPy front end, and its memory on long recordings.

python benchmarks/features.py FOLDER     # needs 7 GB there, and removes what it wrote
"""

import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from scipy import fft, signal

from radarc.dsp.spec import FrontEnd
from radarc.models.hood.design import PAPER_RADAR, WINDOW_S
from radarc.models.recorded import recording_windows
from radarc.radar.recordings import Recording, read_recording
from radarc.radar.recordings.infineon import write_folder
from radarc.radar.simulator import Scene, simulate
from radarc.runtime.features import front_end_library

PEAK = """import runpy, sys
try: runpy.run_module("radarc", run_name="__main__")
finally: print(*(l for l in open("/proc/self/status") if "VmHWM" in l), file=sys.stderr)"""


def hann(length: int) -> np.ndarray:
    return np.float32(signal.windows.hann(length + 2)[1:-1])


def scipy_images(recording: Recording, spec: FrontEnd) -> np.ndarray:
    """The same steps, a hop of frames at a time, which keeps them in the cache."""
    size, half, gain = spec.size, spec.radar.chirps // 2, np.float32(2.0**-spec.mti_shift)
    sinc = np.sinc(np.linspace(-1, 1, half + 2, dtype=np.float32)[1:-1])
    fast, doppler, micro_window = hann(spec.radar.samples), hann(2 * half), hann(16)
    history, state, sums = None, None, []
    for start in range(0, len(recording), spec.hop_frames):
        x = recording.read(start, start + spec.hop_frames).sum(axis=1, dtype=np.float32)
        x -= x.mean(axis=-1, keepdims=True)
        ranges = fft.rfft(x * fast, spec.range_fft)[..., 1 : size + 1].swapaxes(1, 2)
        slow = ranges.reshape(len(x), size, 2, half) @ (sinc / sinc.sum())
        if history is None:
            history, state = slow[[0] * 7], slow[:1].mean(axis=-1)
        filters = np.float32([[0, gain], [1, gain - 1]])
        background, state = signal.lfilter(*filters, slow.mean(axis=-1), axis=0, zi=state)
        history = np.concatenate([history[-7:], slow])
        micro = np.concatenate([history[i : i + len(x)] for i in range(8)], axis=-1)
        spectra = (
            fft.fft((ranges - background[..., None]) * doppler),
            fft.fft((micro - micro.mean(axis=-1, keepdims=True)) * micro_window, size),
        )
        sums.append([np.roll(np.abs(s).sum(axis=0), size // 2, -1)[:, :size] for s in spectra])
    totals = np.cumsum([np.zeros_like(sums[0]), *sums], axis=0, dtype=float)
    logs = np.log(np.float32(totals[spec.window_hops :] - totals[: -spec.window_hops]))
    logs -= logs.min(axis=(2, 3), keepdims=True)
    return 255 * logs / logs.max(axis=(2, 3), keepdims=True) - 128


def record(folder: Path, minutes: int) -> None:
    seconds = np.split(
        np.concatenate(list(simulate(Scene(1, 0, 30, ("walking",)), PAPER_RADAR))), 30
    )
    write_folder(folder, PAPER_RADAR, 1200 * minutes, islice(cycle(seconds), 60 * minutes), {})


def speeds(recording: Recording) -> None:
    for size in (32, 64):
        spec = FrontEnd.timed(PAPER_RADAR, size, WINDOW_S)
        library, ours, theirs = front_end_library(spec), [], []
        for _ in range(3):
            start = time.perf_counter()
            images = recording_windows(recording, spec, library).images
            middle = time.perf_counter()
            others = scipy_images(recording, spec)
            ours.append(len(recording) / (middle - start))
            theirs.append(len(recording) / (time.perf_counter() - middle))
        print(
            f"{size} x {size}: radarc {max(ours):,.0f} frames a second, SciPy {max(theirs):,.0f}; "
            f"pixels differ by {np.abs(images - others).mean():.2f} steps on average"
        )


def peak_memory(*arguments: object) -> str:
    start, command = time.perf_counter(), [sys.executable, "-c", PEAK, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    kibibytes = int(done.stderr.split()[-2])
    return f"{arguments[0]} {kibibytes >> 10} MiB in {time.perf_counter() - start:.1f} s"


def main() -> None:
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as temporary:
        bundle = Path(temporary, "bundle")
        peak_memory("export", "hood", "--target", "host", "-o", bundle)
        for minutes in (10, 100):
            data = Path(temporary, str(minutes))
            record(recording := data / "static/walk", minutes)
            if minutes == 10:
                speeds(read_recording(recording))
            found = (
                peak_memory("inspect", recording),
                peak_memory("run", bundle, recording),
                peak_memory("calibrate", bundle, "--data", data, "-o", data / "params"),
                peak_memory("evaluate", bundle, "--data", data),
            )
            print(f"{minutes} minutes: {'; '.join(found)}")


if __name__ == "__main__":
    main()
