"""Faults that fuzzing found in recordings, configurations and data sets."""

import json
import pickle
import struct
import zipfile
import zlib
from dataclasses import asdict

import numpy as np
import pytest
from scipy.io import savemat

from radarc.data.dataset import read_dataset
from radarc.data.imu import read_imu
from radarc.errors import InputError
from radarc.pipeline.samples import read_samples
from radarc.radar.recordings import find_recordings, read_recording
from radarc.radar.settings import read_config
from tests.fuzz.data_subjects import CONFIG, FIFO, FRAMES, RADAR, SESSION, TI_CONFIG, saved
from tests.fuzz.engine import write_files
from tests.fuzz.mutations import zipped

pytestmark = pytest.mark.filterwarnings("error", "ignore::pytest.PytestUnraisableExceptionWarning")
NPY = saved(np.save, FRAMES)
NPZ = zipped({"a.npy": NPY})
ROWS = saved(np.savetxt, np.column_stack([np.arange(2) / 20, FIFO[:2]]), "%g", ",")
HEADER = {"CENTERFREQUENCY": 25e9, "SWEEPTIME": 1.0, "samplenumberpersweep": 16.0, "BANDWIDTH": 2e9}
SWEEPS = np.arange(800) * (1 + 2j)
MAT = saved(savemat, {**HEADER, "DATA1": SWEEPS})


def config(**changes):
    return json.dumps({**asdict(RADAR), **changes}).encode()


def npy_of_shape(*shape):
    header = {"descr": "<u2", "fortran_order": True, "shape": shape}
    return saved(np.lib.format.write_array_header_1_0, header) + FRAMES.tobytes()


def session(old=b"", new=b"", rows=ROWS, labels=b""):
    return {"r.imsession": SESSION.replace(old, new), "r.data": rows, "r.label": labels}


def declaring(size):
    """An archive whose directory says that its member has this size."""
    at = NPZ.index(b"PK\1\2") + 24
    return NPZ[:at] + struct.pack("<I", size) + NPZ[at + 4 :]


def mat_that_unpacks_to(size):
    matrix = saved(savemat, {"DATA1": SWEEPS})[136:]
    packed = zlib.compress(struct.pack("<II", 14, size) + matrix)
    return MAT[:128] + struct.pack("<II", 15, len(packed)) + packed


MISPLACED = NPZ[:-6] + struct.pack("<I", 1 << 30) + NPZ[-2:]
ARRAYS = {
    "a negative length": ({"a.npy": npy_of_shape(-1, 2, 4, 16)}, "no array has the shape"),
    "a length beyond 64 bits": ({"a.npy": npy_of_shape(2**63, 2, 4, 16)}, "no array has"),
    "an unclosed header": ({"a.npy": NPY.replace(b"}", b" ", 1)}, "damaged"),
    "a misplaced directory": ({"a.npz": MISPLACED}, "damaged"),
    "bzip2": ({"a.npz": zipped({"a.npy": NPY}, zipfile.ZIP_BZIP2)}, "deflate"),
    "a huge expansion": ({"a.npz": declaring(1 << 30)}, "unpacks to more"),
}
RECORDINGS = {
    "a huge integer": ({"a.npy": NPY, "config.json": config(rx=10**400)}, "no sensor has"),
    "NaN": ({"a.npy": NPY, "config.json": config(centre_hz=np.nan)}, "no sensor has"),
    "no period": ({"a.bin": FIFO.tobytes(), "a.json": config(frame_period_s=0)}, "no sensor has"),
    "a huge frame": ({"a.npy": NPY, "config.json": config(chirps=1 << 30)}, "over the limit"),
    "half a chirp": (
        {"a.bin": FIFO.tobytes(), "a.cfg": TI_CONFIG.replace(b"1 4 0", b"1 0.5 0")},
        "0 for chirps",
    ),
    "a huge .cfg": ({"a.bin": FIFO.tobytes(), "a.cfg": bytes(2 << 20)}, "limit of 1 MiB"),
    "a leap in time": (
        {
            "a.npy": NPY,
            "config.json": CONFIG,
            "a_timestamp.csv": saved(np.savetxt, np.r_[np.arange(19) / 20, 9e18]),
        },
        "jump further",
    ),
    "no payload": (session(b"r.data", b"."), "missing"),
    "a long name": (session(b"r.data", b"x" * 5000), "missing"),
    "no rate": (session(b'"20"', b'"1e-320"'), "no sensor has"),
    "a sample beyond float32": (session(rows=ROWS.rpartition(b",")[0] + b",1e300\n"), "no raw"),
    "a label at NaN": (session(labels=b"nan,1,a\n"), "must have a time"),
    "a long label": (session(labels=b"0,1," + b"a" * 200_000), "damaged"),
    "an infinite sample": ({"a.dat": b"25e9\n1\n16\n2e9\n" + b"1e308\n" * 800}, "no ADC count"),
    "an unknown type": (
        {"a.mat": MAT.replace(struct.pack("<II", 9, 6400), struct.pack("<II", 99, 6400))},
        "damaged",
    ),
    "a huge variable": ({"a.mat": mat_that_unpacks_to(1 << 30)}, "unpacks to more"),
}


