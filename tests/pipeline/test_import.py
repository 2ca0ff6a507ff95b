"""Each kind of model file, as a user would give it."""

import json
import pickle
import warnings
import zipfile

import numpy as np
import onnx
import pytest
import torch
from onnxruntime import InferenceSession, quantization
from torch import nn

import radarc
from radarc.errors import InputError
from radarc.formats.tflite.reader import read_tflite
from radarc.ops import Linear
from tests.support import Apply, cli


class TwoByTwo(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.conv, self.dense = nn.Conv2d(2, 6, 3, 2, 1), nn.Linear(6 * 4 * 3 + 5, 4)

    def forward(self, zeta, alpha):
        features = self.conv(zeta).relu()
        joined = torch.cat([features.view(features.size(0), -1), alpha], 1)
        return {"scores": self.dense(joined), "map": features + features.sigmoid()}


RNG = np.random.default_rng(0)
DATA = {"zeta": RNG.normal(size=(40, 2, 7, 6)), "alpha": RNG.normal(size=(40, 5))}
EXAMPLE = tuple(torch.tensor(values[:3], dtype=torch.float32) for values in DATA.values())
NETWORK = TwoByTwo().eval()


def save_onnx(path, network=NETWORK, example=EXAMPLE, **options):
    names = (
        {"input_names": list(DATA), "output_names": ["scores", "map"]} if network is NETWORK else {}
    )
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(network, example, path, **{"dynamo": False, **names, **options})
    return path


def assert_like_pytorch(bundle, tolerance=0.02):
    model = radarc.load(bundle)
    assert (list(model.inputs), list(model.outputs)) == (list(DATA), ["scores", "map"])
    found = model.predict(DATA)
    for name, wanted in NETWORK(*(torch.tensor(v).float() for v in DATA.values())).items():
        wanted = wanted.detach().numpy()
        np.testing.assert_allclose(found[name], wanted, atol=tolerance * np.ptp(wanted))


@pytest.fixture
def data(tmp_path):
    np.savez(tmp_path / "data.npz", labels=np.arange(40), **dict(reversed(DATA.items())))
    return tmp_path / "data.npz"


def test_onnx_with_external_data_and_a_fixed_batch(tmp_path, data):
    model = onnx.load(save_onnx(tmp_path / "whole.onnx"))
    onnx.save(
        model, tmp_path / "net.onnx", save_as_external_data=True, location="w", size_threshold=0
    )
    done = cli(
        "export", tmp_path / "net.onnx", "--target", "cortex-m4", "--data", data, cwd=tmp_path
    )
    assert done.returncode == 0 and "scores: RMS" in done.stdout, done.stderr
    bundle = tmp_path / "build/net-cortex-m4"
    assert_like_pytorch(bundle)
    report = json.loads((bundle / "report.json").read_text())
    assert 30 < report["errors"]["outputs"]["scores"]["snr_db"] < 60
    assert "Float against integer" in (bundle / "report.html").read_text()
    (tmp_path / "w").unlink()
    InferenceSession(bundle / "net.onnx")
    with pytest.raises(InputError, match="Keep its data file beside it"):
        radarc.inspect(tmp_path / "net.onnx")


def test_external_data_stays_in_the_models_folder(tmp_path):
    model = onnx.load(save_onnx(tmp_path / "net.onnx"))
    (tmp_path / "secret").write_bytes(model.graph.initializer[0].raw_data)
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "../secret")
    model.graph.initializer[0].ClearField("raw_data")
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/net.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(InputError, match="cannot be read"):
        radarc.inspect(tmp_path / "inner/net.onnx")


def test_open_sizes_come_from_the_data(tmp_path):
    axes = {"input_names": ["x"], "dynamic_axes": {"x": {0: "n", 2: "length"}}}
    path = save_onnx(tmp_path / "net.onnx", nn.Conv1d(2, 3, 3), (torch.zeros(1, 2, 9),), **axes)
    with pytest.raises(InputError, match="C needs fixed sizes"):
        radarc.inspect(path)
    assert radarc.inspect(path, data=np.ones((5, 2, 20)))["outputs"][0]["shape"] == [3, 18]


