"""The ways in which this machine can run a bundle's code."""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path

from radarc.firmware_templates.harness import Machine, Model, Native, read_manifest
from radarc.runtime.build import native_library
from radarc.target import HOST, Target


def target_machine(library: Path, target: Target) -> Machine:
    """The very code that was built for the target."""
    if target.emulated_cpu:
        from radarc.runtime.emulator import Emulator  # A plain run need not load Unicorn.

        return Emulator(library, target)
    # A private copy, because the loader never reads a path again once it holds it.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        return Native(Path(shutil.copy(library, folder)))


def host_machine(bundle: Path) -> Machine:
    """The bundle's sources, built for this machine."""
    return Native(native_library(bundle))


def target_build(bundle: Path, target: Target) -> Model:
    return Model(bundle, target_machine(bundle / read_manifest(bundle)["library"], target))


def running_builds(bundle: Path, target: Target) -> dict[Target, Model]:
    """The target's own library, then a native build where that is another one."""
    builds = {target: target_build(bundle, target)}
    if target.emulated_cpu:
        builds[HOST] = Model(bundle, host_machine(bundle))
    return builds


def describe(target: Target) -> str:
    return f"{target.name} C{' (emulated)' if target.emulated_cpu else ''}"
