"""This process's place among those that `torchrun` started. Alone, it is the only one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta

import torch
from torch import distributed

_PATIENCE = timedelta(hours=12)  # One process extracts features while the others wait.


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1
    local_rank: int = 0
    may_use_gpu: bool = field(default=True, kw_only=True)

    @property
    def leads(self) -> bool:
        return self.rank == 0

    @property
    def device(self) -> torch.device:
        if not (self.may_use_gpu and torch.cuda.is_available()):
            return torch.device("cpu")
        return torch.device("cuda", self.local_rank % torch.cuda.device_count())

    def share(self, batch: torch.Tensor) -> torch.Tensor:
        """This process's part of a batch that all have drawn, on its device."""
        return batch[self.rank :: self.size].to(self.device)

    def from_leader[T](self, value: T) -> T:
        box = [value]
        if self.size > 1:
            distributed.broadcast_object_list(box, device=torch.device("cpu"))
        return box[0]

    @contextmanager
    def one_a_machine_first(self) -> Iterator[None]:
        """For work that fills a machine's cache, which the others then find there."""
        if self.size > 1 and self.local_rank:
            distributed.barrier()
        yield
        if self.size > 1 and not self.local_rank:
            distributed.barrier()


@contextmanager
def join_team() -> Iterator[Team]:
    if int(os.environ.get("WORLD_SIZE", 1)) < 2 or "RANK" not in os.environ:
        yield Team()
        return
    team = Team(*(int(os.environ.get(name, 0)) for name in ("RANK", "WORLD_SIZE", "LOCAL_RANK")))
    # Gloo serves CPUs and GPUs alike, and these networks' gradients are small.
    distributed.init_process_group("gloo", timeout=_PATIENCE)
    try:
        yield team
    finally:
        distributed.destroy_process_group()