def test_a_batch_whose_samples_mix_is_one_sample(tmp_path):
    path = save_onnx(tmp_path / "net.onnx", Apply(lambda x: x - x.mean(0)), (torch.zeros(4, 6),))
    assert radarc.inspect(path)["inputs"][0]["shape"] == [4, 6]
    with pytest.raises(InputError, match=r"not \(samples, 4, 6\).*no batch of separate ones"):
        radarc.export(path, "host", tmp_path / "b", data=np.ones((8, 6)))


def test_a_channels_last_model_gets_no_transposes(tmp_path):
    network = nn.Sequential(
        Apply(lambda x: x.permute(0, 3, 1, 2)),
        nn.Conv2d(3, 4, 3),
        Apply(lambda x: x.permute(0, 2, 3, 1)),
    )
    found = radarc.inspect(save_onnx(tmp_path / "net.onnx", network, (torch.zeros(1, 8, 9, 3),)))
    assert [layer["symbol"] for layer in found["layers"]] == ["input_0", "conv_1"]


@pytest.mark.parametrize("activations", ["QInt8", "QUInt8"])
def test_qdq_keeps_its_scales_and_needs_no_data(tmp_path, activations):
    class Reader(quantization.CalibrationDataReader):
        batches = iter(
            [{n: v[i : i + 1].astype(np.float32) for n, v in DATA.items()} for i in range(40)]
        )

        def get_next(self):
            return next(self.batches, None)

    source = save_onnx(tmp_path / "float.onnx", example=tuple(t[:1] for t in EXAMPLE))
    kind = quantization.QuantType[activations]
    quantization.quantize_static(
        source, tmp_path / "q.onnx", Reader(), per_channel=True, activation_type=kind
    )
    radarc.export(tmp_path / "q.onnx", "host", tmp_path / "b")
    assert_like_pytorch(tmp_path / "b")
    stored = {
        i.name: onnx.numpy_helper.to_array(i)
        for i in onnx.load(tmp_path / "q.onnx").graph.initializer
    }
    graph = read_tflite((tmp_path / "b/q.tflite").read_bytes())
    for tensor in (*graph.inputs, *graph.outputs):
        zero_point = int(stored[f"{tensor.name}_zero_point"]) - 128 * (activations == "QUInt8")
        assert (tensor.q.scale, tensor.q.zero_point) == (stored[f"{tensor.name}_scale"], zero_point)
    conv = next(node.op for node in graph.nodes if isinstance(node.op, Linear))
    np.testing.assert_array_equal(
        conv.weights, stored["conv.weight_quantized"].transpose(0, 2, 3, 1)
    )
    np.testing.assert_array_equal(conv.weight_scales, stored["conv.weight_scale"])
    np.testing.assert_array_equal(conv.bias, stored["conv.bias_quantized"])


@pytest.fixture(scope="module")
def pt2(tmp_path_factory):
    batch, path = {0: torch.export.Dim("batch")}, tmp_path_factory.mktemp("pt2") / "net.pt2"
    torch.export.save(torch.export.export(NETWORK, EXAMPLE, dynamic_shapes=(batch, batch)), path)
    return path


def rewritten(source, path, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return path


def test_a_pt2_file_is_read_without_running_code_from_it(pt2, tmp_path):
    marker = tmp_path / "ran"

    class Payload:
        def __reduce__(self):
            return open, (str(marker), "w")

    def plant(name, content):
        code = f"open({str(marker)!r}, 'w') and Symbol(".encode()
        return (
            pickle.dumps(Payload())
            if "sample_inputs" in name
            else content.replace(b"Symbol(", code)
        )

    radarc.export(rewritten(pt2, tmp_path / "net.pt2", plant), "host", tmp_path / "b", data=DATA)
    assert_like_pytorch(tmp_path / "b")
    assert not marker.exists()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"torch.ops.aten.sigmoid.default", b"torch.os.system", "not supported"),
        (b"aten.sigmoid.default", b"aten.from_file.default", "not supported"),
        (b'"use_pickle": false', b'"use_pickle": true', "pickled"),
        (b'"graph_module"', b'"other"', "damaged"),
    ],
)
def test_a_pt2_file_may_hold_only_tensors_and_their_operators(pt2, tmp_path, old, new, cause):
    path = rewritten(pt2, tmp_path / "net.pt2", lambda name, content: content.replace(old, new))
    with pytest.raises(InputError, match=cause):
        radarc.export(path, "host", tmp_path / "b", data=DATA)


