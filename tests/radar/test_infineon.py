import json
from dataclasses import replace

import numpy as np
import pytest

from radarc.errors import InputError
from radarc.models.hood.design import PAPER_RADAR
from radarc.radar.recordings import read_recording
from radarc.radar.settings import read_config
from tests.support import config_document, save_recording

FRAMES = np.arange(2 * 3 * 64 * 128, dtype=np.uint16).reshape(2, 3, 64, 128) % 4096
TEXT = json.dumps(config_document(PAPER_RADAR), indent=2)


@pytest.mark.parametrize("inside", ["", "Sensor", "Sensor/radar.npy"])
def test_a_recording_opens_from_any_of_its_levels(tmp_path, inside):
    recording = read_recording(save_recording(tmp_path, PAPER_RADAR, FRAMES, "Sensor") / inside)
    assert recording.radar == PAPER_RADAR
    np.testing.assert_array_equal(np.concatenate(list(recording.blocks())), FRAMES)


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        TEXT.upper().encode(),
        TEXT.replace("start_freq", "lower_freq").replace("end_freq", "upper_freq").encode(),
        TEXT.replace(": 64", ": 64.0").replace(": 128", ': "128"').encode(),
    ],
)
def test_spellings_of_a_configuration(tmp_path, data):
    (tmp_path / "c.json").write_bytes(data)
    assert read_config(tmp_path / "c.json") == PAPER_RADAR


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TEXT[:-9], "not valid JSON"),
        ("[]", "neither"),
        (TEXT.replace("num_chirps_per_frame", "chirps"), "num_chirps_per_frame"),
        (TEXT.replace('"off"', '"tdm"'), "MIMO"),
        (TEXT.replace("0.05", "50"), "frame period"),
        (TEXT.replace("0.05", "0.005"), "do not fit a frame"),
        (TEXT.replace("0.05", "NaN"), "frame period"),
        (" " * 2**21, "over 1 MiB"),
    ],
    ids=range(8),
)
def test_bad_configurations_name_their_cause(tmp_path, text, cause):
    (tmp_path / "c.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_config(tmp_path / "c.json")


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        (FRAMES / 4095, "raw integer"),
        (FRAMES.swapaxes(2, 3), "belong together"),
        (FRAMES + 1, "outside 0 to 4095"),
        (FRAMES.astype(object), "damaged"),
    ],
)
def test_bad_samples_name_their_cause(tmp_path, frames, cause):
    with pytest.raises(InputError, match=cause):
        list(read_recording(save_recording(tmp_path, PAPER_RADAR, frames)).blocks())


def test_truncated_and_ambiguous_recordings(tmp_path):
    samples = save_recording(tmp_path, PAPER_RADAR, FRAMES, "A") / "A/radar.npy"
    samples.write_bytes(samples.read_bytes()[:-10])
    with pytest.raises(InputError, match="cut short"):
        read_recording(tmp_path)
    with pytest.raises(InputError, match="A, B"):
        read_recording(save_recording(tmp_path, PAPER_RADAR, FRAMES, "B"))


def test_only_differences_that_matter_are_named():
    assert not PAPER_RADAR.differences(replace(PAPER_RADAR, if_gain_db=48, chirp_period_s=4e-4))
    assert PAPER_RADAR.differences(replace(PAPER_RADAR, rx=1)) == ["receive antennas: 1, not 3"]


def test_real_configurations(outside_data):
    folder = outside_data / "recordings"
    sequence = read_config(next((folder / "fifo-dump").glob("*.json")))
    assert (sequence.frame_shape, sequence.bandwidth_hz) == ((3, 64, 128), 2e9)
    assert read_recording(folder / "fusion-gui-reflectors").frames.shape == (128, 3, 64, 64)
