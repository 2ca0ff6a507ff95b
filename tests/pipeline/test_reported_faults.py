"""The kinds of layer that other converters are reported to get silently wrong.

They all go into one module, which is exported by each route and run through the compiled C.
"""

import warnings

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F  # noqa: N812

import radarc
from radarc.ops.unary import CODES
from tests.support import Apply


def dense_with_unequal_rows():
    layer = nn.Linear(3 * 7 * 10, 6, bias=False)
    layer.weight.data[::2] /= 100
    return nn.Sequential(nn.Flatten(), layer, Apply(lambda x: x[:, ::2]))


def outlier_before_hard_swish(level):
    layer = nn.Conv2d(3, 4, 1)
    layer.weight.data *= 3
    layer.bias.data[0] = level
    return nn.Sequential(layer, nn.Hardswish())


def up(**options):
    return Apply(lambda x: F.interpolate(x, **options))


def cases():
    """Each takes (batch, 3, 7, 10)."""
    return {
        "transposed_odd_padding": nn.ConvTranspose2d(3, 4, 5, 2, 1),
        "transposed_stride_3": nn.ConvTranspose2d(3, 4, 4, 3, 2),
        "transposed_output_padding": nn.ConvTranspose2d(3, 2, 3, (2, 3), 1, (1, 2)),
        "transposed_1d": nn.Sequential(
            nn.Flatten(2), nn.ConvTranspose1d(3, 6, 3, 2, 1, 1, groups=3)
        ),
        "even_stride_2": nn.Conv2d(3, 5, 3, 2, 1),
        "reflect_dilated": nn.Conv2d(3, 6, 3, 1, 2, 2, groups=3, padding_mode="reflect"),
        "leaky": nn.Sequential(nn.Conv2d(3, 4, 1), nn.LeakyReLU(0.1)),
        "unequal_rows": dense_with_unequal_rows(),
        "outlier_below": outlier_before_hard_swish(-500),
        "outlier_above": outlier_before_hard_swish(300),
        "flatten": nn.Sequential(nn.Conv2d(3, 4, 3), nn.Flatten(), nn.ReLU(), nn.Linear(160, 5)),
        "flattened_output": nn.Sequential(nn.Conv2d(3, 4, 3), nn.Flatten()),
        "unflatten": nn.Sequential(
            *(
                nn.Flatten(),
                nn.Linear(210, 24),
                Apply(lambda x: x.view(-1, 4, 2, 3)),
                nn.BatchNorm2d(4),
            ),
            nn.Conv2d(4, 2, 2),
        ),
        "norm_after_dense": nn.Sequential(nn.Flatten(), nn.Linear(210, 9), nn.BatchNorm1d(9)),
        "norm_after_pool": nn.Sequential(
            nn.MaxPool2d(2), nn.BatchNorm2d(3), nn.Conv2d(3, 2, 3, 1, 1)
        ),
        "view": nn.Sequential(Apply(lambda x: x.view(x.size(0), -1)), nn.Linear(210, 4)),
        "padded_max_pool": nn.Sequential(Apply(lambda x: x - 3), nn.MaxPool2d(3, 2, 1)),
        "ceil_max": nn.MaxPool2d(2, 2, ceil_mode=True),
        "ceil_counted": nn.AvgPool2d(3, 2, 1, ceil_mode=True, count_include_pad=True),
        "ceil_not_counted": nn.AvgPool2d(3, 2, 1, ceil_mode=True, count_include_pad=False),
        "adaptive": nn.AdaptiveAvgPool2d((1, 5)),
        "corners": up(size=(13, 25), mode="bilinear", align_corners=True),
        "centres": up(scale_factor=2, mode="bilinear", align_corners=False),
        "long_corners": up(size=(7, 700), mode="bilinear", align_corners=True),
        "nearest": up(size=(10, 17)),
        "gelu": nn.GELU(),
        "silu": nn.SiLU(),
        "elu": nn.ELU(0.7),
        "hard_sigmoid": nn.Hardsigmoid(),
        "prelu": nn.PReLU(3),
        "softmax": nn.Softmax(1),
        "long_softmax": nn.Sequential(nn.Flatten(), nn.Linear(210, 1000), nn.Softmax(1)),
        "log_softmax": nn.Sequential(nn.Flatten(), nn.Linear(210, 10), nn.LogSoftmax(1)),
        "shuffle": nn.Sequential(nn.Conv2d(3, 8, 1), nn.PixelShuffle(2)),
        "chunks": Apply(lambda x: torch.cat(x.chunk(2, 3)[::-1], 2)),
        "each_frame": nn.Sequential(
            *(Apply(lambda x: x.reshape(-1, 1, 7, 10)), nn.Conv2d(1, 4, 3, 2, 1), nn.MaxPool2d(2)),
            Apply(lambda x: x.reshape(-1, 3, 16)),
        ),
    }


