"""The batches, augmentation and loss of a network that rebuilds images."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.nn.functional import mse_loss

from radarc.dsp.base import PIXEL_STEP
from radarc.dsp.spec import IMAGES
from radarc.models.distributed import Team
from radarc.models.family import TrainingRecipe
from radarc.models.labelled import Labelled, TrainingSet
from radarc.models.training import Curve, Run, fit


def train_autoencoder(network: Any, data: TrainingSet, recipe: TrainingRecipe, run: Run) -> Curve:
    """The network has an encoder for each image.

    Its `branches` are each class's decoder, and how many distorted windows go with a true one. Up
    to `max_noise` is added, which keeps an encoder from telling distortions by their fine texture.
    """

    def loss_on(windows: Labelled) -> Callable[[], torch.Tensor]:
        true = [torch.from_numpy(windows.images[windows.label == name]) for name in network.classes]
        return partial(
            _loss, network, true, torch.from_numpy(data.distorted), recipe.batch, run.team
        )

    def optimizer() -> torch.optim.Optimizer:
        return torch.optim.Adamax(network.parameters(), recipe.learning_rate, foreach=True)

    validation = None if data.validation is None else loss_on(data.validation)
    return fit(network, optimizer, loss_on(data.true), recipe.steps, run, validation)


def _loss(
    network: Any, true: list[torch.Tensor], distorted: torch.Tensor, batch: int, team: Team
) -> torch.Tensor:
    """The sum of the decoders' MSEs. A distorted window's target is a blank white image."""

    def ours(count: int) -> int:
        return len(range(team.rank, count, team.size))

    total = torch.zeros((), device=team.device)
    for image in network.input_names:
        decoders, shares = zip(*network.branches(image), strict=True)
        extra = [round(batch * share) * bool(len(distorted)) for share in shares]
        counts = [batch] * len(true) + [max(extra)]
        drawn = [
            pool[torch.randint(max(len(pool), 1), (count,)), IMAGES.index(image)]
            for pool, count in zip([*true, distorted], counts, strict=True)
        ]
        whole = _augment(torch.cat(drawn))
        noise = network.max_noise(image) * torch.rand(len(whole), 1, 1, 1) * torch.randn_like(whole)
        share = torch.cat(
            [part[team.rank :: team.size] for part in torch.arange(len(whole)).split(counts)]
        )
        inputs, noisy = whole[share].to(team.device), (whole + noise)[share].to(team.device)
        counts = list(map(ours, counts))
        *latents, distorted_latents = network.encoders[image](noisy).split(counts)
        for decoder, latent, clean, count in zip(
            decoders, latents, inputs.split(counts), map(ours, extra), strict=False
        ):
            rebuilt = decoder(torch.cat([latent, distorted_latents[:count]]))
            total = total + mse_loss(rebuilt, torch.cat([clean, torch.ones_like(inputs[:count])]))
    return total


def _augment(codes: torch.Tensor) -> torch.Tensor:
    """A random affine map of range, a Doppler flip and a contrast scaling, as (N, 1, H, W)."""
    count, size, _ = codes.shape

    def uniform(reach: float) -> torch.Tensor:
        return reach * (2 * torch.rand(count, 1) - 1)

    rows = (torch.arange(size) * (1 + uniform(0.05)) + uniform(4)).round().clamp(0, size - 1)
    images = codes[torch.arange(count)[:, None], rows.long()].float()
    # Rest is column size / 2, so the mirror image is one column along.
    images = torch.where(torch.rand(count, 1, 1) < 0.5, images, images.flip(-1).roll(1, -1))
    images -= images.amin((1, 2), keepdim=True)
    images /= images.amax((1, 2), keepdim=True).clamp(min=1)
    return (images ** uniform(0.1).exp()[..., None] * (1 - PIXEL_STEP))[:, None]
