import json
from dataclasses import asdict, replace

import pytest

from radarc.errors import InputError
from radarc.models.hood.design import PAPER_RADAR
from radarc.radar.settings import infineon_document, read_config

TEXT = json.dumps(infineon_document(PAPER_RADAR), indent=2)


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
        (TEXT.replace("0.05", "50"), "frame period"),
        (TEXT.replace("0.05", "0.005"), "do not fit a frame"),
        (TEXT.replace("0.05", "NaN"), "frame period"),
        (" " * 2**21, "limit of 1 MiB"),
    ],
    ids=range(7),
)
def test_bad_configurations_name_their_cause(tmp_path, text, cause):
    (tmp_path / "c.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_config(tmp_path / "c.json")


def read(tmp_path, document):
    (tmp_path / "c.json").write_text(json.dumps(document))
    return read_config(tmp_path / "c.json")


def test_transmitters_that_take_turns_are_more_antennas(tmp_path):
    document = infineon_document(PAPER_RADAR)
    document["device_config"]["fmcw_single_shape"] |= {"mimo_mode": "tdm", "tx_antennas": [1, 2]}
    assert read(tmp_path, {**document, "presence_sensing": {}}).frame_shape == (6, 64, 128)


def test_a_scene_gives_the_limits_that_it_asks_for(tmp_path):
    limits = {"range_resolution_m": 0.15, "max_range_m": 9.59, "max_speed_m_s": 2.45}
    rest = {"speed_resolution_m_s": 0.08, "rx_antennas": [1, 3], "frame_repetition_time_s": 0.2}
    radar = read(tmp_path, {"device_config": {"fmcw_scene": limits | rest}})
    assert radar.frame_shape == (2, 64, 128)
    assert {name: getattr(radar, name) for name in limits} == pytest.approx(limits, rel=0.002)


def test_radarcs_own_form_names_what_it_lacks(tmp_path):
    assert read(tmp_path, asdict(PAPER_RADAR)) == PAPER_RADAR
    with pytest.raises(InputError, match="chirps, samples, centre_hz"):
        read(tmp_path, {"rx": 1})


def test_only_differences_that_matter_are_named():
    assert not PAPER_RADAR.differences(replace(PAPER_RADAR, if_gain_db=48, chirp_period_s=4e-4))
    assert PAPER_RADAR.differences(replace(PAPER_RADAR, rx=1)) == ["receive antennas: 1, not 3"]


def test_real_configurations(outside_data):
    folder = outside_data / "recordings"
    sequence = read_config(next((folder / "fifo-dump").glob("*.json")))
    assert (sequence.frame_shape, sequence.bandwidth_hz) == ((3, 64, 128), 2e9)
