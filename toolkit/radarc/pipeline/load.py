"""`radarc.load`: a bundle's compiled C, callable from Python."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from radarc.errors import InputError
from radarc.firmware_templates.harness import Model, Native, read_manifest
from radarc.runtime.build import native_library


def open_manifest(bundle: Path) -> dict[str, Any]:
    try:
        return read_manifest(bundle)
    except ValueError as error:
        raise InputError(str(error)) from None


def load(bundle: str | Path) -> Model:
    """The bundle's C, built for this machine on first use, behind the harness's interface."""
    open_manifest(Path(bundle))
    return Model(bundle, Native(native_library(Path(bundle))))
