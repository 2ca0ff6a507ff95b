"""Each format is written here from its description, and must read back as the same frames."""

import json
import struct
from dataclasses import asdict, replace

import numpy as np
import pytest
from scipy.io import savemat

import radarc
from radarc.errors import InputError
from radarc.models.hood.design import PAPER_RADAR
from radarc.radar.recordings import read_recording
from radarc.radar.settings import infineon_document
from tests.support import cli, frames_of, packed, save_recording

RADAR = replace(PAPER_RADAR, chirps=32, samples=64)
FRAMES = frames_of(RADAR, 2, ("sitting",))
FIFO = FRAMES.transpose(0, 2, 3, 1)


@pytest.mark.parametrize("inside", ["", "Sensor", "Sensor/radar.npy"])
def test_a_folder_opens_from_any_of_its_levels(tmp_path, inside):
    recording = read_recording(save_recording(tmp_path, RADAR, FRAMES, "Sensor") / inside)
    assert recording.radar == RADAR and not recording.notes
    np.testing.assert_array_equal(np.concatenate(list(recording.blocks())), FRAMES)


@pytest.mark.parametrize(
    ("stored", "note"),
    [
        (FRAMES.astype(">i4"), None),
        (np.asfortranarray(FRAMES), None),
        (FRAMES.astype(float), "read as counts"),
        (np.float32(2 * (FRAMES / 4095) - 1), "4095 - 1"),
        (FRAMES / 4095, "counts / 4095"),
        (np.float32(FRAMES / 4096), "counts / 4096"),
        (FRAMES.swapaxes(2, 3), "(frames, rx, samples, chirps)"),
        (FIFO, "(frames, chirps, samples, rx)"),
        (FIFO.reshape(len(FIFO), -1), "(frames, chirps, samples, rx)"),
        (np.moveaxis(FRAMES, 0, -1), None),
    ],
    ids=range(10),
)
@pytest.mark.parametrize("name", ["a.npy", "a.npz"])
def test_arrays_in_any_scaling_and_order(tmp_path, name, stored, note):
    save = np.save if name == "a.npy" else np.savez_compressed
    save(tmp_path / name, stored)
    recording = read_recording(tmp_path / name, RADAR)
    np.testing.assert_array_equal(recording.frames, FRAMES)
    assert note in " ".join(recording.notes) if note else not recording.notes


def test_swapped_axes_of_equal_length_are_found(tmp_path):
    radar = replace(RADAR, chirps=64)
    frames = frames_of(radar, 0.5, ("walking",))
    recording = read_recording(save_recording(tmp_path, radar, frames.swapaxes(2, 3)))
    np.testing.assert_array_equal(recording.frames, frames)


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        (FRAMES / FRAMES.std(), "no raw integer"),
        (FRAMES[:, :2], "belong together"),
        (FRAMES + 4000, "outside 0 to 4095"),
        (FRAMES.astype(object), "damaged"),
        (FRAMES[:0], "no whole frame"),
    ],
    ids=range(5),
)
def test_bad_samples_name_their_cause(tmp_path, frames, cause):
    with pytest.raises(InputError, match=cause):
        list(read_recording(save_recording(tmp_path, RADAR, frames)).blocks())


def test_truncated_ambiguous_and_unexplained_files(tmp_path):
    samples = save_recording(tmp_path, RADAR, FRAMES, "A") / "A/radar.npy"
    samples.write_bytes(samples.read_bytes()[:-10])
    assert "39 of 40 frames" in read_recording(tmp_path).notes[0]
    np.testing.assert_array_equal(read_recording(tmp_path).frames, FRAMES[:-1])
    with pytest.raises(InputError, match="A, B"):
        read_recording(save_recording(tmp_path, RADAR, FRAMES, "B"))
    with pytest.raises(InputError, match="with --radar"):
        read_recording(samples.rename(tmp_path / "alone.npy"))


def test_timestamps_tell_lost_frames_from_late_ones(tmp_path):
    ticks = np.r_[0:12, 14:27, 60:75]
    times = 1.7e9 + 0.05 * ticks + np.random.default_rng(0).uniform(0, 0.008, len(ticks))
    times[4:7] = times[6]  # a stall that the host caught up with
    folder = save_recording(tmp_path, RADAR, FRAMES, "A")
    np.savetxt(folder / "A/radar_timestamp.csv", times, "%.6f")
    recording = read_recording(folder)
    assert recording.gaps == {12: 2, 25: 33}
    assert recording.segments() == [range(25), range(25, 40)]
    np.testing.assert_array_equal(recording.ticks(np.arange(40)), ticks)


