"""The front ends of FOOD and of collision prediction, against float64 and against their C."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import fft, signal

from radarc.dsp.frontend import windows
from radarc.dsp.range_doppler import RangeDoppler
from radarc.dsp.raw import RawFrames
from radarc.errors import InputError
from radarc.models.collision.family import PAPER_RADAR as IQ_RADAR
from radarc.models.hood.design import PAPER_RADAR
from radarc.radar.simulator import Drive, Face, simulate
from radarc.radar.simulator.arena import track_of
from radarc.runtime.features import compiled_windows, front_end_library

ODD_IQ = replace(IQ_RADAR, chirps=13, samples=50, frame_period_s=0.013)
ODD = replace(PAPER_RADAR, rx=2, chirps=5, samples=37)


def raw(radar, near_only):
    background = np.random.default_rng(0).integers(-900, 900, radar.rx * radar.samples)
    return RawFrames(radar, near_only, tuple(background.tolist()), 6)


def recorded(spec, count=12):
    seconds = count * spec.radar.frame_period_s
    scene = Drive(0, 0, seconds) if spec.radar.iq else Face(0, 0, seconds, 1)
    return np.concatenate(list(simulate(scene, spec.radar)))


def hann(length):
    window = signal.windows.hann(length + 2)[1:-1]
    return window / window.sum()


@pytest.mark.parametrize(
    "spec",
    [
        RangeDoppler(IQ_RADAR, 32, 32, 200),
        RangeDoppler(ODD_IQ, 64, 128, 30),
        raw(PAPER_RADAR, near_only=True),
        raw(ODD, near_only=False),
    ],
    ids=range(4),
)
def test_the_c_equals_numpy_and_both_see_faults(spec):
    frames = recorded(spec, 16)
    frames[6] = frames[4]
    frames[11] = 2048
    frames[15] = np.random.default_rng(0).integers(0, 2, frames[0].shape) * 65535
    expected = list(windows(spec, frames))
    found = list(compiled_windows(front_end_library(spec), spec, [frames]))
    np.testing.assert_equal([vars(w) for w in found], [vars(w) for w in expected])
    tainted = {frame + later for frame in (6, 11, 15) for later in range(spec.window_hops)}
    assert [w.fault for w in found] == [w.frame in tainted for w in found]


def test_the_matrix_is_within_a_step_of_float64():
    spec = RangeDoppler(IQ_RADAR, 32, 32, 200)
    frames = recorded(spec, 60)[-4:]
    x = signal.detrend((frames[:, 0] + 1j * frames[:, 1]).reshape(200, 128), type="constant")
    spectrum = np.abs(fft.fft2(x * np.outer(hann(200), hann(128)), (256, 128)))[:, 1:33]
    pooled = np.roll(spectrum, 33, axis=0)[:64].reshape(32, 2, 32).sum(axis=1).T
    wanted = 16 * (np.log2(pooled * 2**16 * 0.49**2) - 9) - 128.5
    (window,) = windows(spec, frames)
    assert np.abs(window.images[0] - wanted.clip(-128, 127)).max() <= 1


def test_an_obstacle_just_ahead_shows_near_and_approaching():
    spec, drive = RangeDoppler(IQ_RADAR, 32, 32, 200), Drive(1, 0, 14)
    impact_s, _ = track_of(drive).impacts[0]
    frames = np.concatenate(list(simulate(drive, IQ_RADAR)))[: int(impact_s / 0.05) - 2]
    image = next(windows(spec, frames[-4:])).images[0, :, :14]
    row, column = np.unravel_index(image.argmax(), image.shape)
    assert 0.17 < (row + 1) * 0.075 < 0.4 and 0.2 < (16 - column) * 0.047 < 0.55


@pytest.mark.parametrize("near_only", [True, False])
def test_raw_codes_are_the_samples_less_mean_and_background(near_only):
    spec = raw(PAPER_RADAR, near_only)
    frames = recorded(spec, 4)
    levels = np.moveaxis(signal.detrend(frames[-1], type="constant"), 0, -1) * 16
    levels -= np.reshape(spec.background, (128, 3))
    if near_only:
        levels = signal.convolve(levels.mean(axis=0), hann(32)[:, None], "valid")[::6][:16]
    (window,) = windows(spec, frames)
    assert np.abs(window.images.ravel() - (levels.ravel() / 64).clip(-128, 127)).max() <= 1


def test_sensors_that_do_not_suit_are_refused():
    with pytest.raises(InputError, match="I and Q"):
        RangeDoppler(PAPER_RADAR, 32, 32, 200)
    with pytest.raises(InputError, match="8 to 1024 chirps"):
        RangeDoppler(IQ_RADAR, 32, 32, 2000)
    with pytest.raises(InputError, match="real samples"):
        raw(IQ_RADAR, near_only=True)
