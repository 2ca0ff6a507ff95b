"""A finished bundle at a site: calibrated, evaluated, and fed a live stream."""

import io
import json
import os
import pty
import runpy
import shutil
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import radarc
from radarc.errors import InputError
from radarc.models.hood.design import PAPER_RADAR
from radarc.pipeline.publish import publish
from radarc.runtime.features import in_sensor_order
from tests.support import EXAMPLES, cli, frames_of, packed, save_recording, tool

SCENES = {
    "static/a": (("standing",), ()),
    "static/b": (("walking",), ()),
    "very_static/c": (("sitting",), ()),
    "very_static/d": (("lying",), ("fan",)),
    "ood/e": ((), ("curtain",)),
    "ood/f": ((), ("fan",)),
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    for seed, (name, scene) in enumerate(SCENES.items()):
        save_recording(folder / name, PAPER_RADAR, frames_of(PAPER_RADAR, 19, *scene, seed=seed))
    return folder


@pytest.fixture(scope="module")
def sitting():
    return frames_of(PAPER_RADAR, 12, ("sitting",))


@pytest.fixture
def bundle(hood_bundle, tmp_path):
    return shutil.copytree(hood_bundle, tmp_path / "bundle")


def decisions(bundle, site, label, **options):
    return [
        d for path in sorted((site / label).iterdir()) for d in radarc.run(bundle, path, **options)
    ]


def test_the_figures_are_those_of_the_devices_own_decisions(hood_bundle, site):
    found = radarc.evaluate(hood_bundle, site)
    nobody, people = decisions(hood_bundle, site, "ood"), []
    for name in ("static", "very_static"):
        people += (own := decisions(hood_bundle, site, name))
        errors = [d.errors[name] for d in own + nobody]
        wanted = 100 * roc_auc_score([0] * len(own) + [1] * len(nobody), errors)
        assert found["classes"][name]["auroc"]["value"] == pytest.approx(wanted)
    assert found["missed"]["minutes"] == pytest.approx(
        sum(d.label != "presence" for d in people) / 60
    )
    on = 100 * np.mean([d.label == "presence" for d in nobody])
    assert found["false_alarms"]["percent_of_time"] == pytest.approx(on)


@pytest.mark.parametrize(("least", "status"), [("50", 0), ("100.1", 1)])
def test_the_accuracy_gate_example(hood_bundle, site, monkeypatch, capsys, least, status):
    arguments = [hood_bundle, site, "--auroc", least, "--false-alarms", "1000"]
    monkeypatch.setattr(sys, "argv", ["", *map(str, arguments)])
    with pytest.raises(SystemExit) as stop:
        runpy.run_path(EXAMPLES / "accuracy_gate.py")
    assert (stop.value.code, capsys.readouterr().out.count("FAILED")) == (status, 2 * status)


def test_times_to_detect_and_to_release(hood_bundle, tmp_path):
    parts = [frames_of(PAPER_RADAR, 18, people) for people in ((), ("sitting",), ())]
    visit = save_recording(tmp_path / "visit", PAPER_RADAR, np.concatenate(parts))
    rows = ["path,label,start,end", "visit,ood,0,18", "visit,very_static,18,36", "visit,ood,36,"]
    (tmp_path / "l.csv").write_text("\n".join(rows))
    found = radarc.evaluate(hood_bundle, tmp_path / "l.csv")
    present = [d.time_s for d in radarc.run(hood_bundle, visit) if d.label == "presence"]
    assert found["time_to_detect"]["median_s"] == pytest.approx(present[0] - 18)
    assert found["time_to_release"]["median_s"] == pytest.approx(present[-1] + 1 - 36)


def test_an_acceptance_rate_holds_in_the_harness_and_in_c(bundle, site, tmp_path):
    done = cli("calibrate", bundle, "--data", site, "--accept", 0.6, "--hold", 0)
    assert "hood.params" in done.stdout, done.stderr
    for name in ("static", "very_static"):
        assert np.mean([name in d.accepted for d in decisions(bundle, site, name)]) == 0.6

    sources = [*bundle.glob("src/*.c"), *bundle.glob("example/*.c")]
    subprocess.run(
        [tool("gcc"), "-O1", f"-I{bundle}/include", *sources, "-o", tmp_path / "x"], check=True
    )
    recording = site / "static/b"
    stream = in_sensor_order(np.load(next(recording.rglob("radar.npy")))).tobytes()
    lines = subprocess.check_output(
        [tmp_path / "x", bundle / "hood.params"], input=stream
    ).splitlines()
    labels = [d.label for d in radarc.run(bundle, recording)]
    assert [b"no_presence" in line for line in lines] == [own == "no_presence" for own in labels]
    assert "no_presence" in labels


def test_a_false_alarm_rate(bundle, site):
    radarc.calibrate(bundle, site, accept=1)
    assert any(d.accepted for d in decisions(bundle, site, "ood"))
    assert radarc.calibrate(bundle, site, false_alarms=0)["false_alarms"]["count"] == 0
    assert not any(d.accepted for d in decisions(bundle, site, "ood"))
    assert any(d.accepted for d in decisions(bundle, site, "very_static"))
    with pytest.raises(InputError, match=r"takes 60\.0 minutes of ood"):
        radarc.calibrate(bundle, site, false_alarms=1)


def test_a_maximum_range_keeps_a_distant_person_out(bundle, site, tmp_path):
    front_end = radarc.RadarFrontEnd(window=10)
    rooms = (frames_of(PAPER_RADAR, 10, ("sitting",), room=room) for room in range(12))
    by_row = {front_end.images(f)[0, 1].sum(axis=1).argmax(): f for f in rooms}
    near, far = by_row[min(by_row)], by_row[max(by_row)]

    def labels():
        return [next(radarc.load(bundle).run(frames)).label for frames in (near, far)]

    assert labels() == ["presence", "presence"]
    shutil.copytree(site / "ood", tmp_path / "nobody/ood")
    radarc.calibrate(bundle, tmp_path / "nobody", max_range=0.15 * (min(by_row) + max(by_row)) / 2)
    assert labels() == ["presence", "no_presence"]


def test_parameters_are_checksummed_and_tied_to_their_model(bundle, site, tmp_path):
    path = Path(radarc.calibrate(bundle, site, tmp_path / "p", hold=7)["path"])
    good, stream = path.read_bytes(), radarc.load(bundle).stream()
    before = stream.params.copy()

    def signed(body):
        return body + struct.pack("<I", zlib.crc32(body))

    flipped = [good[:i] + bytes([good[i] ^ 1]) + good[i + 1 :] for i in range(len(good))]
    cases = [(data, "Run `radarc calibrate`") for data in (*flipped, good[:-1], b"")]
    cases.append((signed(good[:8] + bytes(8) + good[16:-4]), "another model"))
    cases.append((signed(good[:4] + b"\2" + good[5:-4]), "newer format"))
    for data, cause in cases:
        path.write_bytes(data)
        with pytest.raises(ValueError, match=cause):
            stream.load_params(path)
    assert stream.params == before
    assert cli("run", bundle, site / "ood/e", "--params", path).returncode == 2
    path.write_bytes(good + b"\xff" * 200)  # as read from a page of flash
    stream.load_params(path)
    assert stream.params["hold_frames"] == 140
    with pytest.raises(InputError, match="Choose another -o"):
        radarc.calibrate(bundle, site, bundle / "README.md")


def test_a_new_export_sets_aside_the_parameters_of_another_model(bundle, site, tmp_path):
    radarc.calibrate(bundle, site)
    for name, identity in (("hood.params", None), ("hood.params.previous", "1")):
        draft = shutil.copytree(
            bundle, tmp_path / f"draft of {name}", ignore=shutil.ignore_patterns("*.params*")
        )
        manifest = json.loads((draft / "manifest.json").read_text())
        manifest["pipeline"]["identity"] = identity or manifest["pipeline"]["identity"]
        (draft / "manifest.json").write_text(json.dumps(manifest))
        publish(draft, bundle)
        assert {path.name for path in bundle.glob("hood.params*")} == {name, "hood.params.json"}


@pytest.mark.parametrize("form", ["words", "packed", "headers", "npy"])
def test_a_stream_gives_the_decisions_of_the_recording(hood_bundle, sitting, tmp_path, form):
    ordered, array = in_sensor_order(sitting), io.BytesIO()
    np.save(array, sitting)
    header = struct.pack("<3I", 0, 0, sitting[0].size * 3 // 2)
    data = {
        "words": ordered.tobytes,
        "packed": packed(ordered).tobytes,
        "headers": lambda: b"".join(header + packed(frame).tobytes() for frame in ordered),
        "npy": array.getvalue,
    }[form]()
    wanted = [d._asdict() for d in radarc.load(hood_bundle).run(sitting)]
    for command in (["-m", "radarc", "run", hood_bundle], [hood_bundle / "hood.py"]):
        arguments = [sys.executable, *command, "-", *["--packed"] * (form == "packed")]
        lines = subprocess.check_output(arguments, input=data).splitlines()
        assert list(map(json.loads, lines)) == wanted


def test_bad_streams_are_refused(hood_bundle, sitting):
    for data, cause in (
        (packed(sitting), "add --packed"),
        (in_sensor_order(sitting[:9]), "needs 200 frames"),
        (sitting, "antenna changing fastest"),
    ):
        with pytest.raises(InputError, match=cause):
            list(radarc.run(hood_bundle, io.BytesIO(data.tobytes())))


def test_a_decision_comes_before_the_stream_ends(hood_bundle, sitting):
    command = [sys.executable, "-m", "radarc", "run", hood_bundle, "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as live:
        live.stdin.write(in_sensor_order(sitting[:200]).tobytes())
        live.stdin.flush()
        assert json.loads(live.stdout.readline())["label"] == "presence"


def test_a_terminal_gets_the_live_view(hood_bundle, sitting):
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "radarc", "run", hood_bundle, "-"]
    subprocess.run(command, input=in_sensor_order(sitting).tobytes(), stdout=terminal, check=True)
    os.close(terminal)
    shown = os.read(screen, 1 << 16).decode()
    os.close(screen)
    assert "presence" in shown and "accepts to" in shown and '"label"' not in shown


def test_the_pi_example_with_a_fake_sdk(hood_bundle, sitting, tmp_path):
    np.save(tmp_path / "frames.npy", sitting)
    tests = Path(__file__).parents[1]
    environment = {"PYTHONPATH": str(tests / "fake_sdk"), "FRAMES": str(tmp_path / "frames.npy")}
    command = [sys.executable, tests.parent / "examples/pi_live.py", hood_bundle]
    lines = subprocess.check_output(command, env=os.environ | environment).splitlines()
    wanted = [d._asdict() for d in radarc.load(hood_bundle).run(sitting)]
    assert list(map(json.loads, lines)) == wanted
