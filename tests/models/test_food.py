from ast import literal_eval
from fractions import Fraction

import numpy as np
import pytest

import radarc
from radarc.errors import InputError
from radarc.models.checkpoint import Checkpoint
from radarc.models.food.family import FAMILY, compared_names
from radarc.radar.simulator import Face, simulate
from radarc.runtime.features import window_in
from tests.support import cli, example, short_export


def sitting(person, room=900, seconds=1.0, has_object=False):
    return np.concatenate(list(simulate(Face(room, 0, seconds, person, has_object), FAMILY.radar)))


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    return short_export("food", "cortex-m4", tmp_path_factory.mktemp("food") / "b")


@pytest.fixture(scope="module")
def model(export):
    return radarc.load(export.folder)


def test_it_keeps_up_on_a_cortex_m4(export):
    assert export.report["resources"]["instructions"]["per_second"] < 100e6
    assert export.report["accuracy"]["quality"]["Accuracy"]["int8"] > 90


@pytest.mark.slow
def test_the_whole_export_is_as_accurate(tmp_path):
    report = radarc.export("food", "cortex-m4", tmp_path / "b").report
    assert report["accuracy"]["quality"]["Accuracy"]["int8"] > 90


def test_inspect_sees_the_network_that_is_exported(export, model):
    found = radarc.inspect("food")
    assert [port["name"] for port in found["outputs"]] == list(model.outputs)
    assert found["macs"] == sum(layer["macs"] for layer in export.report["layers"])


def test_errors_between_scales_are_exact(model):
    stream = model.stream()
    for frame in sitting(0):
        stream.push_frame(frame)
    spec = FAMILY.front_end(Checkpoint.load(FAMILY.shipped).description)
    codes = {"frame": window_in(stream.state, spec).images[..., None]}
    errors, ports = stream.decide().errors, model.inputs | model.outputs
    codes |= model.infer(codes)

    def real(name):
        own = ports[name]
        return [
            Fraction(own["scale"]) * (c - own["zero_point"]) for c in codes[name].ravel().tolist()
        ]

    for found, (wanted, rebuilt) in zip(errors.values(), compared_names(3), strict=True):
        squares = [(a - b) ** 2 for a, b in zip(real(wanted), real(rebuilt), strict=True)]
        assert found == 2**28 * sum(squares) // len(squares)
    assert ports["features"]["scale"] != ports["common_leaf"]["scale"]


def test_a_person_is_named_after_a_vote_and_a_fault_ends_that(model):
    frames = sitting(1, seconds=1.35)
    frames[15, 2] = 2048
    labels = [decision.label for decision in model.run(frames)]
    assert labels == ["unknown"] * 7 + ["person_2"] * 5 + ["sensor_fault"] * 4 + ["unknown"] * 7 + [
        "person_2"
    ]


def test_it_fails_closed(model):
    rng, empty = np.random.default_rng(0), sitting(None, seconds=5)
    streams = [sitting(None, room, has_object=room % 4 > 0) for room in range(100)]
    streams += [
        np.zeros_like(empty),
        np.full_like(empty, 4095),
        sitting(1)[[0] * 20],
        sitting(1)[[0, 9] * 20],
    ]
    streams += [rng.integers(0, 4096, empty.shape)]
    for size in (10, 100, 300, 1000):
        for shape in (empty.shape, (len(empty), 3, 1, 128)):
            streams.append(np.clip(empty + rng.normal(0, size, shape), 0, 4095).astype(int))
    for frames in streams:
        assert {d.label for d in model.run(frames)} <= {"unknown", "sensor_fault"}


@pytest.mark.slow
def test_enrolling_leaves_the_others_as_they_were(tmp_path):
    member, new, nobody = (
        literal_eval(line.split(": ", 1)[1]) for line in example("face_enrolment", tmp_path)
    )
    assert member["person_2"] > 12 and nobody == {"unknown": 20}
    assert new["newcomer"] > 4 > 20 - new["newcomer"] - new["unknown"]
    before, after = (Checkpoint.load(p) for p in (FAMILY.shipped, tmp_path / "four.safetensors"))
    np.testing.assert_equal({name: after.weights[name] for name in before.weights}, before.weights)

    done = cli(
        "enroll", tmp_path / "four.safetensors", "--remove", "Person 2", "-o", tmp_path / "c"
    )
    assert "knows person_1, person_3, newcomer" in done.stdout, done.stderr
    smaller = Checkpoint.load(tmp_path / "c")
    np.testing.assert_equal(
        smaller.weights["leaves.2.0.weight"], after.weights["leaves.3.0.weight"]
    )
    assert all("person_2" not in own.label for own in smaller.samples.values())
    with pytest.raises(InputError, match="not enrolled"):
        radarc.enroll(tmp_path / "c", tmp_path / "d", remove="person_2")


def test_evaluate_counts_frames_and_votes(export, model, tmp_path):
    faces = radarc.simulate("food", tmp_path / "f", recordings=16, duration=1).folder
    found = radarc.evaluate(export.folder, faces)
    runs = [(p.parent.name, list(radarc.run(export.folder, p))) for p in faces.glob("person_*/*")]
    rejected = 100 * np.mean([not d.accepted for _, own in runs for d in own])
    voted = 100 * np.mean([d.label == "unknown" for _, own in runs for d in own[9:]])
    assert found["identity"]["per_frame"]["members_rejected"]["value"] == pytest.approx(rejected)
    assert found["identity"]["voted"]["members_rejected"]["value"] == pytest.approx(voted)
    assert "by main alone" in cli("evaluate", export.folder, "--data", faces).stdout
    trained = radarc.train("food", tmp_path / "c", data=faces, steps=5).description
    assert trained.classes == FAMILY.classes and any(trained.background)
    with pytest.raises(InputError, match="Give a folder of ada alone"):
        radarc.enroll("food", tmp_path / "d", add="Ada", data=faces)
    with pytest.raises(InputError, match="has no --window"):
        radarc.export("food", "host", tmp_path / "b", window=2)
