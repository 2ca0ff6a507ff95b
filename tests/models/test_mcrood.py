import json
import shutil
from dataclasses import asdict, replace

import pytest

import radarc
from radarc.errors import InputError
from radarc.models import find_family
from radarc.models.hood.design import PAPER_RADAR
from tests.support import cli, example


@pytest.mark.slow
def test_the_export_and_the_example(tmp_path):
    report = radarc.export("mcrood", "cortex-m55", tmp_path / "b").report
    figures = report["accuracy"]["classes"]
    assert list(figures) == ["sit", "stand", "walk"]
    assert min(own["int8"]["auroc"]["value"] for own in figures.values()) > 95
    known = [int(line.split()[1]) for line in example("known_activities", tmp_path / "b")]
    assert min(known[:3]) > 25 > max(known[3:])


def test_a_data_set_decides_the_classes(tmp_path):
    radar = replace(PAPER_RADAR, rx=1, chirps=32, samples=64, frame_period_s=0.1)
    (tmp_path / "sensor.json").write_text(json.dumps(asdict(radar)))
    rooms = radarc.simulate(
        "mcrood", tmp_path / "r", radar=tmp_path / "sensor.json", recordings=60
    ).folder
    shutil.rmtree(rooms / "stand")
    (rooms / "walk").rename(rooms / "Gehen * ü")
    trained = radarc.train("mcrood", tmp_path / "c", data=rooms, steps=10, recordings=0)
    assert trained.description.classes == ("gehen_*_ü", "sit")
    found = radarc.evaluate(tmp_path / "c", rooms, baselines=True)
    assert list(found["baselines"]) == [
        "motion energy",
        "MSP",
        "ODIN",
        "energy",
        "MaxLogit",
        "Mahalanobis",
    ]
    assert (
        list(found["ablations"]["no sliding sum"]) == list(found["classes"]) == ["gehen_*_ü", "sit"]
    )
    (rooms / "sit").rename(rooms / "unknown")
    with pytest.raises(InputError, match="'unknown' is taken"):
        radarc.train("mcrood", tmp_path / "c", data=rooms)


def test_the_paper_size_has_the_papers_filters():
    family = find_family("mcrood")
    network = family.network(family.design("paper", PAPER_RADAR, 2.5))
    for layers, wanted in (
        (network.encoders["macro"], [16, 32, 64]),
        (network.decoders[2], [64, 32, 16, 1]),
    ):
        assert [own.out_channels for own in layers if hasattr(own, "out_channels")] == wanted
    assert family.front_end(family.design("paper", PAPER_RADAR, 2.5)).window_frames == 50


def test_models_lists_every_family():
    found = {own["name"]: own["sizes"] for own in json.loads(cli("models", "--json").stdout)}
    assert list(found) == ["hood", "mcrood", "food", "collision"]
    # As published, less their classifiers of 1000 and two of their three input channels.
    assert [round(own["weights"], -5) for own in found["collision"][1:]] == [11_200_000, 1_500_000]
