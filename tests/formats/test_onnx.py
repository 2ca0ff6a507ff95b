import io
import warnings

import numpy as np
import onnx
import pytest
import torch
from torch import nn

from radarc.errors import InputError
from radarc.formats.onnx_reader import read_onnx
from radarc.ops import ChannelAffine, Transpose
from radarc.passes import simplify


def through_onnx(network, x):
    """The TorchScript exporter, unfolded, leaves the batch normalisations to our passes."""
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network, (x[:1],), file, dynamo=False, do_constant_folding=False, input_names=["x"]
        )
    return read_onnx(onnx.load_from_string(file.getvalue()))


@pytest.mark.parametrize(
    "layers",
    [
        lambda: [nn.Conv2d(3, 5, (3, 2), (2, 1), (1, 0)), nn.BatchNorm2d(5), nn.LeakyReLU(0.3)],
        lambda: [
            nn.ConvTranspose2d(3, 4, 3, (2, 3), (1, 2), (1, 2)),
            nn.BatchNorm2d(4),
            nn.Sigmoid(),
        ],
        lambda: [
            nn.Conv2d(3, 2, 3),
            nn.LeakyReLU(),
            nn.Flatten(),
            nn.Linear(48, 7),
            nn.BatchNorm1d(7),
        ],
    ],
)
def test_the_float_graph_equals_pytorch(layers):
    torch.manual_seed(0)
    network, x = nn.Sequential(*layers()), torch.randn(4, 3, 6, 8)
    for parameter in network.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    network(3 * x + 1)  # moves the running statistics
    expected = network.eval()(x).detach().numpy()
    graph = simplify(through_onnx(network, x))
    (found,) = graph.predict({"x": np.moveaxis(x.numpy(), 1, -1)}).values()
    np.testing.assert_allclose(np.moveaxis(found, -1, 1), expected, atol=1e-5)
    assert not any(isinstance(node.op, ChannelAffine | Transpose) for node in graph.nodes)


@pytest.mark.parametrize(
    ("layer", "cause"),
    [
        (nn.Tanh(), "Tanh"),
        (nn.Conv2d(3, 3, 3, groups=3), "group"),
        (nn.Conv2d(3, 3, 2, dilation=2), "dilations"),
    ],
)
def test_what_cannot_be_compiled_is_named(layer, cause):
    with pytest.raises(InputError, match=cause):
        through_onnx(layer, torch.zeros(1, 3, 6, 8))
