import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import radarc
from radarc.errors import InputError
from radarc.models.hood.design import PAPER_RADAR
from radarc.runtime.features import in_sensor_order
from tests.support import cli, frames_of, packed, save_recording


@pytest.fixture(scope="module")
def model(hood_bundle):
    return radarc.load(hood_bundle)


@pytest.fixture(scope="module")
def sitting():
    return frames_of(PAPER_RADAR, 13, ("sitting",))


def test_a_person_an_empty_room_and_a_dead_sensor(model, sitting):
    for frames, label in (
        (sitting, "presence"),
        (frames_of(PAPER_RADAR, 13), "no_presence"),
        (np.full_like(sitting, 2048), "sensor_fault"),
    ):
        assert [(d.frame, d.label) for d in model.run(frames)] == [
            (f, label) for f in (199, 219, 239, 259)
        ]


@pytest.mark.parametrize("value", [2048, 4095])
def test_brief_faults_in_an_empty_room_are_never_presence(model, value):
    frames = frames_of(PAPER_RADAR, 15)
    frames[105:108] = frames[216:224] = frames[250, :, :3] = value
    assert {d.label for d in model.run(frames)} == {"no_presence"}
    frames[270:280] = value
    labels = [d.label for d in model.run(frames)]
    assert "presence" not in labels and labels[-1] == "sensor_fault"


def test_a_damaged_bundle_is_an_input_error(hood_bundle, tmp_path):
    copy = shutil.copytree(hood_bundle, tmp_path / "b")
    (copy / "src/head.c").unlink()
    with pytest.raises(InputError, match=r"lacks src/head\.c"):
        radarc.load(copy)


@settings(max_examples=15)
@given(st.lists(st.integers(0, 3000), max_size=40), st.integers(100, 200_000))
def test_any_chunking_gives_the_same_state(model, sitting, first_sizes, size):
    samples = in_sensor_order(sitting[:201]).ravel()
    whole, pieces = model.stream(), model.stream()
    whole.push(samples)
    cuts = np.cumsum([0, *first_sizes])
    for piece in np.split(samples, [*cuts, *range(cuts[-1] + size, len(samples), size)]):
        pieces.push(piece)
    assert pieces.decide() == whole.decide() is not None


def test_a_late_decide_judges_the_newest_window(model, sitting):
    stream = model.stream()
    assert not stream.push(in_sensor_order(sitting[:199])) and stream.decide() is None
    assert stream.push(in_sensor_order(sitting[199:]))
    assert stream.decide() == list(model.run(sitting))[-1]._replace(skipped=3)
    assert stream.decide() is None


def test_the_hold_time(model, sitting):
    stream, labels = model.stream(), []
    stream.params["hold_frames"] = 40
    for frame in sitting:
        if stream.push_frame(frame):
            labels.append(stream.decide().label)
            stream.params["thresholds"] = 0
    assert labels == ["presence", "presence", "presence", "no_presence"]


def test_the_cli_and_the_standalone_harness_print_the_same_lines(hood_bundle, sitting, tmp_path):
    recording = save_recording(tmp_path, PAPER_RADAR, sitting)
    done = cli("run", hood_bundle, recording, "--json", "--verify")
    first = json.loads(done.stdout.splitlines()[0])
    assert (first["frame"], first["time_s"], first["label"]) == (199, 10.0, "presence")
    assert list(first["scores"]) == ["static", "very_static"]
    assert "cortex-a53 C (emulated): every bit, 4 decisions" in done.stderr
    harness = [sys.executable, hood_bundle / "hood.py", next(recording.rglob("radar.npy"))]
    assert subprocess.check_output(harness, text=True) == done.stdout


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"bandwidth_hz": 2e9}, "bandwidth (Hz): 2e+09, not 1e+09"), ({}, "first decision needs 200")],
)
def test_unsuitable_recordings_are_refused(hood_bundle, sitting, tmp_path, changes, cause):
    done = cli(
        "run", hood_bundle, save_recording(tmp_path, replace(PAPER_RADAR, **changes), sitting[:5])
    )
    assert (done.returncode, done.stdout) == (2, "") and cause in done.stderr


def test_the_example(hood_bundle):
    example = Path(__file__).parents[2] / "examples/presence_from_python.py"
    parts = subprocess.check_output([sys.executable, example, hood_bundle], text=True).split("---")
    assert [part.split()[-1] for part in parts[1:]] == ["no_presence", "presence", "no_presence"]


@pytest.mark.slow
def test_a_real_walk_reads_as_presence(walking_bundle, outside_data):
    decisions = list(
        radarc.run(walking_bundle, outside_data / "recordings/ifxdaq-walking", verify=True)
    )
    assert len(decisions) == 14
    assert np.mean([decision.label == "presence" for decision in decisions]) >= 0.8


@given(st.lists(st.integers(0, 100), max_size=30))
@settings(max_examples=5)
def test_packed_bytes_may_be_cut_anywhere(model, sitting, sizes):
    stream = model.stream()
    for piece in np.split(packed(in_sensor_order(sitting[:200])), np.cumsum([0, *sizes])):
        stream.push_packed(piece.tobytes())
    assert stream.decide() == next(model.run(sitting))


def test_a_dropped_frame_leaves_no_trace(model, sitting):
    stream = model.stream()
    stream.push(in_sensor_order(sitting[:77]))
    stream.push_packed(bytes(20_000))
    stream.drop_frame()
    stream.push(in_sensor_order(sitting[77:200]))
    assert stream.decide() == next(model.run(sitting))


def test_early_exit_gives_the_same_labels(model):
    scenes = [(("standing",), ()), (("lying",), ()), ((), ("plant",)), ((), ())]
    full, early, skipped_work = model.stream(), model.stream(), set()
    early.params["early_exit"] = 1
    for people, disturbers in scenes:
        for frame in frames_of(PAPER_RADAR, 14, people, disturbers):
            if full.push_frame(frame) & early.push_frame(frame):
                whole, quick = full.decide(), early.decide()
                assert (quick.label, quick.accepted) == (whole.label, whole.accepted[:1])
                skipped_work |= {np.sign(quick.errors[c] - e) for c, e in whole.errors.items()}
    assert skipped_work == {-1, 0, 1}  # cut short, whole, and never started
