"""HOOD's batches, augmentation and loss."""

from __future__ import annotations

import numpy as np
import torch
from torch.nn.functional import mse_loss

from radarc.dsp.spec import IMAGES, PIXEL_STEP, FrontEnd
from radarc.models.examples import simulated_examples
from radarc.models.hood.design import RECONSTRUCTIONS, Recipe
from radarc.models.hood.distortions import DISTORTIONS
from radarc.models.hood.network import Hood
from radarc.models.hood.scenes import CLASSES, label, training_scenes
from radarc.models.training import fit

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


def train_on_simulator(network: Hood, spec: FrontEnd, recipe: Recipe) -> None:
    scenes = training_scenes(recipe.recordings, spec.window_s)
    changes = [() if "walking" in scene.people else DISTORTIONS for scene in scenes]
    examples = simulated_examples("training recordings", scenes, spec, changes)
    labels = np.array([label(scene) for scene in scenes])[examples.scene]
    true = [
        torch.from_numpy(examples.images[(labels == name) & ~examples.distorted])
        for name in CLASSES
    ]
    distorted = torch.from_numpy(examples.images[examples.distorted])
    optimizer = torch.optim.Adamax(network.parameters(), recipe.learning_rate, foreach=True)
    fit(network, optimizer, lambda: _loss(network, true, distorted, recipe.batch), recipe.steps)


def _loss(
    network: Hood, true: list[torch.Tensor], distorted: torch.Tensor, batch: int
) -> torch.Tensor:
    """The sum of the four decoders' MSEs. A distorted window's target is a blank white image."""
    total = torch.zeros(())
    for channel, image in enumerate(IMAGES):
        outputs = [o for pairs in RECONSTRUCTIONS.values() for o, i in pairs.items() if i == image]
        extra = [round(batch * _DISTORTED_SHARE[output]) for output in outputs]
        counts = [batch] * len(true) + [max(extra)]
        drawn = [
            pool[torch.randint(len(pool), (count,)), channel]
            for pool, count in zip([*true, distorted], counts, strict=True)
        ]
        inputs = _augment(torch.cat(drawn))
        noise = _MAX_NOISE[image] * torch.rand(len(inputs), 1, 1, 1) * torch.randn_like(inputs)
        *latents, distorted_latents = network.encoders[image](inputs + noise).split(counts)
        for output, latent, clean, count in zip(
            outputs, latents, inputs.split(counts), extra, strict=False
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
