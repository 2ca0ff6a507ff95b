"""`radarc targets`: what can be built, and how each one is run here."""

from typing import Any

from radarc.runtime.machines import why_not_run
from radarc.target import TARGETS


def targets() -> list[dict[str, Any]]:
    return [
        {
            "name": target.name,
            "description": target.description,
            "kernels": target.isa.name,
            "runs_on": target.runs_on,
            "can_run": why_not_run(target) is None,
        }
        for target in TARGETS.values()
    ]