@pytest.mark.parametrize("form", ["words", "packed", "headers"])
def test_fifo_dumps(tmp_path, form):
    records = [f.astype("<u2").tobytes() if form == "words" else packed(f).tobytes() for f in FIFO]
    if form == "headers":
        numbers = [*range(7, 17), *range(20, 50)]
        records = [
            struct.pack("<3I", 0, n, len(r)) + r for n, r in zip(numbers, records, strict=True)
        ]
    (tmp_path / "dump.bin").write_bytes(b"".join(records)[:-5])
    (tmp_path / "settings.json").write_text(json.dumps(infineon_document(RADAR)))
    recording = read_recording(tmp_path / "dump.bin")
    np.testing.assert_array_equal(recording.frames, FRAMES[:-1])
    assert "cut short" in recording.notes[0]
    assert recording.gaps == ({10: 3} if form == "headers" else {})
    (tmp_path / "other.txt").write_text(json.dumps(asdict(replace(RADAR, samples=50))))
    with pytest.raises(InputError, match="recorded with"):
        read_recording(tmp_path / "dump.bin", tmp_path / "other.txt")


def test_a_deepcraft_session_with_labels(tmp_path):
    (tmp_path / "s.imsession").write_text(
        """<ImSession><Tracks><Track type="datacsv" frequency="20">
        <PayloadFile>C:\\Users\\r.data</PayloadFile><Shape><Axis name="Sample" size="64"/>
        <Axis name="Chirp" size="32"/><Axis name="Antenna" size="3"/></Shape></Track>
        <Track type="labelcsv"><PayloadFile>l.label</PayloadFile></Track></Tracks></ImSession>"""
    )
    times = 3 + 0.05 * np.r_[0:4, 5:9]
    table = np.column_stack([times, FIFO[:8].reshape(8, -1) / 32768])
    np.savetxt(tmp_path / "r.data", table, "%.8g", ",", header="Time (seconds),f0")
    (tmp_path / "l.label").write_text(
        "Time(Seconds),Length(Seconds),Label(string),Confidence(double)\n3.25,0.125,static,1\n"
    )
    recording = read_recording(tmp_path, RADAR)
    np.testing.assert_array_equal(recording.frames, FRAMES[:8])
    assert (recording.gaps, recording.spans) == ({4: 1}, ((0.25, 0.375, "static"),))


def echoes(*shape):
    """Complex beat tones along the last axis, of another phase and offset for each row."""
    rng, rows = np.random.default_rng(0), (shape[0], *[1] * (len(shape) - 1))
    phase = 2 * np.pi * (0.06 * np.arange(shape[-1]) + rng.uniform(size=rows))
    noise = rng.normal(0, 3, shape) + 1j * rng.normal(0, 3, shape)
    return np.round(900 * np.exp(1j * phase) + noise)


@pytest.mark.parametrize("rx", [1, 2])
@pytest.mark.parametrize("name", ["a.dat", "a.mat"])
def test_ancortek_recordings(tmp_path, name, rx):
    sweeps = echoes(rx, 100, 128) + 2048 + 2048j
    if name == "a.dat":
        lines = (f"{v.real:.0f}{v.imag:+.0f}i" for v in np.moveaxis(sweeps, 0, -1).ravel())
        (tmp_path / name).write_text("\n".join(["25000000000", "1", "128", "2e9", *lines]))
    else:
        header = {"CENTERFREQUENCY": 25e9, "SWEEPTIME": 1, "samplenumberpersweep": 128}
        channels = {f"DATA{i + 1}": own.ravel() for i, own in enumerate(sweeps)}
        savemat(tmp_path / name, {**header, "BANDWIDTH": 2e9, **channels})
    recording = read_recording(tmp_path / name)
    wanted = sweeps.reshape(rx, 2, 50, 128).swapaxes(0, 1)
    np.testing.assert_array_equal(recording.read(0, 2), wanted)
    np.testing.assert_array_equal(recording.frames, wanted.real)
    assert (recording.radar.chirp_period_s, recording.radar.centre_hz) == (1e-3, 25e9)


