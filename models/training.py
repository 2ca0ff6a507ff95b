"""The training loop that every family shares."""

import copy
import io
import math
import pickle
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from radarc.errors import GateError
from radarc.models.distributed import Team
from radarc.progress import announce, tracked
from radarc.storage import cache_root, write_bytes_whole

SAVE_EVERY_S = 5.0
_WARM_UP_STEPS = 100
type Curve = list[tuple[int, float, float | None]]  # step, training loss, validation loss


@dataclass(frozen=True)
class Run:
    """`key` names everything that decides the result, so that the same run can resume."""

    key: str
    team: Team = field(default_factory=Team)
    points: int = 40  # of the curve, at each of which it validates


class _Objective(nn.Module):
    """Gradients are shared among processes only for work that is done in `forward`."""

    def __init__(self, network: nn.Module, loss: Callable[[], torch.Tensor]) -> None:
        super().__init__()
        self.network, self.loss = network, loss

    def forward(self) -> torch.Tensor:
        return self.loss()


def fit(
    network: nn.Module,
    make_optimizer: Callable[[], torch.optim.Optimizer],
    loss: Callable[[], torch.Tensor],
    steps: int,
    run: Run,
    validation_loss: Callable[[], torch.Tensor] | None = None,
    keep_best: bool = False,
) -> Curve:
    """The rate warms up, then falls along a cosine.

    `loss` draws a batch on the CPU and scores this process's share of it. Every process draws the
    same, so one generator's state is all the randomness that a resumed run needs. With
    `keep_best`, the weights end as they were at the lowest validation loss.
    """
    team, path = run.team, cache_root() / f"training/{run.key}-{run.team.size}.pt"
    network.to(team.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimizer = make_optimizer()
    peak = optimizer.param_groups[0]["lr"]
    state: dict[str, Any] = {"step": 0, "curve": [], "recent": []}
    with suppress(OSError, RuntimeError, EOFError, pickle.UnpicklingError):
        state = torch.load(path, "cpu", weights_only=True) if team.leads else state
    if (state := team.from_leader(state))["step"]:
        announce(f"Resuming at step {state['step']}")
        network.load_state_dict(state["network"])
        optimizer.load_state_dict(state["optimizer"])
        torch.set_rng_state(state["random"])
    objective: nn.Module = _Objective(network, loss)
    objective = DistributedDataParallel(objective) if team.size > 1 else objective
    curve, recent, saved = state["curve"], state["recent"], time.monotonic()

    best, warm_up = state.get("best"), min(_WARM_UP_STEPS, steps / 4)

    def status() -> str:
        return f"loss {curve[-1][1]:.4f}" if curve else ""

    title = f"Training on {'the GPU' if team.device.type == 'cuda' else 'the CPU'}"
    title += f", {team.size} processes" if team.size > 1 else ""
    with torch.backends.cudnn.flags(enabled=True, deterministic=True):
        for step in tracked(range(state["step"], steps), title, steps - state["step"], status):
            share = min((step + 1) / warm_up, (1 + math.cos(math.pi * step / steps)) / 2)
            for group in optimizer.param_groups:
                group["lr"] = peak * share
            optimizer.zero_grad()
            value = objective()
            value.backward()
            optimizer.step()
            recent.append(value.item())
            if not math.isfinite(recent[-1]):
                raise GateError(f"Training diverged at step {step}. Try another --seed.")
            if (step + 1) % -(-steps // run.points) == 0 or step + 1 == steps:
                curve.append(
                    (step + 1, sum(recent) / len(recent), _validate(network, validation_loss))
                )
                recent.clear()
                if keep_best and curve[-1] == min(curve, key=lambda point: point[2]):
                    best = copy.deepcopy(network.state_dict())
            if team.leads and time.monotonic() - saved > SAVE_EVERY_S:
                state = {
                    "step": step + 1,
                    "curve": curve,
                    "recent": recent,
                    "best": best,
                    "random": torch.get_rng_state(),
                }
                state |= {"network": network.state_dict(), "optimizer": optimizer.state_dict()}
                torch.save(state, data := io.BytesIO())
                write_bytes_whole(path, data.getvalue())
                saved = time.monotonic()
    if team.leads:
        path.unlink(missing_ok=True)
    if best:
        network.load_state_dict(best)
    network.cpu().eval()
    return curve


def _validate(network: nn.Module, loss: Callable[[], torch.Tensor] | None) -> float | None:
    if not loss:
        return None
    # The same batch each time, and the training's own draws stay as they would have been.
    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        network.eval()
        value = loss().item()
        network.train()
    return value
