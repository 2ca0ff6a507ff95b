"""The tutorial, and what follows from it, on a small sensor that is not the paper's."""

import json
import subprocess
import sys
from dataclasses import asdict, replace

import numpy as np
import pytest
import torch

import radarc
from radarc.errors import InputError
from radarc.models import training
from radarc.models.checkpoint import Checkpoint
from radarc.models.hood.design import PAPER_RADAR
from tests.manual import ROOT, commands, run

RADAR = replace(PAPER_RADAR, rx=1, chirps=32, samples=64, bandwidth_hz=0.9e9, frame_period_s=0.1)


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    """The folder, and each command's output. Training is cut short, and the export gets no data."""
    folder, outputs = tmp_path_factory.mktemp("own"), {}
    (folder / "sensor.json").write_text(json.dumps(asdict(RADAR)))
    further = {"simulate": " --radar sensor.json", "train": " --steps 60 --recordings 32"}
    for command in commands(ROOT / "docs/tutorial.md"):
        name = command.split()[1]
        if name == "export":
            (folder / "rooms").rename(folder / "elsewhere")
        outputs.setdefault(name, run(command + further.get(name, ""), folder))
        if name == "export":
            (folder / "elsewhere").rename(folder / "rooms")
    return folder, outputs


@pytest.fixture(scope="module")
def rooms(tutorial):
    return tutorial[0] / "rooms"


@pytest.fixture(scope="module")
def checkpoint(tutorial):
    return tutorial[0] / "mine.safetensors"


def weights(path):
    return np.concatenate([v.ravel() for _, v in sorted(Checkpoint.load(path).weights.items())])


def test_a_data_set_is_never_overwritten(rooms):
    with pytest.raises(InputError, match="exists already"):
        radarc.simulate("hood", rooms)


def test_the_checkpoint_is_all_that_an_export_needs(rooms, checkpoint):
    stored = Checkpoint.load(checkpoint).description
    train, thresholds, test = map(set, stored.data.roles.values())
    assert stored.radar == RADAR and len(train | thresholds | test) == 120
    assert len(train) + len(thresholds) + len(test) == 120
    assert checkpoint.with_name("mine.safetensors.curves.png").exists()

    bundle = rooms.with_name("bundle")
    report = json.loads((bundle / "report.json").read_text())
    found = radarc.evaluate(bundle, rooms / "labels.csv")
    assert found["recordings"] == report["accuracy"]["recordings"] == len(test)
    for name, own in found["classes"].items():
        exported = report["accuracy"]["classes"][name]["int8"]["auroc"]["value"]
        assert own["auroc"]["value"] == pytest.approx(exported, abs=2) and exported > 75
        assert own["auroc"]["value"] > found["ablations"]["no sliding sum"][name]["auroc"]["value"]


def test_the_tutorial_shows_its_results(tutorial, rooms):
    folder, done = tutorial
    assert "120 simulated recordings" in done["simulate"].stdout
    assert "split by room" in done["train"].stderr
    for part in ("FPR80", "curtain", "held-out simulated", "False alarms", "Time to release"):
        assert part in done["evaluate"].stdout
    assert (folder / "roc.png").read_bytes().startswith(b"\x89PNG")
    assert "hood.params" in done["calibrate"].stdout
    assert len(done["run"].stdout.splitlines()) == 21
    with pytest.raises(InputError, match="does not suit this model"):
        radarc.evaluate("hood", rooms)


@pytest.mark.slow
def test_an_interrupted_run_resumes_to_the_same_weights(rooms, tmp_path, monkeypatch):
    options = {"data": rooms, "steps": 8, "recordings": 0}
    radarc.train("hood", tmp_path / "whole", **options)
    step, calls = torch.optim.Adamax.step, []

    def interrupted(self):
        calls.append(None)
        if len(calls) == 6:
            raise KeyboardInterrupt
        step(self)

    monkeypatch.setattr(training, "SAVE_EVERY_S", 0)
    monkeypatch.setattr(torch.optim.Adamax, "step", interrupted)
    with pytest.raises(KeyboardInterrupt):
        radarc.train("hood", tmp_path / "resumed", **options)
    assert not (tmp_path / "resumed").exists()
    radarc.train("hood", tmp_path / "resumed", **options)
    assert len(calls) == 8 + 1
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "whole").read_bytes()


@pytest.mark.slow
def test_two_processes_share_each_batch_and_fine_tuning_keeps_the_split(
    rooms, checkpoint, tmp_path
):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    train = ["train", "hood", "--data", rooms, "--init", checkpoint, "--steps=20", "--recordings=0"]
    done = subprocess.run(
        [*torchrun, "-m", "radarc", *train, "-o", tmp_path / "two"], capture_output=True, text=True
    )
    assert "2 processes" in done.stderr and done.stdout.count("Wrote") == 1, done.stderr
    radarc.train("hood", tmp_path / "one", data=rooms, init=checkpoint, steps=20, recordings=0)
    # Each process normalises its own half of a batch, so the two runs are close but not equal.
    moves = [weights(tmp_path / name) - weights(checkpoint) for name in ("one", "two")]
    assert np.corrcoef(*moves)[0, 1] > 0.8
    before, after = (
        Checkpoint.load(p).description.data.roles for p in (checkpoint, tmp_path / "two")
    )
    assert set(before["train"]).isdisjoint(after["test"] + after["thresholds"])


def test_too_little_data_is_refused_before_any_training(rooms, tmp_path):
    table = rooms / "few.csv"
    table.write_text("".join((rooms / "labels.csv").read_text().splitlines(True)[:8]))
    with pytest.raises(InputError, match=r"too little data(.|\n)*static needs 24 s to train"):
        radarc.train("hood", tmp_path / "c", data=table)
