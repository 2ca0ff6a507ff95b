import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

import radarc
from radarc.errors import InputError
from radarc.models.checkpoint import Checkpoint
from radarc.models.distortions import shake, time_lapse
from radarc.models.hood.design import PAPER_RADAR
from radarc.models.hood.family import FAMILY
from radarc.models.hood.network import Hood
from radarc.models.weights import network_of
from radarc.radar.settings import infineon_document
from tests.support import frames_of


def test_the_paper_size_has_the_papers_49_mib():
    with torch.device("meta"):
        network = Hood(FAMILY.design("paper", PAPER_RADAR, 10))
    weights = sum(p.numel() for name, p in network.named_parameters() if ".norm" not in name)
    assert round(4 * weights / 2**20, 1) == 49.0
    assert (len(network.encoders), len(network.decoders)) == (2, 4)


def test_the_shipped_checkpoint_is_small_and_says_what_it_saw():
    assert FAMILY.shipped.stat().st_size < 2**20
    assert "simulated data only" in Checkpoint.load(FAMILY.shipped).description.provenance


@pytest.mark.parametrize("distort", [time_lapse, shake])
@pytest.mark.parametrize("changes", [{}, {"rx": 1, "chirps": 1}, {"chirps": 5, "samples": 33}])
def test_distortions_quicken_a_still_person_and_keep_the_room(distort, changes):
    radar = replace(PAPER_RADAR, if_gain_db=45, **changes)
    frames = frames_of(radar, 6, ("lying",))
    changed = distort(np.random.default_rng(1), frames, radar)
    assert (changed.shape, changed.dtype) == (frames.shape, np.uint16)
    before, after = (f.sum(axis=1, dtype=float) for f in (frames, changed))
    assert np.corrcoef(before.mean(axis=(0, 1)), after.mean(axis=(0, 1)))[0, 1] > 0.98

    def quickness(x):
        return np.diff(x[:, 0], axis=0).var() / x[:, 0].var(axis=0).mean()

    assert quickness(after) > 1.3 * quickness(before)


def test_training_is_seeded_and_its_checkpoint_is_tied_to_its_sensor(tmp_path):
    sensor = tmp_path / "sensor.json"
    sensor.write_text(json.dumps(infineon_document(replace(PAPER_RADAR, rx=1, chirps=16))))
    paths = [tmp_path / name for name in ("a", "b.bin")]
    for path in paths:
        radarc.train("hood", path, radar=sensor, window=2, recordings=16, steps=3)
    assert paths[0].read_bytes() == paths[1].read_bytes()
    sensor.write_text(json.dumps(infineon_document(PAPER_RADAR)))
    with pytest.raises(InputError, match="receive antennas: 3, not 1"):
        radarc.export(paths[0], "host", tmp_path / "out", radar=sensor)
    with pytest.raises(InputError, match="not a checkpoint"):
        radarc.train("hood", sensor)


def test_bad_checkpoints_are_refused(tmp_path):
    shipped = Checkpoint.load(FAMILY.shipped)
    (tmp_path / "cut").write_bytes(FAMILY.shipped.read_bytes()[:-100])
    with pytest.raises(InputError, match="whole radarc checkpoint"):
        Checkpoint.load(tmp_path / "cut")
    save_file(shipped.weights, tmp_path / "new", {"radarc_checkpoint": '{"format_version": 99}'})
    with pytest.raises(InputError, match="Upgrade radarc"):
        Checkpoint.load(tmp_path / "new")
    with pytest.raises(InputError, match="do not fit"):
        network_of(
            replace(shipped, description=shipped.description.model_copy(update={"latent": 10**9}))
        )
