"""Recordings, sensor configurations, data sets and recipes, each with what reads it."""

import io
import json
import struct
from contextlib import suppress
from dataclasses import asdict, replace

import numpy as np
from scipy.io import savemat

from radarc.data.dataset import read_dataset
from radarc.data.imu import read_imu
from radarc.dsp.spec import FrontEnd
from radarc.errors import InputError
from radarc.models.collision.labels import check_logs, window_labels
from radarc.models.hood.design import PAPER_RADAR
from radarc.pipeline.inspect_recording import _health
from radarc.pipeline.samples import for_graph, read_samples
from radarc.quantize.recipe import Recipe
from radarc.radar.recordings import read_recording
from radarc.radar.settings import infineon_document, read_config
from tests.fuzz.engine import Subject
from tests.fuzz.mutations import in_bytes, reshaped, zipped
from tests.support import Builder, packed

RADAR = replace(PAPER_RADAR, rx=2, chirps=4, samples=16)
_ECHOES = 2048 + 900 * np.sin(np.arange(16) + np.arange(2)[:, None, None])
FRAMES = (_ECHOES + np.random.default_rng(0).normal(0, 3, (20, 2, 4, 16))).astype("<u2")
FIFO = FRAMES.transpose(0, 2, 3, 1).reshape(20, -1)
CONFIG = json.dumps(infineon_document(RADAR)).encode()
TI_CONFIG = b"""channelCfg 3 5 0
adcCfg 2 1
profileCfg 0 77 100 6 60 0 0 30 1 16 2000 0 0 30
frameCfg 0 1 4 0 50 1 0
"""
SESSION = b"""<ImSession><Tracks>
<Track type="datacsv" frequency="20">
<PayloadFile>r.data</PayloadFile><Shape>
<Axis name="Sample" size="16"/>
<Axis name="Chirp" size="4"/>
<Axis name="Antenna" size="2"/></Shape></Track>
<Track type="labelcsv">
<PayloadFile>r.label</PayloadFile></Track></Tracks></ImSession>"""
_SCENE = {"range_resolution_m": 0.15, "max_range_m": 1.2, "speed_resolution_m_s": 0.5}
_SCENE |= {"max_speed_m_s": 1.0, "center_frequency_Hz": 61e9, "rx_antennas": [1, 2]}
_CHIRP = {"rx_mask": 3, "num_samples": 16, "start_frequency_Hz": 60e9, "end_frequency_Hz": 61e9}
_LOOP = {"num_repetitions": 4, "repetition_time_s": 4e-4, "sequence": [_CHIRP]}
_DOCUMENTS = (
    infineon_document(RADAR),
    asdict(RADAR),
    {"fmcw_scene": {**_SCENE, "frame_repetition_time_s": 0.05}},
    {"sequence": [{"repetition_time_s": 0.05, "sequence": [_LOOP]}]},
)


def saved(save, *arguments, **options):
    file = io.BytesIO()
    save(file, *arguments, **options)
    return file.getvalue()


def _recording(name, sensor=None):
    def read(folder):
        """What `inspect` and `run` do, short of pictures and decisions."""
        recording = read_recording(folder / name, sensor)
        spans = [list(span) for span in recording.spans]
        json.dumps([_health(recording), dict(recording.settings), spans], allow_nan=False)
        assert recording.radar and recording.fingerprint
        assert np.all(np.diff(recording.ticks(np.arange(len(recording)))) > 0)
        assert np.isfinite(recording.duration_s)
        for part in recording.segments():
            list(recording.blocks(part))

    return read


def configuration(rng):
    files = [{"c.json": json.dumps(document).encode()} for document in _DOCUMENTS]
    (name,) = own = rng.choice([*files, {"c.cfg": TI_CONFIG}])
    return Subject(own, lambda folder: FrontEnd.timed(read_config(folder / name), 32, 4).range_pool)


def infineon(rng):
    files = {
        "meta.json": b'{"radarc": {"room": "a", "simulated": "yes"}}',
        "s/config.json": json.dumps(rng.choice(_DOCUMENTS)).encode(),
        "s/radar.npy": saved(np.save, FRAMES),
        "s/radar_timestamp.csv": saved(np.savetxt, 0.05 * np.r_[0:10, 14:24], "%.3f"),
    }
    return Subject(files, _recording(""))


def numpy_recording(rng):
    values = rng.choice((FRAMES, FIFO, FRAMES / 4095, np.moveaxis(FRAMES, 0, -1)))
    name, data = "a.npy", saved(np.save, values)
    if rng.random() < 0.5:
        name, data = "a.npz", zipped({name: data})
    return Subject({name: data}, _recording(name, RADAR))


