from dataclasses import replace

import numpy as np
import pytest
from joblib import Parallel, delayed
from sklearn.metrics import roc_auc_score

from radarc.models.hood import scenes
from radarc.models.hood.design import PAPER_RADAR
from radarc.radar.recordings import read_recording
from radarc.radar.simulator import ACTIVITIES, Scene, render, simulate
from radarc.radar.simulator.motion import Body
from radarc.storage import digest
from tests.support import frames_of


def range_spectra(frames):
    window = np.hanning(frames.shape[-1]).astype(np.float32)
    centred = frames - frames.mean(axis=-1, keepdims=True, dtype=np.float32)
    return np.fft.rfft(centred * window) / np.linalg.norm(window)


def noise_db(frames):
    """For each range bin, in the Doppler bin farthest from rest."""
    spectra = range_spectra(frames)
    taper = np.hanning(spectra.shape[2]) * np.resize([1, -1], spectra.shape[2])
    return 10 * np.log10(np.mean(np.abs(taper @ spectra) ** 2, axis=(0, 1)) / np.sum(taper**2))


def ghost_db(frames):
    """Motion 1 to 4 m behind a person who is 1 to 2 m away, against the person's own echo."""
    power = range_spectra(frames)[:, 0].var(axis=1)
    peaks = zip(power, power.argmax(axis=1), strict=True)
    ratios = [p[at + 7 : at + 27].mean() / p[at] for p, at in peaks if 7 <= at <= 13]
    return 10 * np.log10(np.median(ratios)) if ratios else np.nan


def test_a_point_has_the_range_and_doppler_of_its_motion(monkeypatch):
    def point(rng, room, duration_s):
        def position(t):
            return (room.sensor + np.outer(1.5 + 0.4 * t, room.axes[0]))[:, None]

        return Body(position, lambda t: np.ones((len(t), 1)))

    monkeypatch.setitem(ACTIVITIES, "point", point)
    spectra = range_spectra(frames_of(PAPER_RADAR, 0.05, ("point",)))[0, 0]
    image = np.abs(np.fft.fft(spectra - spectra.mean(axis=0), axis=0))
    assert np.unravel_index(image.argmax(), image.shape) == (4, 10)


def test_a_long_recording_has_no_seams(monkeypatch):
    radar = replace(PAPER_RADAR, rx=1, chirps=8, if_gain_db=40)
    whole = frames_of(radar, 2, ("walking",), ("fan",)).astype(float)
    monkeypatch.setattr(render, "_FRAMES_PER_TRACE", 16)
    pieces = frames_of(radar, 2, ("walking",), ("fan",))
    assert np.std(whole - pieces) < 1.6 * np.std(np.diff(frames_of(radar, 2).astype(float), axis=2))


def test_scenes_are_repeatable_and_distinct():
    a, again, b = (frames_of(PAPER_RADAR, 0.2, ("sitting",), seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(a, again)
    assert not np.array_equal(a, b)


@pytest.mark.parametrize("name", ["ifxdaq-walking", "ifxdaq-3rx", "fusion-gui-reflectors"])
def test_noise_and_clutter_match_real_sensors(outside_data, name):
    real = read_recording(outside_data / "recordings" / name)
    rooms = [frames_of(real.radar, 2, room=room) for room in range(20)]
    simulated = np.median([noise_db(frames) for frames in rooms], axis=0)
    assert np.mean(np.abs(simulated - noise_db(real.frames))[1:-1]) < 2

    def clutter(frames):
        return frames.mean(axis=(0, 2)).std(axis=-1).mean()

    assert min(map(clutter, rooms)) / 2 < clutter(real.frames) < max(map(clutter, rooms)) * 2


def test_real_ghosts_are_within_the_simulated_rooms(outside_data):
    real = read_recording(outside_data / "recordings/ifxdaq-walking")
    rooms = np.array([ghost_db(frames_of(real.radar, 5, ("walking",), room=r)) for r in range(150)])
    stronger = np.mean(rooms[~np.isnan(rooms)] > ghost_db(real.frames))
    print(f"ghosts: real {ghost_db(real.frames):.1f} dB, and stronger in {stronger:.0%} of rooms")
    assert 0.05 < stronger < 0.95


def motion_energies(scene):
    """Summed and peak energy of one window: within frames, between frames, and around the mean."""
    frames = np.concatenate(list(simulate(replace(scene, duration_s=10), PAPER_RADAR)))
    spectra = range_spectra(frames.sum(axis=1, dtype=np.float32))[..., 1:33]
    slow = spectra.mean(axis=1)
    profiles = (
        spectra.var(axis=1).mean(axis=0),
        np.diff(slow, axis=0).var(axis=0),
        spectra.var(axis=(0, 1)),
    )
    return [reduce(profile) for profile in profiles for reduce in (np.sum, np.max)]


@pytest.mark.slow
def test_motion_energy_cannot_tell_people_from_disturbers():
    moving = [scene for scene in scenes.held_out_scenes(10, 1) if scene.people or scene.disturbers]
    energies = np.array(Parallel(n_jobs=-1)(map(delayed(motion_energies), moving)))
    labels = np.array([scenes.label(scene) for scene in moving])
    for people in (("static",), ("very_static",), scenes.CLASSES):
        chosen = np.isin(labels, [*people, scenes.OOD])
        aurocs = np.array(
            [roc_auc_score(labels[chosen] != scenes.OOD, e) for e in energies[chosen].T]
        )
        best = np.maximum(aurocs, 1 - aurocs).max()
        print(f"best motion-energy AUROC, {people}: {best:.3f}")
        assert best <= 0.80


def test_the_test_scenes_are_frozen():
    assert digest(scenes.held_out_scenes(10, 1)) == "0ad867432acc913ccbe2"


def test_training_sees_no_test_room_no_unseen_kind_and_no_disturber_alone():
    known: list[Scene] = [*scenes.training_scenes(4000, 10), *scenes.calibration_scenes(10, 1)]
    held_out = scenes.held_out_scenes(10, 1)
    assert all(scene.people for scene in known)
    assert not {scene.room for scene in known} & {scene.room for scene in held_out}
    unseen = {d for s in held_out for d in s.disturbers} - {d for s in known for d in s.disturbers}
    assert unseen == {"curtain", "robot_vacuum", "running_water"}
