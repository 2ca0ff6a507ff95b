"""MCROOD's encoder, and a decoder for each class."""

from itertools import pairwise

import torch
from torch import nn

from radarc.models.checkpoint import Description


def _encoder(design: Description) -> nn.Sequential:
    layers: list[nn.Module] = []
    for before, width in pairwise((1, *design.widths)):
        layers += [nn.Conv2d(before, width, 3, padding=1), nn.BatchNorm2d(width)]
        layers += [nn.ReLU(), nn.MaxPool2d(2)]
    dense = nn.Linear(design.widths[-1] * (design.image_size // 8) ** 2, design.latent)
    return nn.Sequential(*layers, nn.Flatten(), dense, nn.BatchNorm1d(design.latent))


def _decoder(design: Description) -> nn.Sequential:
    widths, side = design.widths[::-1], design.image_size // 8
    layers = [
        nn.Linear(design.latent, widths[0] * side**2),
        nn.BatchNorm1d(widths[0] * side**2),
        nn.Unflatten(1, (widths[0], side, side)),
    ]
    for before, width in pairwise((widths[0], *widths)):
        layers += [nn.ConvTranspose2d(before, width, 3, padding=1), nn.BatchNorm2d(width)]
        layers += [nn.ReLU(), nn.Upsample(scale_factor=2)]
    return nn.Sequential(*layers, nn.ConvTranspose2d(widths[-1], 1, 3, padding=1), nn.Sigmoid())


class Mcrood(nn.Module):
    """The image is (batch, 1, range, Doppler) in [0, 1)."""

    input_names = ("macro",)

    def __init__(self, design: Description) -> None:
        super().__init__()
        self.classes = design.classes
        self.output_names = tuple(f"rebuilt_{index}" for index in range(len(design.classes)))
        self.encoders = nn.ModuleDict({"macro": _encoder(design)})
        self.decoders = nn.ModuleList(_decoder(design) for _ in design.classes)

    def branches(self, image: str) -> list[tuple[nn.Module, float]]:
        return [(decoder, 0.5) for decoder in self.decoders]

    def max_noise(self, image: str) -> float:
        return 0.15

    def forward(self, macro: torch.Tensor) -> tuple[torch.Tensor, ...]:
        latent = self.encoders["macro"](macro)
        return tuple(decoder(latent) for decoder in self.decoders)
