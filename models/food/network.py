"""FOOD's encoder and common leaf, each person's decoder and private leaf, and their training."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import nn
from torch.nn.functional import mse_loss

from radarc.dsp.raw import RawFrames
from radarc.models.checkpoint import Description
from radarc.models.family import Recipe
from radarc.models.food.family import compared_names
from radarc.models.labelled import Labelled, TrainingSet
from radarc.models.training import Curve, Run, fit

_SLOPE = 0.2


def _flat(images: torch.Tensor) -> torch.Tensor:
    """Channels last, as the frame and the C have them."""
    return images.permute(0, 2, 3, 1).flatten(1)


def _leaf(features: int, latent: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(features, latent), nn.LeakyReLU(_SLOPE), nn.Linear(latent, features)
    )


class Food(nn.Module):
    input_names = ("frame",)

    def __init__(self, design: Description, spec: RawFrames) -> None:
        super().__init__()
        self.classes, rx = design.classes, spec.radar.rx
        self.output_names = tuple(
            name for pair in compared_names(len(self.classes)) for name in pair if name != "frame"
        )
        self.shape = (spec.image_shape[0], spec.image_shape[1] // rx, rx)
        # Each layer halves the samples, and the chirps as long as there are several.
        sizes = [self.shape[:2]]
        for _ in design.widths:
            sizes.append((-(-sizes[-1][0] // 2), -(-sizes[-1][1] // 2)))
        kernel, padding = ((3, 3), (1, 1)) if self.shape[0] > 1 else ((1, 3), (0, 1))
        encoder: list[nn.Module] = []
        for before, width in pairwise((rx, *design.widths)):
            encoder += [nn.Conv2d(before, width, kernel, 2, padding), nn.BatchNorm2d(width)]
            encoder.append(nn.LeakyReLU(_SLOPE))
        self.encoder = nn.Sequential(*encoder)

        def up(before: int, width: int, level: int) -> nn.Module:
            extra = (1 - sizes[level][0] % 2, 1 - sizes[level][1] % 2)
            return nn.ConvTranspose2d(before, width, kernel, 2, padding, extra)

        def decoder() -> nn.Sequential:
            layers: list[nn.Module] = []
            for level in range(len(design.widths) - 1, 0, -1):
                before, width = design.widths[level], design.widths[level - 1]
                layers += [up(before, width, level), nn.BatchNorm2d(width), nn.LeakyReLU(_SLOPE)]
            return nn.Sequential(*layers)

        def features(level: int) -> int:
            return design.widths[level - 1] * sizes[level][0] * sizes[level][1]

        self.common = _leaf(features(len(design.widths)), 2 * design.latent)
        self.decoders = nn.ModuleList(decoder() for _ in self.classes)
        self.finals = nn.ModuleList(up(design.widths[0], rx, 0) for _ in self.classes)
        self.leaves = nn.ModuleList(_leaf(features(1), design.latent) for _ in self.classes)

    def encode(self, frame: torch.Tensor) -> torch.Tensor:
        return self.encoder(frame.reshape(-1, *self.shape).permute(0, 3, 1, 2))

    def decode(self, person: int, features: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """The rebuilt frame, and the private leaf's input and output."""
        inner = self.decoders[person](features)
        return _flat(self.finals[person](inner)), (flat := _flat(inner)), self.leaves[person](flat)

    def forward(self, frame: torch.Tensor) -> tuple[torch.Tensor, ...]:
        flat = _flat(features := self.encode(frame))
        own = [self.decode(person, features) for person in range(len(self.classes))]
        leaves = (tensor for _, *pair in own for tensor in pair)
        return (flat, self.common(flat), *(rebuilt for rebuilt, *_ in own), *leaves)


def train_food(
    network: Food, data: TrainingSet, recipe: Recipe, run: Run, only: int | None = None
) -> Curve:
    """With `only`, that person's decoder and leaf are all that changes."""
    people = range(len(network.classes)) if only is None else [only]
    trained: nn.Module = network
    if only is not None:
        network.eval().requires_grad_(False).to(run.team.device)
        own = (network.decoders[only], network.finals[only], network.leaves[only])
        trained = nn.ModuleList(own).requires_grad_(True)

    def loss_on(windows: Labelled) -> Callable[[], torch.Tensor]:
        pools = [
            torch.from_numpy(windows.images[windows.label == network.classes[p]]) for p in people
        ]

        def loss() -> torch.Tensor:
            """The paper's: the common leaf's, and for each person a main and a private one."""
            drawn = (run.team.share(p[torch.randint(len(p), (recipe.batch,))]) for p in pools)
            frames = torch.cat(list(drawn)) * RawFrames.pixel[0]
            features = network.encode(frames)
            total = len(people) * mse_loss(network.common(_flat(features)), _flat(features))
            parts = zip(people, frames.chunk(len(people)), features.chunk(len(people)), strict=True)
            for person, frame, encoded in parts:
                rebuilt, inner, leaf = network.decode(person, encoded)
                total = total + mse_loss(rebuilt, frame.flatten(1)) + mse_loss(leaf, inner)
            return total

        return loss

    def optimizer() -> torch.optim.Optimizer:
        return torch.optim.Adamax(trained.parameters(), recipe.learning_rate, foreach=True)

    validation = None if data.validation is None else loss_on(data.validation)
    curve = fit(trained, optimizer, loss_on(data.true), recipe.steps, run, validation)
    network.cpu()
    return curve
