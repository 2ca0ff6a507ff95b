import json
import shutil
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest

import radarc
from radarc.dsp.frontend import windows
from radarc.dsp.spec import FrontEnd
from radarc.errors import InputError
from radarc.ir.graph import Quantization
from radarc.models.hood.design import PAPER_RADAR
from radarc.ops import Sigmoid
from radarc.report.bench_text import bench_text
from tests.support import Builder, autoencoder, cli, frames_of, save_model, tool


@pytest.fixture
def small(tmp_path):
    return save_model(autoencoder(), tmp_path / "small.tflite")


def test_the_main_job(hood_bundle):
    report = json.loads((hood_bundle / "report.json").read_text())
    assert report["passed"]
    assert {
        "PyTorch = ONNX Runtime",
        "integer graph = LiteRT reference",
        "integer graph = cortex-a53 C (emulated)",
        "NumPy pipeline = cortex-a53 C (emulated)",
        "int8 keeps the decisions",
    } <= {check["name"] for check in report["checks"]}
    accuracy = report["accuracy"]
    assert accuracy["windows"] >= 1000 and accuracy["recordings"] >= 50
    auroc = {name: own["int8"]["auroc"]["value"] for name, own in accuracy["classes"].items()}
    # The paper has 95.7 for the static class; docs/hood.md says where ours falls short of that.
    assert auroc["very_static"] >= 93.0 and auroc["static"] >= 94.0
    assert accuracy["int8_presence"]["empty_rooms"] == 0
    assert 85 < accuracy["int8_presence"]["people"] < 97
    files = {p.relative_to(hood_bundle).as_posix() for p in hood_bundle.rglob("*") if p.is_file()}
    assert files == set(json.loads((hood_bundle / "manifest.json").read_text())["files"])
    for name in ("README.md", "report.html", "include/hood.h", "hood.tflite", "manifest.json"):
        assert b"simulated data only" in (hood_bundle / name).read_bytes()


@pytest.mark.slow
def test_the_same_input_gives_the_same_bundle(hood_bundle, tmp_path):
    done = cli("export", "hood", "--target", "cortex-a53", "--json", cwd=tmp_path)
    assert json.loads(done.stdout)["passed"]
    for path in hood_bundle.rglob("*.*"):
        again = tmp_path / "build/hood-cortex-a53" / path.relative_to(hood_bundle)
        assert path.suffix == ".so" or again.read_bytes() == path.read_bytes(), path.name


def test_predict_takes_the_source_layout_and_follows_the_onnx(hood_bundle):
    (window,) = windows(
        FrontEnd.timed(PAPER_RADAR, 32, 10), frames_of(PAPER_RADAR, 10, ("standing",))
    )
    macro, micro = (window.images[:, None, None].astype(np.float32) + 128) / 256
    inputs = {"macro": macro, "micro": micro}
    session = onnxruntime.InferenceSession(hood_bundle / "hood.onnx")
    found = radarc.load(hood_bundle).predict(inputs)
    for output, expected in zip(session.get_outputs(), session.run(None, inputs), strict=True):
        assert np.abs(found[output.name] - expected).mean() < 0.02
    with pytest.raises(ValueError, match=r"shape \(batch, 1, 32, 32\)"):
        radarc.load(hood_bundle).predict({name: x[0] for name, x in inputs.items()})


@pytest.mark.parametrize("target", ["host", "cortex-a53", "cortex-m4"])
def test_the_harness_needs_only_numpy(small, tmp_path, target):
    tool("cc")
    folder = radarc.export(small, target, tmp_path / "b").folder
    script = (
        "import sys, numpy as np, small\n"
        "x = np.linspace(-2, 3, 128).reshape(2, 8, 8, 1)\n"
        "np.save(sys.argv[1], small.Model().predict({'in0': x})['picture'])\n"
        "assert not {'radarc', 'scipy', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "y.npy"], cwd=folder, check=True)
    graph = autoencoder()
    codes = graph.inputs[0].q.encode(np.linspace(-2, 3, 128).reshape(2, 8, 8, 1))
    expected = Quantization(1 / 256, -128).decode(graph.predict({"in0": codes})["picture"])
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), expected)


