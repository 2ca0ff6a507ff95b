"""Files as earlier releases wrote them. Never change one: a new format version adds its own."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from radarc.dsp.parameters import PARAMS_VERSION
from radarc.firmware_templates import harness
from radarc.models import checkpoint
from radarc.models.hood.design import PAPER_RADAR
from radarc.models.weights import network_of
from radarc.pipeline.load import open_manifest
from radarc.pipeline.manifest import read_pipeline
from radarc.quantize.recipe import Recipe
from radarc.runtime.build import Toolchain
from radarc.target import HOST
from tests.support import built, frames_of, hood_sources

STORED = Path(__file__).with_name("stored")


def test_every_version_has_its_file():
    latest = {
        "checkpoint-{}.safetensors": checkpoint.FORMAT_VERSION,
        "bundle-{}/manifest.json": harness.FORMAT_VERSION,
        "hood-{}.params": PARAMS_VERSION,
        "recipe-{}.json": Recipe().fields["radarc_recipe"],
    }
    wanted = {STORED / name.format(n + 1) for name, last in latest.items() for n in range(last)}
    assert set(filter(Path.is_file, STORED.rglob("*"))) == wanted


@pytest.mark.parametrize(
    ("version", "means"),
    [(1, [0.53943, 0.56772, 0.57457, 0.52502]), (2, [0.45251, 0.55548, 0.48595, 0.45669])],
)
def test_a_checkpoint_computes_what_it_did(version, means):
    found = checkpoint.Checkpoint.load(STORED / f"checkpoint-{version}.safetensors")
    image = torch.linspace(0, 1, 256).reshape(1, 1, 16, 16)
    outputs = network_of(found)(image, 1 - image)
    np.testing.assert_allclose([own.mean().item() for own in outputs], means, atol=2e-5)
    assert found.description.radar == PAPER_RADAR


def test_a_checkpoint_keeps_what_it_knows_of_its_data():
    found = checkpoint.Checkpoint.load(STORED / "checkpoint-2.safetensors")
    design, windows = found.description, found.samples["test"]
    assert design.thresholds == {"static": 0.25, "very_static": 0.5}
    assert design.curve == [(10, 0.5, None), (20, 0.25, 0.375)]
    assert (design.data.roles["test"], design.data.training_rooms) == (["c"], ["hall"])
    assert (windows.label.tolist(), windows.disturber.tolist()) == (["static", "ood"], ["", "fan"])
    np.testing.assert_array_equal(windows.images.ravel(), np.arange(1024).astype(np.int8))


def test_a_manifest_and_its_parameter_file(hood_bundle, tmp_path):
    stored = harness.read_manifest(STORED / "bundle-1")
    spec, head = read_pipeline(stored["pipeline"])
    assert (spec.radar, spec.hop_frames, spec.window_frames) == (PAPER_RADAR, 20, 200)
    assert (head.thresholds, head.hold_frames) == ((9640691, 3758295), 60)

    # Today's code stands in for that bundle's, under its identity.
    hood_sources(hood_bundle, tmp_path, HOST, spec)
    source, identity = tmp_path / "src/params.c", stored["pipeline"]["identity"]
    source.write_text(re.sub(r"0x\w{16}", f"0x{identity}", source.read_text()))
    machine = built(tmp_path, Toolchain(HOST), "hood").machine
    shutil.copy(STORED / "bundle-1/manifest.json", tmp_path)
    for name in stored["files"]:  # Opening a bundle checks that its files are there.
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert open_manifest(tmp_path) == stored
    model = harness.Model(tmp_path, machine, params=STORED / "hood-1.params")
    thresholds, *counts = model.stream().params[0].tolist()
    assert (thresholds.tolist(), counts) == ([123456, 2**40 + 7], [800, 140, 1, 12])
    assert [decision.frame for decision in model.run(frames_of(PAPER_RADAR, 10))] == [199]


def test_a_recipe():
    recipe = Recipe.read(STORED / "recipe-1.json")
    assert (recipe.ranges, recipe.rounding, recipe.equalize) == ("least-error", "compensated", True)
