"""`radarc.load`: a bundle's compiled C, callable from Python."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from radarc.errors import InputError
from radarc.firmware_templates.harness import Model, Native, Stream, read_manifest
from radarc.runtime.build import native_library

_FIELDS = {"name", "target", "provenance", "pipeline", "inputs", "outputs", "files"}


def open_manifest(bundle: Path) -> dict[str, Any]:
    try:
        manifest = read_manifest(bundle)
    except ValueError as error:
        raise InputError(str(error)) from None
    lacking = sorted(_FIELDS - set(manifest)) or [
        path
        for path in manifest["files"]
        if path.startswith(("include/", "src/", "lib/")) and not (bundle / path).is_file()
    ]
    if lacking:
        raise InputError(f"The bundle {bundle} is damaged: it lacks {lacking[0]}. Export it again.")
    return manifest


def load(bundle: str | Path, params: str | Path | bool = True) -> Model:
    """The bundle's C, built for this machine on first use, behind the harness's interface.

    `params` is a file from `radarc calibrate`, True for the bundle's own if it has one, or False.
    """
    open_manifest(Path(bundle))
    return Model(bundle, Native(native_library(Path(bundle))), params)


def open_stream(model: Model) -> Stream:
    try:
        return model.stream()
    except ValueError as error:
        raise InputError(str(error)) from None
