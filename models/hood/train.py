"""HOOD's batches, augmentation and loss."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import torch
from torch.nn.functional import mse_loss

from radarc.dsp.spec import IMAGES, PIXEL_STEP
from radarc.errors import InputError
from radarc.models.distributed import Team
from radarc.models.hood.data import TrainingSet
from radarc.models.hood.design import RECONSTRUCTIONS, Recipe
from radarc.models.hood.network import Hood
from radarc.models.hood.scenes import CLASSES
from radarc.models.labelled import Labelled
from radarc.models.training import Curve, Run, fit

# Distorted windows for each true one. A still person barely shows in the macro image, so that
# image alone cannot tell a distortion of one from the real thing.
_DISTORTED_SHARE = {
    "macro_static": 0.35,
    "macro_very_static": 0.0,
    "micro_static": 0.6,
    "micro_very_static": 0.6,
}
# Noise keeps the encoders from telling distortions by their fine texture.
_MAX_NOISE = {"macro": 0.08, "micro": 0.12}


def train_network(network: Hood, data: TrainingSet, recipe: Recipe, run: Run) -> Curve:
    if run.team.size > recipe.batch // 2:
        raise InputError(
            f"A batch of {recipe.batch} keeps at most {recipe.batch // 2} processes busy. Start "
            "fewer."
        )

    def loss_on(windows: Labelled) -> Callable[[], torch.Tensor]:
        true = [torch.from_numpy(windows.images[windows.label == name]) for name in CLASSES]
        return partial(
            _loss, network, true, torch.from_numpy(data.distorted), recipe.batch, run.team
        )

    def optimizer() -> torch.optim.Optimizer:
        return torch.optim.Adamax(network.parameters(), recipe.learning_rate, foreach=True)

    validation = None if data.validation is None else loss_on(data.validation)
    return fit(network, optimizer, loss_on(data.true), recipe.steps, run, validation)


def _loss(
    network: Hood, true: list[torch.Tensor], distorted: torch.Tensor, batch: int, team: Team
) -> torch.Tensor:
    """The sum of the four decoders' MSEs. A distorted window's target is a blank white image."""

    def ours(count: int) -> int:
        return len(range(team.rank, count, team.size))

    total = torch.zeros((), device=team.device)
    for channel, image in enumerate(IMAGES):
        outputs = [o for pairs in RECONSTRUCTIONS.values() for o, i in pairs.items() if i == image]
        extra = [round(batch * _DISTORTED_SHARE[output]) for output in outputs]
        counts = [batch] * len(true) + [max(extra)]
        drawn = [
            pool[torch.randint(len(pool), (count,)), channel]
            for pool, count in zip([*true, distorted], counts, strict=True)
        ]
        whole = _augment(torch.cat(drawn))
        noise = _MAX_NOISE[image] * torch.rand(len(whole), 1, 1, 1) * torch.randn_like(whole)
        share = torch.cat(
            [part[team.rank :: team.size] for part in torch.arange(len(whole)).split(counts)]
        )
        inputs, noisy = whole[share].to(team.device), (whole + noise)[share].to(team.device)
        counts = list(map(ours, counts))
        *latents, distorted_latents = network.encoders[image](noisy).split(counts)
        for output, latent, clean, count in zip(
            outputs, latents, inputs.split(counts), map(ours, extra), strict=False
        ):
            rebuilt = network.decoders[output](torch.cat([latent, distorted_latents[:count]]))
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