def test_help_and_tflite_import_nothing_heavy(small, tmp_path):
    script = (
        "import sys, radarc.cli.main, radarc\n"
        "assert 'numpy' not in sys.modules\n"
        "radarc.export(sys.argv[1], 'generic', sys.argv[2])\n"
        "assert 'torch' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script, small, tmp_path / "b"]).returncode == 0


def test_names_stay_text(tmp_path):
    b = Builder(0)
    x = b.conv(b.input(4, 4, 2, name='*/ int "x" ??/'), 3)
    names = [
        "<script>alert(1)</script>",
        "struct",
        "Ünï/1",
        "ünï:1",
        "0",
        "=1+1",
        "whole_product",
        "名前",
    ]
    graph = b.graph(*(b.add(Sigmoid(), x, name) for name in names))
    folder = radarc.export(
        save_model(graph, tmp_path / "3 <b>.tflite"), "host", tmp_path / "a b"
    ).folder
    assert list(radarc.load(folder).outputs) == names
    page = (folder / "report.html").read_text()
    assert "<script>alert" not in page and "3 <b>" not in page


def test_a_second_export_replaces_the_bundle_and_keeps_the_users_files(small, tmp_path):
    folder = tmp_path / "b"
    x = {"in0": np.ones((1, 8, 8, 1))}
    before = radarc.load(radarc.export(small, "host", folder, name="old").folder).predict(x)
    (folder / "example/mine.c").write_text("mine")
    (folder / "example/main.c").write_text("my edit")
    radarc.export(save_model(autoencoder(1), small), "host", folder)
    assert (folder / "example/mine.c").read_text() == "mine"
    assert [path.read_text() for path in folder.rglob("*.edited*")] == ["my edit"]
    assert not list(folder.rglob("*old*.*"))
    assert not np.array_equal(radarc.load(folder).predict(x)["picture"], before["picture"])
    with pytest.raises(InputError, match="which the export replaces"):
        radarc.export(folder / "small.tflite", "host", folder)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["b", "small.tflite"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["small.tflite", "--target", "z80"], "Choose from: host"),
        (["absent.tflite", "--target", "host"], "neither a model file nor a family"),
        (["notes/mine.txt", "--target", "host"], "no kind of model that radarc knows"),
        (["small.tflite", "--target", "host", "-o", "notes"], "not a bundle"),
        (["small.tflite", "--target", "host", "-o", "notes/mine.txt/x"], "mine.txt"),
        (["small.tflite", "--target", "host", "--name", "my model"], "Try 'my_model'"),
        (["small.tflite", "--target", "host", "--size", "paper"], "Leave out --size"),
        (["small.tflite", "--target", "cortex-m4", "--ram", "lots"], "like 256K"),
        (["small.tflite", "--target", "cortex-m4", "--flash", "4K"], "code and tables"),
        (["small.tflite", "--target", "cortex-m4", "--weights-section", 'a")'], "section"),
        (["small.tflite", "--target", "cortex-m4", "--cc", "absent-gcc"], "not found"),
        (["small.tflite", "--target", "cortex-m4", "--cc", "gcc"], "arm-none-eabi-gcc"),
        (["small.tflite", "--target", "host", "--name", "float"], "standard header"),
        (["hood", "--target", "host", "--size", "huge"], "compact, paper"),
        (["hood", "--target", "host", "--radar", "notes"], "no recording"),
    ],
)
def test_unusable_input_has_status_2_and_writes_nothing(small, tmp_path, arguments, cause):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/mine.txt").write_text("mine")
    done = cli("export", *arguments, cwd=tmp_path)
    assert done.returncode == 2 and cause in done.stderr and "Traceback" not in done.stderr
    assert sorted(path.name for path in tmp_path.rglob("*")) == [
        "mine.txt",
        "notes",
        "small.tflite",
    ]


@pytest.mark.parametrize("name", ["hood_random_int8", "ad01_int8"])
def test_outside_models(outside_data, tmp_path, name):
    model = shutil.copy(outside_data / f"tflite/{name}.tflite", tmp_path)
    assert radarc.export(model, "cortex-a53", tmp_path / "b").report["passed"]


def test_bench_accounts_for_the_layers(small):
    figures = radarc.bench(small, ["cortex-m4"])
    own = figures["results"]["cortex-m4"]
    layers = [layer for layer in own["layers"] if layer["macs"]]
    assert all(layer["cycles"] > layer["instructions"] > layer["macs"] / 2 for layer in layers)
    assert 0.9 < sum(layer["instructions"] for layer in own["layers"]) / own["instructions"] <= 1.02
    assert "transposed_conv_4" in bench_text(figures)


@pytest.mark.slow
def test_bench(outside_data):
    tool("qemu-system-arm")
    done = cli(
        "bench",
        outside_data / "tflite/hood_random_int8.tflite",
        "--json",
        "--no-layers",
        *(word for t in ("host", "cortex-a53", "cortex-m55") for word in ("--target", t)),
    )
    figures = json.loads(done.stdout)
    results = figures["results"]
    assert figures["macs"] == 95_453_184
    assert 3 / 16 * figures["macs"] < results["cortex-a53"]["instructions"] <= 30e6
    assert figures["macs"] / 16 < results["cortex-m55"]["instructions"] <= 20e6
    assert results["host"]["time_s"] > 0 and results["XNNPACK"]["time_s"] > 0
