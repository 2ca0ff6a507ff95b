"""HOOD's two encoders and four decoders."""

from collections import OrderedDict

import torch
from torch import nn

from radarc.dsp.spec import IMAGES
from radarc.models.checkpoint import Description
from radarc.models.hood.design import RECONSTRUCTIONS

_SLOPE = 0.2
# Distorted windows for each true one. A still person barely shows in the macro image, so that
# image alone cannot tell a distortion of one from the real thing.
_DISTORTED_SHARE = {
    "macro_static": 0.35,
    "macro_very_static": 0.0,
    "micro_static": 0.6,
    "micro_very_static": 0.6,
}
_MAX_NOISE = {"macro": 0.08, "micro": 0.12}


def _encoder(shape: Description) -> nn.Sequential:
    narrow, wide = shape.widths
    layers = OrderedDict(
        conv1=nn.Conv2d(1, narrow, 3, stride=2, padding=1),
        norm1=nn.BatchNorm2d(narrow),
        leaky1=nn.LeakyReLU(_SLOPE),
        conv2=nn.Conv2d(narrow, wide, 3, stride=2, padding=1),
        norm2=nn.BatchNorm2d(wide),
        leaky2=nn.LeakyReLU(_SLOPE),
        flatten=nn.Flatten(),
        dense=nn.Linear(wide * (shape.image_size // 4) ** 2, shape.latent),
        norm3=nn.BatchNorm1d(shape.latent),
    )
    return nn.Sequential(layers)


def _decoder(shape: Description) -> nn.Sequential:
    (narrow, wide), side = shape.widths, shape.image_size // 4
    layers = OrderedDict(
        dense=nn.Linear(shape.latent, wide * side**2),
        norm1=nn.BatchNorm1d(wide * side**2),
        unflatten=nn.Unflatten(1, (wide, side, side)),
        up1=nn.ConvTranspose2d(wide, wide, 3, stride=2, padding=1, output_padding=1),
        norm2=nn.BatchNorm2d(wide),
        leaky1=nn.LeakyReLU(_SLOPE),
        up2=nn.ConvTranspose2d(wide, narrow, 3, stride=2, padding=1, output_padding=1),
        norm3=nn.BatchNorm2d(narrow),
        leaky2=nn.LeakyReLU(_SLOPE),
        conv=nn.Conv2d(narrow, 1, 3, padding=1),
        sigmoid=nn.Sigmoid(),
    )
    return nn.Sequential(layers)


class Hood(nn.Module):
    """Images are (batch, 1, range, Doppler) in [0, 1)."""

    input_names, classes = IMAGES, tuple(RECONSTRUCTIONS)
    output_names = tuple(name for pairs in RECONSTRUCTIONS.values() for name in pairs)

    def __init__(self, shape: Description) -> None:
        super().__init__()
        self.encoders = nn.ModuleDict({image: _encoder(shape) for image in IMAGES})
        self.decoders = nn.ModuleDict({name: _decoder(shape) for name in self.output_names})

    def branches(self, image: str) -> list[tuple[nn.Module, float]]:
        names = (f"{image}_{name}" for name in self.classes)
        return [(self.decoders[name], _DISTORTED_SHARE[name]) for name in names]

    def max_noise(self, image: str) -> float:
        return _MAX_NOISE[image]

    def forward(self, macro: torch.Tensor, micro: torch.Tensor) -> tuple[torch.Tensor, ...]:
        latents = {"macro": self.encoders["macro"](macro), "micro": self.encoders["micro"](micro)}
        return tuple(
            self.decoders[name](latents[image])
            for pairs in RECONSTRUCTIONS.values()
            for name, image in pairs.items()
        )
