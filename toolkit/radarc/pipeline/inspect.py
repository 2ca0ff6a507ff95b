"""`radarc inspect`: what a model, a checkpoint, a bundle or a recording holds."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Any

from radarc.pipeline.load import open_manifest
from radarc.radar.infineon import is_recording, read_recording


def inspect(
    path: Any,
    *,
    data: Any = None,
    example_inputs: Any = None,
    flash: int | str | None = None,
    ram: int | str | None = None,
) -> dict[str, Any]:
    """For a model, `unsupported` lists every node that stands in the way of an export.

    `flash` and `ram` are the budgets by which a microcontroller is said to fit.
    """
    if isinstance(path, str | Path) and Path(path, "manifest.json").is_file():
        manifest = open_manifest(Path(path))
        shown = ("name", "target", "provenance", "inputs", "outputs", "pipeline")
        return {"kind": "bundle", **{key: manifest[key] for key in shown}}
    if isinstance(path, str | Path) and is_recording(Path(path)) and path != "hood":
        return _recording(Path(path))
    from radarc.pipeline.inspect_model import (
        inspect_model,  # A recording needs none of its imports.
    )

    return inspect_model(path, data, example_inputs, flash, ram)


def _recording(path: Path) -> dict[str, Any]:
    recording = read_recording(path)
    extremes = [(int(block.min()), int(block.max())) for block in recording.blocks()]
    return {
        "kind": "recording",
        "frames": len(recording.frames),
        **asdict(recording.radar),
        "adc_min": min(low for low, _ in extremes),
        "adc_max": max(high for _, high in extremes),
    }