def test_a_module_is_left_as_it_was(tmp_path):
    network = nn.Sequential(nn.Linear(5, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 2))
    radarc.export(network, "host", tmp_path / "b", example_inputs=EXAMPLE[1], data=DATA["alpha"])
    assert network[1].training and network[1].num_batches_tracked == 0
    wanted = network.eval()(EXAMPLE[1]).detach().numpy()
    found = radarc.load(tmp_path / "b").predict({"input": EXAMPLE[1].numpy()})
    np.testing.assert_allclose(found["output"], wanted, atol=0.03)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (None, "never calibrates on noise"),
        (DATA["zeta"], "no array named 'zeta'"),
        ({**DATA, "zeta": DATA["zeta"].transpose(0, 2, 3, 1)}, r"not \(samples, 2, 7, 6\)"),
        ({**DATA, "alpha": DATA["alpha"][:3]}, "same number"),
        ({**DATA, "alpha": np.nan * DATA["alpha"]}, "NaN"),
        ({**DATA, "alpha": 0 * DATA["alpha"]}, "all zero"),
        ({**DATA, "alpha": 1j * DATA["alpha"]}, "real numbers"),
        ("missing.npy", "not a file"),
    ],
)
def test_unusable_data_is_refused(tmp_path, given, cause):
    with pytest.raises(InputError, match=cause):
        radarc.export(save_onnx(tmp_path / "net.onnx"), "host", tmp_path / "b", data=given)
    assert not (tmp_path / "b").exists()


class Unsupported(nn.Module):
    def __init__(self):
        super().__init__()
        self.memory, self.norm = nn.LSTM(4, 4, batch_first=True), nn.LayerNorm(4)

    def forward(self, x):
        x = self.norm(self.memory(x)[0]).relu()
        return (x @ x.transpose(1, 2)).sin()


def test_all_unsupported_nodes_are_named_at_once(tmp_path):
    path = save_onnx(tmp_path / "net.onnx", Unsupported(), (torch.zeros(1, 3, 4),))
    problems = radarc.inspect(path)["unsupported"]
    assert [problem.split()[0] for problem in problems] == [
        "LSTM",
        "LayerNormalization",
        "MatMul",
        "Sin",
    ]
    assert "recurrent" in problems[0] and "attention" in problems[2]
    done = cli("export", path, "--target", "host", cwd=tmp_path)
    assert done.returncode == 2 and all(problem in done.stderr for problem in problems)
    with pytest.raises(InputError, match="LSTM 'memory': recurrent"):
        radarc.export(Unsupported(), "host", tmp_path / "b", example_inputs=torch.zeros(1, 3, 4))


def test_a_pickled_model_is_refused_unread(tmp_path):
    torch.save(NETWORK.state_dict(), tmp_path / "net.pt")
    with pytest.raises(InputError, match="can run code"):
        radarc.inspect(tmp_path / "net.pt")


def test_damage_to_an_onnx_file_is_an_input_error(tmp_path):
    data, rng = save_onnx(tmp_path / "net.onnx").read_bytes(), np.random.default_rng(0)
    refused = 0
    for _ in range(150):
        damaged = np.frombuffer(data, np.uint8).copy()
        damaged[rng.integers(1200, size=2)] = rng.integers(128, size=2)
        (tmp_path / "net.onnx").write_bytes(damaged.tobytes())
        try:
            refused += bool(radarc.inspect(tmp_path / "net.onnx")["unsupported"])
        except InputError:
            refused += 1
    assert refused > 75


