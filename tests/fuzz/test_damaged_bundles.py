"""Faults that fuzzing found in manifests and checkpoints."""

import json
from dataclasses import replace
from functools import reduce
from operator import getitem

import numpy as np
import pytest

import radarc
from radarc.data.split import THRESHOLDS
from radarc.errors import InputError
from radarc.pipeline.detector import checkpoint_detector
from tests.fuzz.engine import write_files
from tests.fuzz.model_subjects import bundle_files, checkpoint_of, use_bundle


def with_fields(folder, *changes):
    manifest = json.loads(bundle_files()["manifest.json"])
    for *keys, last, value in changes:
        reduce(getitem, keys, manifest)[last] = value
    return write_files(folder, {**bundle_files(), "manifest.json": json.dumps(manifest).encode()})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (("name", "../net"), "bad 'name'"),
        (("library", "/lib/libnet.so"), "outside the bundle"),
        (("files", "src/../../secret", None), "outside the bundle"),
        (("options", "recipe", "../secret"), "bad 'options.recipe'"),
        (("recordings", "train", 5), "bad 'recordings.train'"),
        # With these the C would write past its buffers.
        (("outputs", 0, "shape", [1, 2, 2, 1]), "inputs and outputs"),
        (("outputs", 0, "name", "micro_out"), "inputs and outputs"),
        (("pipeline", "classes", {}), "head"),
        (("parts", 9), "parts"),
        (("pipeline", "size", 1 << 20), "front end"),
        (("pipeline", "labels", ["a"]), "head"),
        (("pipeline", "hold_frames", "2"), "hold_frames"),
        (("pipeline", "thresholds", [10**30]), "too large"),
    ],
    ids=range(13),
)
def test_a_manifest(tmp_path, change, cause):
    with pytest.raises(InputError, match=cause):
        radarc.inspect(with_fields(tmp_path, change))


def test_a_manifest_names_no_program_to_run(tmp_path):
    write_files(tmp_path, {"b/net.safetensors": b""})
    bundle = with_fields(tmp_path / "b", ("family", "collision"), ("options", "cc", "./program"))
    with pytest.raises(InputError, match="the option 'cc'"):
        radarc.adapt(bundle, tmp_path / "data")


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("manifest.json", b"[" * 100_000, "damaged"),
        ("src/head.c", b"", "is empty"),
        ("src/params.c", b"{", "has changed since the export"),
    ],
    ids=range(3),
)
def test_a_file_of_a_bundle(tmp_path, name, data, cause):
    with pytest.raises(InputError, match=cause):
        use_bundle(write_files(tmp_path, {**bundle_files(), name: data}))


def described(sound, **changes):
    return replace(sound, description=sound.description.model_copy(update=changes))


def weighted(sound, change):
    name = next(name for name, own in sound.weights.items() if own.ndim == 4)
    return replace(sound, weights={**sound.weights, name: change(sound.weights[name])})


def sampled(sound, **changes):
    return replace(sound, samples={THRESHOLDS: replace(sound.samples[THRESHOLDS], **changes)})


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda c: described(c, latent=0), "sizes are out of range"),
        (lambda c: described(c, classes=("a", "a")), "classes"),
        (lambda c: described(c, window_s=1e308), "window"),
        (lambda c: weighted(c, lambda w: w * np.nan), "finite floats"),
        (lambda c: weighted(c, lambda w: w.astype(np.int8)), "finite floats"),
        (lambda c: weighted(c, lambda w: np.full_like(w, 3e38)), "overflow"),
        (lambda c: sampled(c, contrast=np.zeros((4, 2))), "do not fit"),
        (lambda c: sampled(c, label=np.array(["ood"] * 4)), "no windows of 'collision'"),
    ],
    ids=range(8),
)
def test_a_checkpoint(tmp_path, damage, cause):
    damage(checkpoint_of("collision")).save(tmp_path / "c")
    with pytest.raises(InputError, match=cause):
        checkpoint_detector(tmp_path / "c")
