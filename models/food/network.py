"""FOOD's encoder and common leaf, and each person's decoder and private leaf."""

from itertools import pairwise

import torch
from torch import nn

from radarc.dsp.raw import RawFrames
from radarc.models.checkpoint import Description
from radarc.models.food.family import compared_names


def flat(images: torch.Tensor) -> torch.Tensor:
    """Channels last, as the frame and the C have them."""
    return images.permute(0, 2, 3, 1).flatten(1)


def _leaf(features: int, latent: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(features, latent), nn.ReLU(), nn.Linear(latent, features))


class Food(nn.Module):
    input_names = ("frame",)

    def __init__(self, design: Description, spec: RawFrames) -> None:
        super().__init__()
        self.spec = spec
        self.classes, rx = design.classes, spec.radar.rx
        self.output_names = tuple(
            name for pair in compared_names(len(self.classes)) for name in pair if name != "frame"
        )
        self.shape = spec.shape_by_antenna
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
        return flat(self.finals[person](inner)), (own := flat(inner)), self.leaves[person](own)

    def forward(self, frame: torch.Tensor) -> tuple[torch.Tensor, ...]:
        shared = flat(features := self.encode(frame))
        own = [self.decode(person, features) for person in range(len(self.classes))]
        leaves = (tensor for _, *pair in own for tensor in pair)
        return (shared, self.common(shared), *(rebuilt for rebuilt, *_ in own), *leaves)