TI_CONFIG = """channelCfg 15 5 0
adcCfg 2 1
profileCfg 0 77 100 6 60 0 0 30 1 64 2000 0 0 30 % one profile
frameCfg 0 1 8 0 50 1 0
"""


@pytest.mark.parametrize(("lanes", "has_headers"), [(2, False), (4, False), (2, True)])
def test_dca1000_captures(tmp_path, lanes, has_headers):
    wanted = echoes(8, 5, 8, 64).swapaxes(0, 1)  # frames, antennas, chirps, samples
    words = []
    for frame, chirp, tx in np.ndindex(5, 8, 2):
        own = wanted[frame, 4 * tx : 4 * tx + 4, chirp]
        for group in own.reshape(-1, 2) if lanes == 2 else own.T:
            words += [*group.real, *group.imag]
    data = np.array(words, "<i2").tobytes()
    if has_headers:
        parts = [(n, data[at : at + 1456]) for n, at in enumerate(range(0, len(data), 1456))]
        parts[3], parts[4] = parts[4], parts[3]
        del parts[25]  # within the third frame
        data = b"".join(struct.pack("<IIIH", n + 1, len(p), 1456 * n, 0) + p for n, p in parts)
        wanted = wanted[[0, 1, 3, 4]]
    (tmp_path / "adc_data.bin").write_bytes(data)
    (tmp_path / "profile.cfg").write_text(TI_CONFIG)
    recording = read_recording(tmp_path / "adc_data.bin")
    np.testing.assert_array_equal(recording.read(0, len(recording)), wanted)
    np.testing.assert_array_equal(recording.frames, wanted.real // 16 + 2048)
    assert recording.gaps == ({2: 1} if has_headers else {})
    assert recording.radar.bandwidth_hz == pytest.approx(30e12 * 64 / 2e6)
    assert recording.radar.chirp_period_s == pytest.approx(320e-6)
    assert radarc.inspect(tmp_path / "adc_data.bin")["complex"]


def test_inspect_names_clipping_and_a_dead_antenna(tmp_path):
    frames = FRAMES.copy()
    frames[:, 1], frames[:4, 0] = 2000, 4095
    folder = save_recording(tmp_path / "r", RADAR, frames)
    found = radarc.inspect(folder)
    assert (found["dead_antennas"], found["duration_s"]) == ([2], 2)
    assert found["clipped_percent"] == pytest.approx(100 * 4 / 40 / 3)
    assert found["max_range_m"] == pytest.approx(32 * 0.15, rel=0.001)
    assert "CLIPPED" in cli("inspect", folder, "-o", tmp_path / "p.png").stdout
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("ifxdaq-walking", (232, 1, 64, 128)),
        ("ifxdaq-3rx", (31, 3, 64, 128)),
        ("fusion-gui-reflectors", (128, 3, 64, 64)),
        ("fifo-dump", (19, 3, 64, 128)),
        ("deepcraft", (384, 1, 1, 128)),
    ],
)
def test_real_recordings(outside_data, name, shape):
    recording = read_recording(outside_data / "recordings" / name)
    frames = recording.frames.astype(float)
    assert frames.shape == shape and not recording.gaps
    # A wrong order of samples would make one chirp unlike the next.
    chirps = frames[:, 0].reshape(-1, shape[-1])
    assert np.diff(chirps, axis=0).std() < 0.3 * chirps.std()


def test_a_dump_in_another_layout_is_read_rightly_or_refused(tmp_path):
    FRAMES.tofile(tmp_path / "planar.bin")
    np.testing.assert_array_equal(read_recording(tmp_path / "planar.bin", RADAR).frames, FRAMES)
    for data, radar in ((FIFO, replace(RADAR, rx=1)), (FIFO.astype("f4"), RADAR)):
        data.tofile(tmp_path / "other.bin")
        with pytest.raises(InputError, match="does not look like frames"):
            read_recording(tmp_path / "other.bin", radar)


def test_the_timestamps_win_over_a_frame_rate_that_is_far_off(tmp_path):
    folder = save_recording(tmp_path, RADAR, FRAMES, "A")
    np.savetxt(folder / "A/radar_timestamp.csv", 0.1 * np.arange(40))
    assert read_recording(folder).duration_s == pytest.approx(4)
