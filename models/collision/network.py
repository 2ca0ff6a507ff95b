"""The collision classifiers, and their training. Each gives one logit."""

from itertools import pairwise

import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits

from radarc.dsp.base import PIXEL_STEP
from radarc.models.checkpoint import Description
from radarc.models.collision.labels import COLLISION, best_f1
from radarc.models.family import TrainingRecipe
from radarc.models.labelled import TrainingSet
from radarc.models.training import Curve, Run, fit

_LOGIT_LIMIT = 12.0  # Beyond it the int8 output would only get coarser.
_GAIN_CODES = 8  # 3 dB
_VALIDATED_PIXELS = 1 << 23
# MobileNetV3-Small: kernel, expansion, width, stride, squeeze-and-excite, hard-swish.
_INVERTED = (
    (3, 16, 16, 2, True, False),
    (3, 72, 24, 2, False, False),
    (3, 88, 24, 1, False, False),
    (5, 96, 40, 2, True, True),
    *[(5, 240, 40, 1, True, True)] * 2,
    (5, 120, 48, 1, True, True),
    (5, 144, 48, 1, True, True),
    (5, 288, 96, 2, True, True),
    *[(5, 576, 96, 1, True, True)] * 2,
)


def _conv(before: int, width: int, kernel: int, stride: int = 1, groups: int = 1) -> nn.Sequential:
    layer = nn.Conv2d(before, width, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(width))


class _Residual(nn.Module):
    def __init__(self, branch: nn.Module, shortcut: nn.Module) -> None:
        super().__init__()
        self.branch, self.shortcut = branch, shortcut

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.branch(x) + self.shortcut(x)


class _Excite(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        narrow = -(-width // 32) * 8
        squeeze = (nn.AdaptiveAvgPool2d(1), nn.Conv2d(width, narrow, 1), nn.ReLU())
        self.gate = nn.Sequential(*squeeze, nn.Conv2d(narrow, width, 1), nn.Hardsigmoid())

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x * self.gate(x)


def _compact(design: Description) -> list[nn.Module]:
    """It flattens rather than pools, because where an echo lies is what matters."""
    layers: list[nn.Module] = []
    for index, (before, width) in enumerate(pairwise((1, *design.widths))):
        layers += [_conv(before, width, 3, 2 if index else 1), nn.ReLU()]
    features = design.widths[-1] * (design.image_size >> len(design.widths) - 1) ** 2
    return [*layers, nn.Flatten(), nn.Linear(features, design.latent), nn.ReLU()]


def _resnet18(design: Description) -> list[nn.Module]:
    layers = [_conv(1, design.widths[0], 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    for before, width in pairwise([design.widths[0], *sorted(design.widths * 2)]):
        stride = 1 if before == width else 2
        branch = nn.Sequential(_conv(before, width, 3, stride), nn.ReLU(), _conv(width, width, 3))
        shortcut = nn.Identity() if stride == 1 else _conv(before, width, 1, stride)
        layers += [_Residual(branch, shortcut), nn.ReLU()]
    return [*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten()]


def _mobilenet(design: Description) -> list[nn.Module]:
    before, last = design.widths
    layers = [_conv(1, before, 3, 2), nn.Hardswish()]
    for kernel, expanded, width, stride, excites, swishes in _INVERTED:
        activation = nn.Hardswish if swishes else nn.ReLU
        block = nn.Sequential(
            *[_conv(before, expanded, 1), activation()] * (expanded != before),
            _conv(expanded, expanded, kernel, stride, expanded),
            activation(),
            *[_Excite(expanded)] * excites,
            _conv(expanded, width, 1),
        )
        layers.append(_Residual(block, nn.Identity()) if (stride, before) == (1, width) else block)
        before = width
    layers += [_conv(before, last, 1), nn.Hardswish(), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    return [*layers, nn.Linear(last, design.latent), nn.Hardswish()]


_BODIES = {"compact": _compact, "paper": _resnet18, "mobilenet": _mobilenet}


class CollisionNetwork(nn.Module):
    input_names, output_names = ("matrix",), ("logit",)

    def __init__(self, design: Description) -> None:
        super().__init__()
        self.size = design.size
        self.layers = nn.Sequential(*_BODIES[design.size](design), nn.Linear(design.latent, 1))

    def forward(self, matrix: torch.Tensor) -> tuple[torch.Tensor]:
        return (self.layers(matrix).clamp(-_LOGIT_LIMIT, _LOGIT_LIMIT),)


def train_classifier(
    network: CollisionNetwork, data: TrainingSet, recipe: TrainingRecipe, run: Run
) -> Curve:
    """Each class weighs in inversely to its share, and the weights with the best F1 are kept."""
    images, truth = (
        torch.from_numpy(data.true.images),
        torch.from_numpy(data.true.label == COLLISION),
    )
    weights = (len(truth) / (2 * torch.bincount(truth.long(), minlength=2).clamp(min=1)))[
        truth.long()
    ]

    def logits(codes: torch.Tensor) -> torch.Tensor:
        return network.layers((codes + 128.0) * PIXEL_STEP)[:, 0]

    def loss() -> torch.Tensor:
        drawn = torch.randint(len(images), (recipe.batch,))
        gains = torch.randint(-_GAIN_CODES, _GAIN_CODES + 1, (recipe.batch, 1, 1, 1))
        batch = ((images[drawn] + gains).clamp(-128, 127), truth[drawn].float(), weights[drawn])
        codes, wanted, weight = map(run.team.share, batch)
        return binary_cross_entropy_with_logits(logits(codes), wanted, weight)

    def shortfall() -> torch.Tensor:
        assert data.validation is not None
        windows = data.validation.at_most(_VALIDATED_PIXELS // data.validation.images[0].size)
        parts = torch.from_numpy(windows.images).split(256)
        found = torch.cat([logits(part.to(run.team.device)).cpu() for part in parts])
        return torch.tensor(1 - best_f1(found.numpy(), windows.label == COLLISION)[0])

    def optimizer() -> torch.optim.Optimizer:
        kind = torch.optim.RMSprop if network.size == "mobilenet" else torch.optim.Adam
        return kind(network.parameters(), recipe.learning_rate, foreach=True)

    return fit(network, optimizer, loss, recipe.steps, run, shortfall, keep_best=True)
