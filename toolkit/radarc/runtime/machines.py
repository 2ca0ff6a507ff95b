"""The ways in which this machine can run a bundle's code."""

import shutil
import tempfile
from pathlib import Path

from radarc.firmware_templates.harness import Machine, Model, Native, read_manifest
from radarc.runtime.build import Toolchain, native_library
from radarc.runtime.emulator import Emulator
from radarc.runtime.link import linked_image, monitor_image
from radarc.runtime.qemu import Qemu
from radarc.target import HOST, Target


def why_not_run(target: Target) -> str | None:
    """What stops this machine from running the target's own code, and the remedy."""
    if target.unicorn_cpu or not target.board or shutil.which(target.board.qemu):
        return None
    return (
        f"the {target.isa.name} code in lib/, which needs {target.board.qemu} 7.2 or later "
        f"(apt install {target.board.qemu}, or brew install qemu)"
    )


def target_machine(library: Path, name: str, tools: Toolchain) -> Machine:
    """The very code that was built for the target."""
    target = tools.target
    if target.unicorn_cpu:
        return Emulator(linked_image(library, name, tools), target.unicorn_cpu)
    if target.board:
        return Qemu(monitor_image(library, name, tools), target.board)
    # A private copy, because the loader never reads a path again once it holds it.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        return Native(Path(shutil.copy(library, folder)))


def target_build(bundle: Path, tools: Toolchain) -> Model:
    manifest = read_manifest(bundle)
    machine = target_machine(bundle / manifest["library"], manifest["name"], tools)
    return Model(bundle, machine, params=False)


def running_builds(bundle: Path, tools: Toolchain) -> dict[Toolchain, Model]:
    """The target's own library if it can be run, then a native build where that is another one."""
    builds = {} if why_not_run(tools.target) else {tools: target_build(bundle, tools)}
    if tools.target.triple:
        builds[Toolchain(HOST)] = Model(bundle, Native(native_library(bundle)), params=False)
    return builds


def describe(tools: Toolchain) -> str:
    return f"{tools.target.name} C{' (emulated)' if tools.target.triple else ''}"
