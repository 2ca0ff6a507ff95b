"""The methods that the papers compare with. A low score means a known class, as a head's does."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from sklearn.covariance import LedoitWolf
from torch import nn

from radarc.dsp.base import Spec
from radarc.dsp.range_doppler import RangeDoppler
from radarc.ir.graph import Array
from radarc.models.checkpoint_source import seeded
from radarc.models.collision.baselines import collision_baselines
from radarc.models.labelled import Labelled
from radarc.models.training import Run, fit
from radarc.storage import digest

_STEPS, _BATCH, _WIDTHS, _FEATURES = 600, 64, (16, 32, 32), 64
_ODIN_TEMPERATURE, _ODIN_STEP = 1000.0, 0.0014


def baseline_scores(
    spec: Spec, classes: Sequence[str], training: Labelled, windows: Labelled
) -> dict[str, Array]:
    if isinstance(spec, RangeDoppler):
        return collision_baselines(spec, training, windows)
    found = {"motion energy": -windows.contrast}
    if len(classes) < 2:
        return found
    known = training[np.isin(training.label, classes)]
    return found | _classifier_scores(
        known.images, np.unique(known.label, return_inverse=True)[1], windows.images
    )


def _floats(images: Array | torch.Tensor) -> torch.Tensor:
    return torch.as_tensor(images) / 128.0


def _classifier(images: Array, targets: Array) -> nn.Sequential:
    """A small stand-in for the papers' ResNets. Its last layer reads the features."""
    layers: list[nn.Module] = []
    for before, width in pairwise((images.shape[1], *_WIDTHS)):
        layers += [nn.Conv2d(before, width, 3, 2, 1), nn.BatchNorm2d(width), nn.ReLU()]
    body = nn.Sequential(*layers, nn.Flatten())
    dense = nn.Linear(body(_floats(images[:2])).shape[1], _FEATURES)
    network = nn.Sequential(body, dense, nn.ReLU(), nn.Linear(_FEATURES, int(targets.max()) + 1))
    run, inputs, wanted = (
        Run(digest(images.tobytes())),
        torch.from_numpy(images),
        torch.from_numpy(targets),
    )

    def loss() -> torch.Tensor:
        drawn = torch.randint(len(inputs), (_BATCH,))
        logits = network(run.team.share(_floats(inputs[drawn])))
        return nn.functional.cross_entropy(logits, run.team.share(wanted[drawn]))

    fit(network, lambda: torch.optim.Adam(network.parameters(), 3e-3), loss, _STEPS, run)
    return network.requires_grad_(False)


def _classifier_scores(training: Array, targets: Array, images: Array) -> dict[str, Array]:
    with seeded(0):
        network = _classifier(training, targets)

    def features(own: Array) -> Array:
        return torch.cat(
            [network[:-1](_floats(part)) for part in torch.from_numpy(own).split(256)]
        ).numpy()

    def odin(part: torch.Tensor) -> torch.Tensor:
        """The input takes a small step towards more confidence first."""
        x = _floats(part).requires_grad_()
        (network(x) / _ODIN_TEMPERATURE).log_softmax(1).amax(1).sum().backward()
        assert x.grad is not None
        moved = network(x.detach() + _ODIN_STEP * x.grad.sign())
        return (moved.double() / _ODIN_TEMPERATURE).softmax(1).amax(1)

    known, found = features(training), features(images)
    logits = network[-1](torch.from_numpy(found)).double()
    means = np.stack([known[targets == index].mean(axis=0) for index in range(logits.shape[1])])
    spread = LedoitWolf(assume_centered=True).fit(known - means[targets])
    return {
        "MSP": -logits.softmax(1).amax(1).numpy(),
        "ODIN": -torch.cat([odin(part) for part in torch.from_numpy(images).split(256)]).numpy(),
        "energy": -logits.logsumexp(1).numpy(),
        "MaxLogit": -logits.amax(1).numpy(),
        "Mahalanobis": np.min([spread.mahalanobis(found - mean) for mean in means], axis=0),
    }
