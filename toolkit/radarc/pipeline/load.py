"""`radarc.load`: a bundle's compiled C, callable from Python."""

from pathlib import Path
from typing import Any

from radarc.containers import MAX_TEXT_BYTES, read_limited
from radarc.errors import GateError, InputError
from radarc.firmware_templates.harness import Model, Native, Stream, read_manifest
from radarc.pipeline.manifest_check import check_manifest
from radarc.runtime.build import native_library
from radarc.storage import digest


def open_manifest(bundle: Path) -> dict[str, Any]:
    if not (path := bundle / "manifest.json").is_file():
        raise InputError(f"{bundle} is not a bundle. Make one with `radarc export`.")
    read_limited(path, MAX_TEXT_BYTES, "a manifest")
    try:
        manifest = read_manifest(bundle)
    except ValueError as error:
        raise InputError(str(error)) from None
    except RecursionError:
        raise InputError(f"{path} is damaged: it nests too deeply. Export it again.") from None
    check_manifest(bundle, manifest)
    return manifest


def load(bundle: str | Path, params: str | Path | bool = True) -> Model:
    """The bundle's C, built for this machine on first use, behind the harness's interface.

    `params` is a file from `radarc calibrate`, True for the bundle's own if it has one, or False.
    """
    folder = Path(bundle)
    files = open_manifest(folder)["files"]
    try:
        return Model(bundle, Native(native_library(folder)), params)
    except (GateError, OSError, ValueError) as error:
        digests = files if isinstance(files, dict) else {}
        code = (name for name in digests if name.startswith(("include/", "src/")))
        if not (changed := [name for name in code if digest(folder / name) != digests[name]]):
            raise
        raise InputError(
            f"{changed[0]} in {bundle} has changed since the export, and the C no longer works. "
            f"Correct it, or export again.\n{error}"
        ) from None


def open_stream(model: Model) -> Stream:
    if model.params_file and not model.params_file.is_file():
        raise InputError(f"{model.params_file} is not a file. Give one from `radarc calibrate`.")
    try:
        return model.stream()
    except ValueError as error:
        raise InputError(str(error)) from None
