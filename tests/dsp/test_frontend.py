from dataclasses import replace

import numpy as np
import pytest

from radarc.dsp.frontend import windows
from radarc.dsp.spec import FrontEnd
from radarc.errors import InputError
from radarc.models.hood.design import PAPER_RADAR
from radarc.radar.recordings import read_recording
from radarc.runtime.features import compiled_windows, front_end_library
from tests.dsp.float_frontend import float_images
from tests.support import frames_of

SHORT = FrontEnd.timed(PAPER_RADAR, 32, 1.0, 0.25)


def share_within_one_step(spec, frames):
    images = np.stack([window.images for window in windows(spec, frames)])
    return np.mean(np.abs(images - np.round(float_images(spec, frames))) <= 1)


def assert_twins_agree(spec, frames):
    expected = list(windows(spec, frames))
    found = list(compiled_windows(front_end_library(spec), spec, [frames]))
    assert len(found) == len(expected) > 0
    for a, b in zip(expected, found, strict=True):
        assert (a.frame, a.contrast, a.fault) == (b.frame, b.contrast, b.fault)
        np.testing.assert_array_equal(a.images, b.images)
    return expected


@pytest.mark.parametrize("size", [32, 64])
@pytest.mark.parametrize(
    ("name", "window_s"), [("ifxdaq-walking", 10), ("ifxdaq-3rx", 1), ("fusion-gui-reflectors", 4)]
)
def test_real_recordings_match_float_and_c(outside_data, name, window_s, size):
    recording = read_recording(outside_data / "recordings" / name)
    spec = FrontEnd.timed(recording.radar, size, window_s, min(window_s / 4, 1))
    assert share_within_one_step(spec, recording.frames) >= 0.99
    assert not any(window.fault for window in assert_twins_agree(spec, recording.frames))


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"rx": 1, "chirps": 1, "frame_period_s": 0.005},
        {"rx": 2, "chirps": 21, "samples": 100},
        {"chirps": 16, "samples": 32, "bandwidth_hz": 4e8},
        {"rx": 4, "chirps": 128, "samples": 256, "bandwidth_hz": 4e9, "chirp_period_s": 3.8e-4},
    ],
)
def test_other_sensors_match_float_and_c(changes):
    radar = replace(PAPER_RADAR, **changes)
    spec, frames = FrontEnd.timed(radar, 32, 1.0, 0.25), frames_of(radar, 1.5, ("walking",))
    assert share_within_one_step(spec, frames) >= 0.99
    assert_twins_agree(spec, frames)


def test_a_hop_of_one_frame_is_the_papers_sliding_sum():
    spec, frames = FrontEnd(PAPER_RADAR, 32, 1, 12), frames_of(PAPER_RADAR, 1, ("standing",))
    assert share_within_one_step(spec, frames) >= 0.99
    assert len(assert_twins_agree(spec, frames)) == 9


def test_an_approaching_target_lands_at_its_range_and_speed():
    radar, speed = PAPER_RADAR, -0.5
    times = np.add.outer(np.arange(20) * radar.frame_period_s, np.arange(64) * radar.chirp_period_s)
    turns = np.arange(128) / 128 * 3.0 / radar.range_resolution_m
    signal = np.cos(2 * np.pi * (turns + 2 * speed * times[..., None] / radar.wavelength_m))
    frames = np.repeat((2000 + 300 * signal).astype(np.uint16)[:, None], 3, axis=1)
    macro = next(windows(SHORT, frames)).images[0]
    assert np.unravel_index(macro.argmax(), macro.shape) == (20 - 1, 16 - 5)


def test_the_strongest_tone_does_not_overflow():
    """Every 12-bit sample pushes one cell the same way, and flips against the MTI each frame."""
    turns = np.add.outer(np.arange(64) * 5 / 64, np.arange(128) / 4 + 1 / 8)
    square = np.cos(2 * np.pi * turns) > 0
    frames = np.stack([4095 * (square ^ (i % 2 == 1)) for i in range(40)]).astype(np.uint16)
    assert_twins_agree(FrontEnd(PAPER_RADAR, 32, 32, 1), np.repeat(frames[:, None], 3, axis=1))


FAULTS = {
    "zeros": lambda frames, rng: 0 * frames,
    "noise alone": lambda frames, rng: rng.normal(2000, 0.9, frames.shape),
    "one frame again and again": lambda frames, rng: frames[[0] * len(frames)],
    "two buffers in turn": lambda frames, rng: frames[np.arange(len(frames)) % 2],
    "saturated": lambda frames, rng: np.clip((frames - 1800.0) * 60 + 2048, 0, 4095),
    "one antenna at the rail": lambda frames, rng: np.maximum(frames, [[[4095]], [[0]], [[0]]]),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_flagged_until_it_leaves_the_window(fault):
    frames = frames_of(PAPER_RADAR, 3.5, ("sitting",))
    frames[25:40] = FAULTS[fault](frames[25:40], np.random.default_rng(0))
    flagged = [window.frame for window in assert_twins_agree(SHORT, frames) if window.fault]
    assert flagged == list(range(29, 55, 5))


@pytest.mark.parametrize(
    ("window_s", "hop_s"), [(10, 3), (10, 0), (10, 11), (0, 1), (1e6, 1), (float("nan"), 1)]
)
def test_bad_timing_is_refused(window_s, hop_s):
    with pytest.raises(InputError, match=r"--hop|--window"):
        FrontEnd.timed(PAPER_RADAR, 32, window_s, hop_s)
