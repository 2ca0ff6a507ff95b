"""Tests your own build of a radar bundle's sources. It needs NumPy and pytest, but not radarc.

    BUNDLE=build/hood-cortex-m4 FRAMES=radar.npy CFLAGS="-Os -flto" pytest test_firmware_build.py

SOURCES may name your firmware's copy of src/, and CC its compiler. The code runs on this machine,
so leave out the flags that choose a processor. On the board itself, call the bundle's self-test.
"""

import ctypes
import importlib
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

BUNDLE = Path(os.environ["BUNDLE"])
NAME = json.loads((BUNDLE / "manifest.json").read_bytes())["name"]
sys.path.insert(0, str(BUNDLE))
harness = importlib.import_module(NAME)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("firmware") / "firmware.so"
    compiler = shlex.split(f"{os.environ.get('CC', 'cc')} {os.environ.get('CFLAGS', '-O2')}")
    sources = [*Path(os.environ.get("SOURCES", BUNDLE / "src")).glob("*.c")]
    sources += (BUNDLE / "self_test").glob("*.c")
    flags = ["-shared", "-fPIC", f"-I{BUNDLE / 'include'}", "-o", path]
    subprocess.run([*compiler, *flags, *sources], check=True)
    return path


@pytest.fixture
def model(library):
    return harness.Model(BUNDLE, harness.Native(library))


@pytest.fixture(scope="module")
def frames():
    return np.load(os.environ["FRAMES"], mmap_mode="r")


@pytest.fixture(scope="module")
def exported(frames):
    """What the bundle decides as it was exported."""
    decisions = list(harness.Model(BUNDLE).run(frames))
    assert decisions, "FRAMES is shorter than one window"
    return decisions


def test_it_passes_the_self_test(library, model):
    self_test = ctypes.CDLL(str(library))[f"{NAME}_self_test"]
    self_test.restype, self_test.argtypes = ctypes.c_bool, [ctypes.c_void_p] * 2
    state = model.allocate("state")
    assert self_test(state.ctypes.data, model.scratch.ctypes.data)


def test_it_decides_as_the_export_does(model, frames, exported):
    assert list(model.run(frames)) == exported


def test_the_size_of_the_drivers_pieces_does_not_matter(model, frames, exported):
    stream, samples = model.stream(), np.moveaxis(frames, 1, -1).ravel()
    pieces = np.split(samples, range(1021, len(samples), 1021))
    assert [stream.decide() for piece in pieces if stream.push(piece)] == exported


def test_a_dead_sensor_is_a_fault(model, frames):
    assert {decision.label for decision in model.run(np.zeros_like(frames))} == {"sensor_fault"}