def newer_cases():
    """The older exporter has no form for these."""
    return {
        "unflatten_layer": nn.Sequential(
            nn.Flatten(), nn.Unflatten(1, (5, 6, 7)), nn.Conv2d(5, 2, 3)
        ),
        "uneven_mean": nn.AdaptiveAvgPool2d((3, 4)),
        "uneven_max": nn.AdaptiveMaxPool2d((3, 4)),
    }


class AllCases(nn.Module):
    def __init__(self, layers):
        super().__init__()
        self.layers = nn.ModuleDict(layers)
        for parameter in self.parameters():
            parameter.data *= 1 + 0.3 * torch.randn_like(parameter)

    def forward(self, x, y):
        return {**{name: layer(x) for name, layer in self.layers.items()}, "difference": x - 2 * y}


@pytest.fixture(scope="module", params=["module", "older exporter, opset 11"])
def results(request, tmp_path_factory):
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("faults")
    network = AllCases(cases() | (newer_cases() if request.param == "module" else {}))
    x, y = 4 * torch.rand(2, 32, 3, 7, 10) - 2
    network(x + 1, y)  # moves the running statistics
    expected = {name: value.detach().numpy() for name, value in network.eval()(x, y).items()}
    model, options = network, {"example_inputs": (x[:2], y[:2])}
    if request.param != "module":
        model, options = folder / "faults.onnx", {}
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                *(network, (x[:2], y[:2]), model),
                input_names=["x", "y"],
                output_names=list(expected),
                dynamic_axes={"x": {0: "batch"}, "y": {0: "batch"}},
                dynamo=False,
                do_constant_folding=False,
                opset_version=11,
            )
    # The data's order is not the model's.
    radarc.export(model, "host", folder / "b", data={"y": y, "x": x}, **options)
    return expected, radarc.load(folder / "b").predict({"y": y.numpy(), "x": x.numpy()})


@pytest.mark.parametrize("name", [*cases(), *newer_cases(), "difference"])
def test_the_compiled_c_is_close_to_pytorch(results, name):
    expected, found = results
    if name not in expected:
        pytest.skip("the older exporter cannot write it")
    assert found[name].shape == expected[name].shape
    error = (found[name] - expected[name]) / np.ptp(expected[name])
    # An int8 step is 0.4% of the range. The softmaxes round to 1/256 whatever theirs is.
    rms, largest = (0.03, 0.2) if "softmax" in name else (0.005, 0.025)
    assert np.sqrt(np.mean(error**2)) < rms and np.abs(error).max() < largest


def test_outputs_keep_their_names_and_order(results):
    expected, found = results
    assert list(found) == list(expected)


def test_leaky_relu_on_all_256_inputs(tmp_path):
    data = np.linspace(-9, 1, 256, dtype=np.float32)[None]
    radarc.export(nn.LeakyReLU(0.3), "host", tmp_path / "b", example_inputs=data, data=data)
    model = radarc.load(tmp_path / "b")
    source, result = model.inputs["input"], model.outputs["output"]
    real = (CODES.astype(float) - source["zero_point"]) * source["scale"]
    wanted = np.where(real < 0, 0.3 * real, real) / result["scale"] + result["zero_point"]
    assert source["scale"] > 2 * result["scale"]
    assert (
        np.abs(model.infer({"input": CODES[None]})["output"] - wanted.clip(-128, 127)).max() < 0.8
    )
