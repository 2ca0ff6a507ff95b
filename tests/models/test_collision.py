import runpy
import shutil
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import f1_score

import radarc
from radarc.data.imu import read_imu, write_imu
from radarc.errors import InputError
from radarc.models.collision import labels, online
from radarc.models.collision.baselines import sparse_part
from radarc.models.collision.family import FAMILY
from radarc.pipeline import adapt
from radarc.radar.simulator.arena import Drive, imu_log, track_of
from radarc.storage import digest
from tests.support import EXAMPLES, example, short_export


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    return short_export("collision", "cortex-m4", tmp_path_factory.mktemp("collision") / "b")


@pytest.fixture(scope="module")
def drives(tmp_path_factory):
    return radarc.simulate(
        "collision", tmp_path_factory.mktemp("drives") / "d", recordings=14
    ).folder


def test_it_keeps_up_on_a_cortex_m4_and_warns_in_time(export):
    assert export.report["resources"]["instructions"]["per_second"] < 100e6
    assert export.report["accuracy"]["classes"]["collision"]["int8"]["auroc"]["value"] > 98
    events = [
        (float(line.split()[0]), "impact" in line)
        for line in example("collision_warning", export.folder)
    ]
    leads = [t - events[i - 1][0] for i, (t, is_impact) in enumerate(events) if is_impact]
    assert len(leads) > 2 and all(0.2 < lead < 0.6 for lead in leads)


@pytest.mark.parametrize("curved", [False, True])
def test_the_imu_finds_each_impact_and_no_braking(curved):
    drive = Drive(3, 0, 200, curved)
    wanted = [time for time, _ in track_of(drive).impacts]
    times, forward = imu_log(drive)
    np.testing.assert_allclose(labels.impact_times(times, forward + 1.5), wanted, atol=0.025)
    ends = wanted[0] + np.array([-0.5, -0.35, -0.05, 0.1, 200])
    assert labels.window_labels(ends, times, forward).tolist() == [
        "no_collision",
        "collision",
        "collision",
        "no_collision",
        "",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "time,ax\n0,0\n0.02,-9.80665\n0.04,0.0\n",
        "Run 4\n\nTime (ms);Acc X (g);Acc Y\n0;0;1\n20;-1,0;1\n40;0;1\n",
        "timestamp\tax (m/s²)\n1700000000\t0\n1700000000.02\t-9.80665\n1700000000.04\t0\n",
    ],
)
def test_an_imu_log_as_people_save_it(tmp_path, text):
    (tmp_path / "a.csv").write_text(text, "utf-8")
    np.testing.assert_allclose(
        read_imu(tmp_path / "a.csv", 60), [[0, 0.02, 0.04], [0, -9.80665, 0]], atol=1e-6
    )
    (tmp_path / "a.csv").write_text("time,ax\n0,0\n20,0\n40,0\n")
    with pytest.raises(InputError, match="time_ms"):
        read_imu(tmp_path / "a.csv", 60)


def test_the_best_f1_is_the_best_of_every_threshold():
    rng = np.random.default_rng(0)
    truth = rng.random(300) < 0.1
    logits = (rng.normal(3 * truth) * 3).astype(np.int8)
    assert labels.best_f1(logits, truth) == pytest.approx(
        max((f1_score(truth, logits >= t), t) for t in set(logits))
    )


def test_pursuit_separates_what_is_sparse():
    rng = np.random.default_rng(0)
    sparse = 10.0 * (rng.random((80, 120)) < 0.03)
    np.testing.assert_allclose(
        sparse_part(sparse + np.outer(rng.random(80), rng.random(120))), sparse, atol=0.05
    )


def test_evaluate_on_ancortek_files(export, drives):
    assert radarc.evaluate(export.folder, drives)["alarms"]["f1"] > 75
    assert len(list(radarc.run(export.folder, drives / "curved/001.mat"))) == 597


@pytest.mark.slow
def test_the_whole_export_beats_the_baselines(drives, tmp_path):
    bundle = radarc.export("collision", "cortex-m4", tmp_path / "b").folder
    found = radarc.evaluate(bundle, drives, baselines=True)
    ours = found["classes"]["collision"]["auroc"]["value"]
    others = [own["collision"]["auroc"]["value"] for own in found["baselines"].values()]
    assert len(others) == 4 and ours > max(others) > min(others) > 50


def test_adapt_replaces_a_bundle_only_with_one_that_is_no_worse(
    export, drives, tmp_path, monkeypatch
):
    bundle = shutil.copytree(export.folder, tmp_path / "deployed")
    (bundle / "notes.txt").write_text("mine")
    monkeypatch.setattr(type(FAMILY), "fine_tuning", replace(FAMILY.fine_tuning, steps=20))
    figures, learn = adapt._figures, runpy.run_path(EXAMPLES / "online_learning.py")["learn"]

    def adapted(handicap):
        """The new bundle's F1 is moved, so that both outcomes are certain."""

        def moved(detector, windows):
            own, is_new = figures(detector, windows), "adapted" in detector.provenance
            return {name: value + is_new * handicap for name, value in own.items()}

        monkeypatch.setattr(adapt, "_figures", moved)
        before = digest(*sorted(filter(lambda p: p.is_file(), bundle.rglob("*"))))
        return learn(bundle, drives), before != digest(
            *sorted(filter(lambda p: p.is_file(), bundle.rglob("*")))
        )

    assert adapted(-50) == (False, False)
    assert adapted(50) == (True, True)
    assert (bundle / "notes.txt").read_text() == "mine" and list(tmp_path.iterdir()) == [bundle]
    assert "adapted" in radarc.load(bundle).manifest["provenance"]
    with pytest.raises(InputError, match="has served as train data"):
        radarc.adapt(bundle, drives)


def test_the_most_uncertain_are_those_nearest_the_threshold():
    assert online.most_uncertain(np.array([9, 2.5, -7, 1, 4]), 2, 0.4).tolist() == [1, 3]


def test_logs_that_would_give_wrong_labels_are_refused(tmp_path):
    times, forward = imu_log(Drive(3, 0, 60))
    for changed, cause in ((-forward, "point forwards"), (forward / 9.8, "ax_g")):
        with pytest.raises(InputError, match=cause):
            labels.check_logs({tmp_path: (times, changed)})
    write_imu(tmp_path / "a.csv", times + 12, forward)
    with pytest.raises(InputError, match="clock may have started earlier"):
        read_imu(tmp_path / "a.csv", 60)
