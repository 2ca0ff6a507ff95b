"""Trained networks, each with inputs to calibrate on and others to measure on."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from sklearn.datasets import load_digits, load_sample_images
from torch import nn
from torch.nn import functional

from radarc.ir.graph import Array
from radarc.models import find_family
from radarc.models.checkpoint_source import checkpoint_for
from radarc.models.data import simulated_set
from radarc.models.family import DEVELOPMENT
from radarc.models.scoring import Scorer
from radarc.models.weights import network_of

COUNT = 400
type Inputs = tuple[Array, ...]
type Case = tuple[nn.Module, Inputs, Inputs]


def family(name: str, size: str) -> Case:
    """Simulated recordings, of which none is on both sides."""
    own = find_family(name)
    checkpoint = checkpoint_for(own.design(size, own.radar, own.window_s))
    network, spec = network_of(checkpoint), own.front_end(checkpoint.description)
    windows = simulated_set(own, checkpoint.description, spec, DEVELOPMENT, share=0.5).true
    scorer = Scorer(spec, dict, network.input_names, in_float=True)
    first, second = (
        scorer.inputs(windows[windows.recording % 2 == half].at_most(COUNT).images).values()
        for half in (0, 1)
    )
    return network, *(tuple(np.moveaxis(v, -1, 1).copy() for v in side) for side in (first, second))


def digits() -> Case:
    """A depthwise-separable network, trained here on UCI's handwritten digits."""
    torch.manual_seed(0)
    data = load_digits()
    images = functional.interpolate(
        torch.tensor(data.images[:, None]).float() / 16, 16, mode="bilinear"
    )
    labels = torch.tensor(data.target)

    def unit(*arguments: int, groups: int = 1) -> list[nn.Module]:
        return [nn.Conv2d(*arguments, groups=groups), nn.BatchNorm2d(48), nn.ReLU()]

    layers = unit(1, 48, 3, 2, 1)
    for _ in range(4):
        layers += unit(48, 48, 3, 1, 1, groups=48) + unit(48, 48, 1)
    network = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(48, 10))
    optimizer = torch.optim.AdamW(network.parameters(), 3e-3)
    for batch in torch.randint(len(images) - COUNT, (500, 32)):
        optimizer.zero_grad()
        functional.cross_entropy(network(images[batch]), labels[batch]).backward()
        optimizer.step()
    return network.eval(), (images[:COUNT].numpy(),), (images[-COUNT:].numpy(),)


class _Residual(nn.Module):
    def __init__(self, before: int, width: int) -> None:
        super().__init__()
        stride = width // before
        self.conv1, self.bn1 = (
            nn.Conv2d(before, width, 3, stride, 1, bias=False),
            nn.BatchNorm2d(width),
        )
        self.conv2, self.bn2 = nn.Conv2d(width, width, 3, 1, 1, bias=False), nn.BatchNorm2d(width)
        narrowing = nn.Conv2d(before, width, 1, stride, bias=False), nn.BatchNorm2d(width)
        self.downsample = nn.Sequential(*narrowing[: 2 * (stride > 1)])

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (self.bn2(self.conv2(self.bn1(self.conv1(x)).relu())) + self.downsample(x)).relu()


def imagenet() -> Case:
    """timm's ResNet-18, on crops of scikit-learn's two photographs."""
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    network = nn.Sequential()
    stem = {"conv1": nn.Conv2d(3, 64, 7, 2, 3, bias=False), "bn1": nn.BatchNorm2d(64)}
    stem |= {"relu": nn.ReLU(), "pool": nn.MaxPool2d(3, 2, 1)}
    stages = {
        f"layer{number}": nn.Sequential(
            _Residual(max(width // 2, 64), width), _Residual(width, width)
        )
        for number, width in enumerate((64, 128, 256, 512), 1)
    }
    top = {"mean": nn.AdaptiveAvgPool2d(1), "flatten": nn.Flatten(), "fc": nn.Linear(512, 1000)}
    for name, layer in (stem | stages | top).items():
        network.add_module(name, layer)
    network.load_state_dict(
        load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    )
    photos = (np.array(load_sample_images().images) / 255 - (0.485, 0.456, 0.406)) / (
        0.229,
        0.224,
        0.225,
    )
    corners = np.random.default_rng(0).integers((2, 427 - 96, 640 - 96), size=(2 * COUNT, 3))
    crops = np.array([photos[i, y : y + 96, x : x + 96] for i, y, x in corners], np.float32)
    first, second = np.split(np.moveaxis(crops, -1, 1).copy(), 2)
    return network.eval(), (first,), (second,)


CASES: dict[str, Callable[[], Case]] = {
    "hood": partial(family, "hood", "compact"),
    "mobilenet": partial(family, "collision", "mobilenet"),
    "resnet18": imagenet,
    "digits": digits,
}