@pytest.mark.parametrize("case", [*ARRAYS, *RECORDINGS])
def test_a_recording(tmp_path, case):
    files, cause = (ARRAYS | RECORDINGS)[case]
    with pytest.raises(InputError, match=cause) as refusal:
        read_recording(write_files(tmp_path, files), RADAR if case in ARRAYS else None)
    assert len(str(refusal.value)) < 2000


@pytest.mark.parametrize("case", ARRAYS)
def test_typical_inputs(tmp_path, case):
    files, cause = ARRAYS[case]
    with pytest.raises(InputError, match=cause):
        read_samples(write_files(tmp_path, files) / min(files))


@pytest.mark.parametrize("options", [{"format": "4"}, {"do_compression": True}])
def test_the_other_forms_of_a_mat_file(tmp_path, options):
    savemat(tmp_path / "a.mat", {**HEADER, "DATA1": SWEEPS, "room": "hall", "x": 1}, **options)
    recording = read_recording(tmp_path)
    np.testing.assert_array_equal(recording.read(0, 1).ravel(), SWEEPS)
    assert recording.tags == {"room": "hall"}


def test_files_without_an_end(tmp_path):
    (tmp_path / "c.json").symlink_to("/dev/zero")
    with pytest.raises(InputError, match="over the limit"):
        read_config(tmp_path / "c.json")
    with (tmp_path / "a.dat").open("wb") as file:
        file.truncate(1 << 27)
    with pytest.raises(InputError, match="a line of over"):
        read_recording(tmp_path / "a.dat")


def test_links_that_form_loops(tmp_path):
    for number in range(20):
        (tmp_path / str(number)).symlink_to(tmp_path)
    assert find_recordings(tmp_path) == []


def test_a_session_reads_nothing_outside_its_folder(tmp_path):
    write_files(tmp_path, {"r.data": ROWS})
    for name in ("../r.data", tmp_path / "r.data"):
        write_files(tmp_path, {"s/r.imsession": SESSION.replace(b"r.data", str(name).encode())})
        with pytest.raises(InputError, match="missing"):
            read_recording(tmp_path / "s")


@pytest.mark.parametrize("name", ["a.npy", "a.npz"])
def test_no_pickle_is_loaded(tmp_path, name):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "marker"), "w")

    for data in (saved(np.save, np.array([Payload()])), pickle.dumps(Payload())):
        write_files(tmp_path, {name: zipped({"a.npy": data}) if name == "a.npz" else data})
        for read in (read_samples, lambda path: read_recording(path, RADAR)):
            with pytest.raises(InputError):
                read(tmp_path / name)
    assert not (tmp_path / "marker").exists()


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("x" * 300 + ",static,0,1", "does not exist"),
        ("a.npy,static,0," + "9" * 400 + ":00", "no time"),
        ("a.npy,static,0," + "9" * 5000, "a cell of over"),
    ],
    ids=range(3),
)
def test_a_row_of_a_data_set(tmp_path, row, cause):
    write_files(tmp_path, {"a.npy": NPY, "t.csv": f"path,label,start,end\n{row}".encode()})
    with pytest.raises(InputError, match=cause):
        read_dataset(tmp_path / "t.csv", ("static",), RADAR)


def test_many_rows_for_one_recording(tmp_path):
    """Each new row once compared all pairs of those before it."""
    rows = "".join(f"a.npy,static,0,{n / 2000:.4f}\n" for n in range(1, 2001))
    write_files(tmp_path, {"a.npy": NPY, "t.csv": f"path,label,start,end\n{rows}".encode()})
    assert len(read_dataset(tmp_path / "t.csv", ("static",), RADAR)[0].clips) == 2000


def test_an_infinite_acceleration(tmp_path):
    write_files(tmp_path, {"a.csv": b"time,ax\n0,0\n0.01,0\n0.02," + b"9" * 400})
    with pytest.raises(InputError, match="no number"):
        read_imu(tmp_path / "a.csv", 1)