def test_inspect_is_no_more_hopeful_than_the_export(tmp_path):
    path = save_onnx(tmp_path / "net.onnx")
    found = json.loads(cli("inspect", path, "--json", "--flash", "1K").stdout)
    assert found["macs"] == 6 * 18 * 12 + 77 * 4 and not any(t["fits"] for t in found["targets"])
    (estimate,) = (t for t in found["targets"] if t["target"] == "cortex-m4")
    measured = radarc.export(path, "cortex-m4", tmp_path / "b", data=DATA).report["resources"]
    assert measured["scratch_bytes"] - 8 < estimate["scratch_bytes"] <= measured["scratch_bytes"]
    assert all(measured[key] <= estimate[key] for key in ("flash_bytes", "ram_bytes"))
    assert "conv 3x3, stride 2x2, 2 to 6, then ReLU" in cli("inspect", path).stdout
    assert radarc.inspect(tmp_path / "b")["target"] == "cortex-m4"


def exported(tmp_path, model, data, **options):
    radarc.export(model, "host", tmp_path / "b", data=data, **options)
    return radarc.load(tmp_path / "b").predict(data)


@pytest.mark.parametrize("saved", [False, True])
def test_a_batch_that_is_built_into_the_program(tmp_path, saved):
    network = Apply(lambda x: x.view(2, 3, -1).softmax(2))
    x, model = RNG.normal(size=(8, 3, 2, 2)), tmp_path / "net.pt2"
    torch.export.save(torch.export.export(network, (torch.zeros(2, 3, 2, 2),)), model)
    options = {} if saved else {"example_inputs": x[:2]}
    (found,) = exported(tmp_path, model if saved else network, {"x": x}, **options).values()
    np.testing.assert_allclose(found, torch.tensor(x).view(8, 3, 4).softmax(2), atol=0.02)


class Awkward(nn.Module):
    def __init__(self):
        super().__init__()
        self.dense, self.never_called = nn.Linear(4, 3), nn.GRU(4, 4)

    def forward(self, Left, right, gain=2):  # noqa: N803
        with torch.no_grad():
            first, second = self.dense(torch.cat([Left, right])).chunk(2)
        return (gain * (first - second)).clamp(0, 0.5)


@pytest.mark.parametrize("saved", [False, True])
def test_twin_branches_mixed_bounds_and_constant_arguments(tmp_path, saved):
    network, inputs = Awkward().eval(), tuple(torch.randn(2, 32, 4))
    example, model = tuple(x[:2] for x in inputs), tmp_path / "net.pt2"
    torch.export.save(torch.export.export(network, (*example, 2)), model)
    data = {"Left": inputs[0].numpy(), "right": inputs[1].numpy()}
    options = {} if saved else {"example_inputs": example}
    (found,) = exported(tmp_path, model if saved else network, data, **options).values()
    np.testing.assert_allclose(found, network(*inputs), atol=0.08)


def test_a_module_that_works_in_place_leaves_the_callers_data_alone(tmp_path):
    data = torch.ones(8, 4)
    radarc.export(
        Apply(lambda x: x.sub_(3)), "host", tmp_path / "b", data=data, example_inputs=data
    )
    assert torch.equal(data, torch.ones(8, 4))


def test_a_refused_layer_does_not_hide_other_faults():
    network = nn.Sequential(nn.GRU(4, 4), Apply(lambda pair: pair[0].cumsum(1)))
    first, second = radarc.inspect(network, example_inputs=torch.zeros(1, 5, 4))["unsupported"]
    assert "GRU '0'" in first and "CumSum" in second


def test_repeated_outputs_and_codes_of_a_reduced_range(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["" : 17]>
        net (float[1, 4] x) => (float[1, 4] y, float[1, 4] y, float[1, 4] x)
        <float scale = {0.125}, uint8 zero = {100}, uint8 top = {127}> {
            codes = QuantizeLinear(x, scale, zero)
            narrow = Clip(codes, , top)
            y = DequantizeLinear(narrow, scale, zero)
        }""")
    onnx.save(model, tmp_path / "net.onnx")
    x = np.arange(-16, 16).reshape(8, 4) / 2
    found = exported(tmp_path, tmp_path / "net.onnx", {"x": x})
    assert list(found) == ["y", "y_out", "x_out"]
    np.testing.assert_allclose(found["y_out"], np.minimum(x, 27 / 8), atol=0.07)
