"""Each gate can fail."""

import json
from dataclasses import replace

import numpy as np
import pytest

import radarc
from radarc.codegen.kernels import convolution
from radarc.errors import GateError, InputError
from radarc.ops import LeakyRelu
from radarc.pipeline import export, float_model
from radarc.pipeline.open_source import open_source
from radarc.pipeline.options import FamilyOptions, NetworkOptions
from radarc.pipeline.wishes import Wishes
from radarc.quantize import quantizer
from radarc.quantize.calibrate import Spread
from tests.support import autoencoder, cli, plant, save_model


def failures(model, folder, **options):
    with pytest.raises(GateError) as caught:
        radarc.export(model, "cortex-a53", folder, **options)
    assert caught.value.exit_status == 1
    assert sorted(path.name for path in folder.iterdir()) == [
        "manifest.json",
        "report.html",
        "report.json",
    ]
    with pytest.raises(InputError, match="failed its checks"):
        radarc.load(folder)
    checks = json.loads((folder / "report.json").read_text())["checks"]
    return {check["name"]: check["detail"] for check in checks if not check["passed"]}


@pytest.fixture
def small(tmp_path):
    return save_model(autoencoder(), tmp_path / "small.tflite")


@pytest.fixture(scope="module")
def prepared(hood_bundle):
    return Wishes().source(open_source("hood", FamilyOptions(), NetworkOptions()))


A53 = "integer graph = cortex-a53 C (emulated)"


def test_a_fault_in_the_neon_kernel_is_found_in_the_neon_code_alone(monkeypatch, small, tmp_path):
    plant(monkeypatch, "src/neon.h", r"vsraq_n_s32\(high, high, 31\)", "high")
    found = failures(small, tmp_path / "b")
    assert list(found) == [A53] and "layer conv_1 " in found[A53]


def test_one_step_in_one_weight(monkeypatch, small, tmp_path):
    def flip(match):
        return f"{match[1]}{int(match[2], 16) ^ 1:02x}"

    plant(monkeypatch, "src/weights.c", r'(dense_2_weights\[\] PLACED =\s+"\\x)(..)', flip)
    assert "layer dense_2 " in failures(small, tmp_path / "b")[A53]


def test_a_packing_fault_names_its_layer(monkeypatch, small, tmp_path):
    pack = convolution.kernel

    def faulty(node, *arguments):
        packed = pack(node, *arguments)
        packed.constants["weights"][5] ^= 64 * (packed.fields["column_phases"] == 2)
        return packed

    monkeypatch.setattr(convolution, "kernel", faulty)
    assert "layer transposed_conv_4 " in failures(small, tmp_path / "b")[A53]


def test_a_wrong_definition_is_caught_by_the_interpreters(monkeypatch, small, tmp_path):
    table = LeakyRelu.on_codes
    monkeypatch.setattr(LeakyRelu, "on_codes", lambda *arguments: table(*arguments) | np.int8(1))
    found = failures(small, tmp_path / "b")
    assert A53 not in found and "'t1' differs first" in found["integer graph = LiteRT reference"]


def test_a_failed_export_sets_the_good_bundle_aside(monkeypatch, small, tmp_path):
    radarc.export(small, "cortex-a53", tmp_path / "b")
    plant(monkeypatch, "src/network.c", "static", "statik")
    assert "statik" in failures(small, tmp_path / "b")["the C builds and runs"]
    assert list(radarc.load(tmp_path / "b.previous").outputs) == ["picture"]
    assert cli("run", tmp_path / "b", tmp_path).returncode == 2


@pytest.mark.parametrize(
    ("path", "pattern", "replacement", "detail"),
    [
        pytest.param(
            "src/params.c", r"(thresholds = \{\d+)", r"\1 + 1", "thresholds", marks=pytest.mark.slow
        ),
        ("src/head.c", r"<= settings->thresholds", "< settings->thresholds", "misjudges"),
        ("src/frontend_tables.h", "MTI_SHIFT 3", "MTI_SHIFT 4", "macro image"),
    ],
)
def test_faults_in_the_pipeline(
    monkeypatch, prepared, tmp_path, path, pattern, replacement, detail
):
    monkeypatch.setattr(export, "open_source", lambda *arguments: prepared)
    plant(monkeypatch, path, pattern, replacement)
    assert detail in failures("hood", tmp_path / "b")["NumPy pipeline = cortex-a53 C (emulated)"]


@pytest.mark.usefixtures("hood_bundle")
def test_bad_quantization_fails_both_accuracy_gates(monkeypatch, tmp_path):
    calibrate = quantizer.calibrate

    def too_wide(*arguments):
        return {name: Spread(40 * s.low, 40 * s.high) for name, s in calibrate(*arguments).items()}

    monkeypatch.setattr(quantizer, "calibrate", too_wide)
    assert list(failures("hood", tmp_path / "b", recipe={})) == [
        "int8 keeps the AUROC",
        "int8 keeps the decisions",
    ]


@pytest.mark.usefixtures("hood_bundle")
@pytest.mark.slow
def test_a_wrong_float_graph_fails(monkeypatch, tmp_path):
    simplify = float_model.simplify

    def wrong_slope(graph):
        graph = simplify(graph)
        slope = LeakyRelu(0.25)
        return graph.with_nodes(
            replace(n, op=slope) if isinstance(n.op, LeakyRelu) else n for n in graph.nodes
        )

    monkeypatch.setattr(float_model, "simplify", wrong_slope)
    assert "ONNX Runtime = float graph" in failures("hood", tmp_path / "b", recipe={})
