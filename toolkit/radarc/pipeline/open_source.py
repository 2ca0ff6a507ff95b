"""From a MODEL argument to what an export starts from."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from radarc.errors import InputError
from radarc.pipeline.budget import Budget
from radarc.pipeline.model_kind import Kind, kind_of
from radarc.pipeline.network import network_problem
from radarc.pipeline.options import FamilyOptions, NetworkOptions, refuse_options
from radarc.pipeline.problem import Problem
from radarc.pipeline.source import Source


def open_source(
    model: Any, family: FamilyOptions, network: NetworkOptions, budget: Budget | None = None
) -> Problem | Source:
    """A family that cannot fit the budget is refused before anything is simulated or trained."""
    kind = kind_of(model)
    if kind.is_plain_network:
        refuse_options(family, "These options are for a family; a network is compiled as it is.")
        return network_problem(model, kind, network)
    refuse_options(replace(network, data=None), "A family has its own inputs and its own pipeline.")
    if not isinstance(network.data, str | Path | None):
        raise InputError("A family's data is a folder of recordings or a CSV. Give its path.")
    from radarc.pipeline.family_source import family_problem  # Only this path needs PyTorch.

    data = Path(network.data) if network.data else None
    return family_problem(
        Path(model) if kind is Kind.CHECKPOINT else model, family, data, budget or Budget()
    )
