"""FOOD's losses, and its training."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import nn
from torch.nn.functional import softplus

from radarc.dsp.raw import RawFrames
from radarc.ir.graph import Array
from radarc.models.distributed import Team
from radarc.models.family import OOD, TrainingRecipe
from radarc.models.food.family import BOUNDARY
from radarc.models.food.network import Food, flat
from radarc.models.food.variations import Variations
from radarc.models.labelled import Labelled, TrainingSet
from radarc.models.training import Curve, Run, fit

_WHITENING_FLOOR, _INPUT_NOISE = 3e-4, 0.03
_SHARPNESS, _BOUNDARY_WEIGHT = 2.0, 2.0
_IMPOSTORS = 2  # for each of one person's frames


def train_food(
    network: Food, data: TrainingSet, recipe: TrainingRecipe, run: Run, only: int | None = None
) -> Curve:
    """With `only`, that person's decoder and leaf are all that changes."""
    people = range(len(network.classes)) if only is None else [only]
    trained: nn.Module = network
    vary = Variations(network.spec)
    if only is None and isinstance(network.whiten, nn.Linear):
        network.whiten.weight.data = _whitening(data.true.images[data.true.label != OOD], vary)
    if only is not None:
        network.eval().requires_grad_(False).to(run.team.device)
        own = (network.decoders[only], network.finals[only], network.leaves[only])
        trained = nn.ModuleList(own).requires_grad_(True)

    def loss_on(windows: Labelled) -> Callable[[], torch.Tensor]:
        pools = [
            torch.from_numpy(windows.images[windows.label == name]) for name in network.classes
        ]
        pools = [pool for index, pool in enumerate(pools) if index in people or len(pool)]
        return partial(_loss, network, vary, pools, people, recipe.batch, run.team)

    def optimizer() -> torch.optim.Optimizer:
        return torch.optim.Adamax(trained.parameters(), recipe.learning_rate, foreach=True)

    validation = None if data.validation is None else loss_on(data.validation)
    curve = fit(trained, optimizer, loss_on(data.true), recipe.steps, run, validation)
    network.cpu()
    return curve


def _whitening(images: Array, vary: Variations) -> torch.Tensor:
    """The forehead's echo has nearly all the power, and what tells faces apart is in the rest."""
    frames = vary.another_sitting(torch.from_numpy(images) * RawFrames.pixel[0]).flatten(1)
    powers, axes = torch.linalg.eigh(frames.T @ frames / len(frames))
    matrix = axes * (powers + _WHITENING_FLOOR * powers.sum()).rsqrt() @ axes.T
    # Rounding it later would let the strong echo back in, so it is on int8's steps from the start.
    steps = matrix.abs().amax(1, keepdim=True) / 127
    return (matrix / steps).round() * steps


def _loss(
    network: Food,
    vary: Variations,
    pools: list[torch.Tensor],
    people: Sequence[int],
    batch: int,
    team: Team,
) -> torch.Tensor:
    """The paper's losses, and one that keeps each person's errors high on everybody else."""
    drawn = torch.cat([pool[torch.randint(len(pool), (batch,))] for pool in pools])
    true = vary.another_sitting(drawn * RawFrames.pixel[0])
    false = torch.cat([vary.impostors(true, batch * _IMPOSTORS), vary.objects(batch // 4)])
    owners = torch.cat(
        [torch.arange(len(pools)).repeat_interleave(batch), torch.full((len(false),), -1)]
    )
    frames, owners = team.share(torch.cat([true, false])), team.share(owners)

    def error(found: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
        return (found - wanted).square().mean(1)

    features = network.encode(frames + _INPUT_NOISE * torch.randn_like(frames))
    common = error(network.common(flat(features)), flat(features))
    total = len(people) * common[owners >= 0].mean()
    for person in people:
        rebuilt, inner, leaf = network.decode(person, features)
        main, private = error(rebuilt, frames.flatten(1)), error(leaf, inner)
        own = owners == (person if len(people) > 1 else len(pools) - 1)
        total = total + (main + private)[own].mean()
        for score in (common + private, main + private):
            doubt = _SHARPNESS * (score / BOUNDARY).log()
            total = total + _BOUNDARY_WEIGHT * (
                softplus(doubt[own]).mean() + softplus(-doubt[~own]).mean()
            )
    return total
