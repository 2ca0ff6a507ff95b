"""A user's network between the front end and a head."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import radarc
from radarc.dsp.frontend import windows
from radarc.errors import GateError, InputError
from radarc.models.hood.design import PAPER_RADAR
from radarc.runtime.features import in_sensor_order
from tests.codegen.test_compilers import SANITIZE, run_example
from tests.support import cli, frames_of, plant, save_recording

FRONT_END = radarc.RadarFrontEnd(size=16, window=0.5, hop=0.1)
LABELS = ['say "hi" */', r"übel 日本 $\x{$ <b>", "int"]


@pytest.fixture(scope="module")
def frames():
    return frames_of(PAPER_RADAR, 15, ("walking",))


@pytest.fixture(scope="module")
def images(frames):
    return FRONT_END.images(frames)


class ByMicro(nn.Module):
    """Its scores are the mean brightness of three bands of range."""

    def forward(self, micro):
        return micro[:, 0, 2:14].reshape(-1, 3, 64).mean(2)


def export(network, folder, images, head, channels=2, target="host"):
    options = {"example_inputs": images[:1, :channels], "front_end": FRONT_END, "head": head}
    return radarc.export(network, target, folder, name="net", data=images, **options)


def test_images_are_those_of_the_numpy_front_end(frames, images):
    expected = np.array([window.images for window in windows(FRONT_END.spec, frames[:30])])
    np.testing.assert_array_equal(images[: len(expected)] * 256 - 128, expected)


def test_the_example_tells_three_scenes_apart(tmp_path):
    script = Path(__file__).parents[2] / "examples/gesture_pipeline.py"
    output = subprocess.check_output([sys.executable, script, tmp_path / "b"], text=True)
    assert "gesture for cortex-m4: verified" in output
    for line in output.splitlines()[-3:]:
        wanted, *found = line.replace(":", "").split()
        assert found.count(wanted) > 0.7 * len(found)


def test_a_classifier_through_every_interface(tmp_path, frames, images):
    scores = ByMicro()(torch.from_numpy(images[:, 1:])).numpy()
    least = float(scores.max(1).min()) + 0.01
    export(ByMicro(), tmp_path / "b", images, radarc.Classifier(LABELS, least), 1, "cortex-a53")
    recording = save_recording(tmp_path / "r", PAPER_RADAR, frames)
    done = cli("run", tmp_path / "b", recording, "--json", "--verify")
    decisions = [json.loads(line) for line in done.stdout.splitlines()]
    np.testing.assert_allclose([list(d["scores"].values()) for d in decisions], scores, atol=0.003)
    wanted = np.where(scores.max(1) < least, "unknown", np.array(LABELS)[scores.argmax(1)])
    labels = [decision["label"] for decision in decisions]
    assert np.mean(wanted == labels) > 0.97 and "unknown" in labels and len(set(labels)) > 2
    printed = run_example(
        tmp_path / "b", tmp_path / "a.out", "gcc", SANITIZE, in_sensor_order(frames).tobytes()
    )
    assert [line.split(": ")[1] for line in printed.decode().splitlines()] == labels
    dead = np.full_like(frames[:10], 2048)
    assert [d.label for d in radarc.load(tmp_path / "b").run(dead)] == ["sensor_fault"]


def test_a_fault_in_the_classifier_head_fails_the_export(monkeypatch, tmp_path, images):
    plant(monkeypatch, "src/head.c", ">= settings->min_score", "> settings->min_score")
    with pytest.raises(GateError, match="misjudges scores"):
        export(ByMicro(), tmp_path / "b", images, radarc.Classifier(LABELS), 1)


def test_a_classifier_that_int8_cannot_follow_fails_the_export(tmp_path, images):
    class Fine(ByMicro):
        def forward(self, micro):
            return super().forward(micro) + 1000

    with pytest.raises(GateError, match="keeps the decisions"):
        export(Fine(), tmp_path / "b", images, radarc.Classifier(LABELS), 1)


def test_reconstruction_accepts_what_it_was_fitted_on(tmp_path, frames, images):
    blur = nn.AvgPool2d(3, 1, 1, count_include_pad=False)
    export(blur, tmp_path / "b", images, radarc.Reconstruction(accept=1.0))
    model = radarc.load(tmp_path / "b")
    decisions = list(model.run(frames))
    errors = ((blur(torch.from_numpy(images)).numpy() - images) ** 2).mean((2, 3)).sum(1)
    np.testing.assert_allclose([d.scores["normal"] for d in decisions], errors, rtol=0.02)
    assert np.mean([d.label == "normal" for d in decisions]) > 0.9
    stream = model.stream()
    stream.params["thresholds"] = middle = np.median([d.errors["normal"] for d in decisions])
    labels = [stream.decide().label for frame in frames if stream.push_frame(frame)]
    assert labels == ["anomaly" if d.errors["normal"] > middle else "normal" for d in decisions]


@pytest.mark.parametrize(
    ("network", "channels", "count", "cause"),
    [
        (nn.Flatten(), 1, 100, "must take both images"),
        (nn.Flatten(), 2, 100, "one output of 3 scores"),
        (ByMicro(), 1, 20, "at least 64"),
    ],
)
def test_what_does_not_suit_the_pipeline_is_refused(
    tmp_path, images, network, channels, count, cause
):
    with pytest.raises(InputError, match=cause):
        export(network, tmp_path / "b", images[:count], radarc.Classifier(LABELS), channels)


def test_reconstructions_that_are_named_after_the_images_go_by_name(tmp_path, frames, images):
    class Reversed(nn.Module):
        def forward(self, macro, micro):
            return {"micro": micro.relu(), "macro": macro.relu()}

    options = {"front_end": FRONT_END, "head": radarc.Reconstruction(), "data": images}
    example = (images[:1, :1], images[:1, 1:])
    radarc.export(Reversed(), "host", tmp_path / "b", example_inputs=example, **options)
    assert next(radarc.load(tmp_path / "b").run(frames)).errors == {"normal": 0}
