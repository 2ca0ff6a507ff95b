"""FOOD's encoder and common leaf, each person's decoder and private leaf, and their training."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import torch
from torch import nn
from torch.nn.functional import softplus

from radarc.dsp.raw import RawFrames
from radarc.ir.graph import Array
from radarc.models.checkpoint import Description
from radarc.models.distributed import Team
from radarc.models.family import OOD, Recipe
from radarc.models.food.family import compared_names
from radarc.models.labelled import Labelled, TrainingSet
from radarc.models.training import Curve, Run, fit

_WHITENING_FLOOR, _INPUT_NOISE = 3e-4, 0.03
# A person's own errors are pushed below this, and their errors on anything else above.
_BOUNDARY, _SHARPNESS, _BOUNDARY_WEIGHT = math.exp(-2), 2.0, 2.0
_IMPOSTORS = 2  # for each of one person's frames


def _flat(images: torch.Tensor) -> torch.Tensor:
    """Channels last, as the frame and the C have them."""
    return images.permute(0, 2, 3, 1).flatten(1)


def _leaf(features: int, latent: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(features, latent), nn.ReLU(), nn.Linear(latent, features))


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
            encoder.append(nn.ReLU())
        self.encoder = nn.Sequential(*encoder)
        values = spec.image_shape[1]
        self.whiten = nn.Linear(values, values, bias=False) if spec.near_only else nn.Identity()
        self.whiten.requires_grad_(False)
        # How far a beat tone's phase turns between an image's samples, for each metre.
        stride = spec.near_stride if spec.near_only else 1
        self.radians_per_m = (
            2 * math.pi * stride / (spec.radar.samples * spec.radar.range_resolution_m)
        )

        def up(before: int, width: int, level: int) -> nn.Module:
            extra = (1 - sizes[level][0] % 2, 1 - sizes[level][1] % 2)
            return nn.ConvTranspose2d(before, width, kernel, 2, padding, extra)

        def decoder() -> nn.Sequential:
            layers: list[nn.Module] = []
            for level in range(len(design.widths) - 1, 0, -1):
                before, width = design.widths[level], design.widths[level - 1]
                layers += [up(before, width, level), nn.BatchNorm2d(width), nn.ReLU()]
            return nn.Sequential(*layers)

        def features(level: int) -> int:
            return design.widths[level - 1] * sizes[level][0] * sizes[level][1]

        self.common = _leaf(features(len(design.widths)), 2 * design.latent)
        self.decoders = nn.ModuleList(decoder() for _ in self.classes)
        self.finals = nn.ModuleList(up(design.widths[0], rx, 0) for _ in self.classes)
        self.leaves = nn.ModuleList(_leaf(features(1), design.latent) for _ in self.classes)

    def encode(self, frame: torch.Tensor) -> torch.Tensor:
        return self.encoder(
            self.whiten(frame.flatten(1)).reshape(-1, *self.shape).permute(0, 3, 1, 2)
        )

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
    if only is None and isinstance(network.whiten, nn.Linear):
        network.whiten.weight.data = _whitening(data.true.images[data.true.label != OOD])
    if only is not None:
        network.eval().requires_grad_(False).to(run.team.device)
        own = (network.decoders[only], network.finals[only], network.leaves[only])
        trained = nn.ModuleList(own).requires_grad_(True)

    def loss_on(windows: Labelled) -> Callable[[], torch.Tensor]:
        pools = [
            torch.from_numpy(windows.images[windows.label == name]) for name in network.classes
        ]
        pools = [pool for index, pool in enumerate(pools) if index in people or len(pool)]
        return partial(_loss, network, pools, people, recipe.batch, run.team)

    def optimizer() -> torch.optim.Optimizer:
        return torch.optim.Adamax(trained.parameters(), recipe.learning_rate, foreach=True)

    validation = None if data.validation is None else loss_on(data.validation)
    curve = fit(trained, optimizer, loss_on(data.true), recipe.steps, run, validation)
    network.cpu()
    return curve


def _whitening(images: Array) -> torch.Tensor:
    """The forehead's echo has nearly all the power, and what tells faces apart is in the rest."""
    frames = torch.from_numpy(images).flatten(1) * RawFrames.pixel[0]
    powers, axes = torch.linalg.eigh(frames.T @ frames / len(frames))
    matrix = axes * (powers + _WHITENING_FLOOR * powers.sum()).rsqrt() @ axes.T
    # Rounding it later would let the strong echo back in, so it is on int8's steps from the start.
    steps = matrix.abs().amax(1, keepdim=True) / 127
    return (matrix / steps).round() * steps


def _objects(network: Food, count: int) -> torch.Tensor:
    """No face: one echo from further away, or else noise."""
    chirps, samples, rx = network.shape
    turns = torch.empty(count, 1, 1, 1).uniform_(0.4, 1.3) * network.radians_per_m
    tone = torch.cos(
        turns * torch.arange(samples)[:, None] + 2 * math.pi * torch.rand(count, 1, 1, rx)
    )
    either = torch.where(
        torch.rand(count, 1, 1, 1) < 0.8, tone, torch.randn(count, chirps, samples, rx)
    )
    return (either * torch.empty(count, 1, 1, 1).uniform_(-2, 1).exp()).reshape(
        count, 1, chirps, -1
    )


def _impostors(frames: torch.Tensor, rx: int) -> torch.Tensor:
    """Nobody's faces: two mixed, at another strength, and some with their antennas swapped."""
    count = len(frames)
    mixed = frames + torch.rand(count, 1, 1, 1) * frames[torch.randperm(count)]
    by_antenna = (
        mixed.reshape(count, -1, rx)
        * (0.4 * torch.randn(count, 1, 1) + 0.2 * torch.randn(count, 1, rx)).exp()
    )
    order = torch.where(
        torch.rand(count, 1) < 0.5, torch.rand(count, rx).argsort(), torch.arange(rx)
    )
    return by_antenna.gather(2, order[:, None].expand_as(by_antenna)).reshape(frames.shape)


def _loss(
    network: Food, pools: list[torch.Tensor], people: Sequence[int], batch: int, team: Team
) -> torch.Tensor:
    """The paper's losses, and one that keeps each person's errors high on everybody else."""
    drawn = torch.cat([pool[torch.randint(len(pool), (batch,))] for pool in pools])
    true = drawn * RawFrames.pixel[0] * torch.randn(len(drawn), 1, 1, 1).sign()
    false = _impostors(true, network.shape[2])[torch.randperm(len(true))[: batch * _IMPOSTORS]]
    false = torch.cat([false, _objects(network, batch // 4)])
    owners = torch.cat(
        [torch.arange(len(pools)).repeat_interleave(batch), torch.full((len(false),), -1)]
    )
    frames, owners = team.share(torch.cat([true, false])), team.share(owners)

    def error(found: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
        return (found - wanted).square().mean(1)

    features = network.encode(frames + _INPUT_NOISE * torch.randn_like(frames))
    common = error(network.common(_flat(features)), _flat(features))
    total = len(people) * common[owners >= 0].mean()
    for person in people:
        rebuilt, inner, leaf = network.decode(person, features)
        main, private = error(rebuilt, frames.flatten(1)), error(leaf, inner)
        own = owners == (person if len(people) > 1 else len(pools) - 1)
        total = total + (main + private)[own].mean()
        for score in (common + private, main + private):
            doubt = _SHARPNESS * (score / _BOUNDARY).log()
            total = total + _BOUNDARY_WEIGHT * (
                softplus(doubt[own]).mean() + softplus(-doubt[~own]).mean()
            )
    return total
