"""The training loop that every family shares."""

from __future__ import annotations

import math
from collections.abc import Callable

import torch
from torch import nn

from radarc.progress import tracked

_WARM_UP_STEPS = 100


def fit(
    network: nn.Module,
    optimizer: torch.optim.Optimizer,
    loss: Callable[[], torch.Tensor],
    steps: int,
) -> None:
    """`loss` draws a batch and scores it. The rate warms up, then falls along a cosine."""
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer,
        lambda step: min((step + 1) / _WARM_UP_STEPS, (1 + math.cos(math.pi * step / steps)) / 2),
    )
    network.to(memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    for _ in tracked(range(steps), "Training", steps):
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
        schedule.step()
    network.eval()
