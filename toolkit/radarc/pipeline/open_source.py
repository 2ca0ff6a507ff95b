"""From a MODEL argument to what an export starts from."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from radarc.pipeline.budget import Budget
from radarc.pipeline.model_kind import Kind, kind_of
from radarc.pipeline.network import network_source
from radarc.pipeline.options import FamilyOptions, NetworkOptions, refuse_options
from radarc.pipeline.source import Source


def open_source(
    model: Any, family: FamilyOptions, network: NetworkOptions, budget: Budget | None = None
) -> Source:
    """A family that cannot fit the budget is refused before anything is simulated or trained."""
    kind = kind_of(model)
    if kind.is_plain_network:
        refuse_options(family, "These options are for a family; a network is compiled as it is.")
        return network_source(model, kind, network)
    refuse_options(network, "HOOD is calibrated on the simulator, and has its own pipeline.")
    from radarc.pipeline.hood import hood_source  # Only this path needs PyTorch.

    return hood_source(Path(model) if kind is Kind.CHECKPOINT else None, family, budget or Budget())