def fifo(rng):
    rows = [packed(frame).tobytes() for frame in FIFO]
    numbered = (struct.pack("<3I", 0, 2 * n, len(row)) + row for n, row in enumerate(rows))
    data = rng.choice((FIFO.tobytes(), b"".join(rows), b"".join(numbered)))
    config = json.dumps(rng.choice(_DOCUMENTS)).encode()
    return Subject({"a.bin": data, "a.json": config}, _recording("a.bin"))


def deepcraft(rng):
    table = np.column_stack([0.05 * np.r_[0:3, 4:7], FIFO[:6]])
    files = {
        "r.imsession": rng.choice((SESSION, SESSION.replace(b' frequency="20"', b""))),
        "r.data": saved(np.savetxt, table, "%g", ",", header="Time (seconds),f0"),
        "r.label": b"Time(Seconds),Length(Seconds),Label(string)\n0.1,0.125,static\n",
    }
    return Subject(files, _recording("", RADAR))


def ancortek(rng):
    sweeps = np.tile(FRAMES[:, 0] + 1j * FRAMES[:, 1], 2).ravel()[:640]
    sensor = rng.choice(({"chirps": 4}, {"chirps": 4, "iq": 1}))
    if rng.random() < 0.4:
        lines = ["25e9", "1", "16", "2e9", *(f"{v.real:.0f}+{v.imag:.0f}i" for v in sweeps)]
        return Subject({"a.dat": "\n".join(lines).encode()}, _recording("a.dat", sensor))
    stored = {"CENTERFREQUENCY": 25e9, "SWEEPTIME": 1.0, "samplenumberpersweep": 16.0}
    stored |= {"BANDWIDTH": 2e9, "room": "a", "DATA1": sweeps}

    def write(variables):
        data = saved(savemat, variables, do_compression=rng.random() < 0.3)
        return b"MATLAB 5.0".ljust(116) + data[116:]  # Its own text has the date.

    def mutate(data, rng):
        name = rng.choice(sorted(stored.keys() - {"room"}))
        changed = reshaped(np.atleast_1d(stored[name]), rng)
        return rng.choice(
            (write({**stored, name: changed}), data[:128] + in_bytes(data[128:], rng))
        )

    return Subject({"a.mat": write(stored)}, _recording("a.mat", sensor), mutate=mutate)


def dca1000(rng):
    data = FRAMES.tobytes()
    if rng.random() < 0.6:
        parts = enumerate(data[at : at + 64] for at in range(0, len(data), 64))
        data = b"".join(struct.pack("<IIIH", n + 1, 64, 64 * n, 0) + part for n, part in parts)
    return Subject({"a.bin": data, "a.cfg": TI_CONFIG}, _recording("a.bin"))


def data_set(rng):
    table = rng.choice(
        (
            b"path,label,room,start,end,disturber\na.npy,static,r,0,0.5,\nb.npy,ood,s,0:00,1,fan\n",
            b"file;class;span (ms)\na.npy;static;0-500\na.npy;ood;500-900\n",
            b"path,label,start,duration\na.npy,static,0,0.5\nb.npy,ood,0.25,0.5\n",
        )
    )
    files = {"a.npy": saved(np.save, FRAMES), "b.npy": saved(np.save, FRAMES + 1), "t.csv": table}
    return Subject(
        files, lambda folder: read_dataset(folder / "t.csv", ("static", "ood"), RADAR), ("t.csv",)
    )


def imu(rng):
    table = np.column_stack([np.arange(200) / 100, np.where(np.arange(200) == 150, -40, 0.1)])

    def read(folder):
        log = read_imu(folder / "a.csv", 2)
        window_labels(np.arange(40) / 20, *log)
        with suppress(InputError):
            check_logs({folder: log})

    data = saved(np.savetxt, table, "%g", ",", header="time,ax", comments="")
    return Subject({"a.csv": data}, read)


def typical_inputs(rng):
    builder = Builder(0)
    graph = builder.float_graph(builder.conv(builder.input(4, 4, 2), 2))
    name, data = "d.npy", saved(np.save, builder.samples()["in0"])
    if rng.random() < 0.6:
        name, data = "d.npz", zipped({"in0.npy": data, "labels.npy": saved(np.save, np.ones(16))})
    return Subject({name: data}, lambda folder: for_graph(read_samples(folder / name), graph))


def recipe(rng):
    text = Recipe(int16=("a*",), int4=("b",), split_leaky=("c",), ranks={"b": 2}).text()
    return Subject({"r.json": text.encode()}, lambda folder: Recipe.read(folder / "r.json").text())
