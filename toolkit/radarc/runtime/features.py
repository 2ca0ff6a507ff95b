"""The device's exact features at the speed of compiled code."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from radarc.codegen.render import render_front_end
from radarc.dsp.base import Spec, Window
from radarc.firmware_templates.harness import Machine, Native
from radarc.runtime.build import native_library_of
from radarc.target import HOST


def front_end_library(spec: Spec) -> Path:
    return native_library_of(render_front_end("frontend", HOST, spec))


def in_sensor_order(frames: NDArray[np.uint16]) -> NDArray[np.uint16]:
    """(..., rx, chirps, samples) as the FIFO delivers it, with the antenna changing fastest."""
    return np.stack(tuple(np.moveaxis(frames, -3, 0)), axis=-1)


def window_in(state: NDArray[np.uint64], spec: Spec) -> Window:
    """The newest window, which is the first field of the C's state."""
    counts = [(name, "<u4") for name in ("frame", "contrast", "fault")]
    images = ("images", "i1", (len(spec.images), *spec.image_shape))
    fields = np.frombuffer(state.data, np.dtype([images, *counts], align=True), 1)[0]
    frame, contrast, fault = (int(fields[name]) for name, _ in counts)
    return Window(frame, fields["images"].copy(), contrast, bool(fault))


def new_state(machine: Machine) -> NDArray[np.uint64]:
    """For a front end that was built alone."""
    size = int.from_bytes(machine.read("frontend_state_bytes", 4), "little")
    state = np.empty(-(-size // 8), np.uint64)
    machine.call("frontend_reset", state)
    return state


def compiled_windows(
    library: Path, spec: Spec, blocks: Iterable[NDArray[np.uint16]]
) -> Iterator[Window]:
    """The same as `radarc.dsp.frontend.windows`, for a recording that comes in blocks of frames."""
    machine = Native(library)
    state = new_state(machine)
    count = 0
    for block in blocks:
        while len(block):
            part, block = np.split(block, [spec.hop_frames - count % spec.hop_frames])
            machine.call("frontend_push_recorded", state, np.ascontiguousarray(part), len(part))
            count += len(part)
            if count % spec.hop_frames == 0 and count >= spec.window_frames:
                yield window_in(state, spec)
