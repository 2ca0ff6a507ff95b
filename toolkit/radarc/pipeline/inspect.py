"""`radarc inspect`: what a model, a checkpoint, a bundle or a recording holds."""

from pathlib import Path
from typing import Any

from radarc.pipeline.load import open_manifest
from radarc.pipeline.model_kind import is_model_file
from radarc.radar.recordings import is_recording


def inspect(
    path: Any,
    *,
    radar: str | Path | None = None,
    output: str | Path | None = None,
    data: Any = None,
    example_inputs: Any = None,
    flash: int | str | None = None,
    ram: int | str | None = None,
) -> dict[str, Any]:
    """For a model, `unsupported` lists every node that stands in the way of an export.

    `flash` and `ram` are the budgets by which a microcontroller is said to fit. A recording
    takes `radar` for what it does not say itself, and its pictures go to `output`, a PNG.
    """
    if isinstance(path, str | Path) and Path(path, "manifest.json").is_file():
        manifest = open_manifest(Path(path))
        shown = ("name", "target", "provenance", "inputs", "outputs", "pipeline")
        return {"kind": "bundle", **{key: manifest[key] for key in shown}}
    if isinstance(path, str | Path) and is_recording(Path(path)) and not is_model_file(path):
        from radarc.pipeline.inspect_recording import inspect_recording

        return inspect_recording(Path(path), Path(radar) if radar else None, output)
    # Imported here because a recording needs none of the compiler.
    from radarc.pipeline.inspect_model import inspect_model

    return inspect_model(path, data, example_inputs, flash, ram)
