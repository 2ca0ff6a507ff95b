"""Compiles a bundle's sources with the clang that pip installs."""

from __future__ import annotations

import platform
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from radarc.codegen.render import Sources, write_sources
from radarc.errors import GateError
from radarc.storage import cached, digest
from radarc.target import HOST, Target

ZIG = (sys.executable, "-m", "ziglang")
# Without builtins the library calls nothing outside itself, so an emulator runs all of it.
_FLAGS = ("-std=c11", "-O2", "-g0", "-Wall", "-Wextra", "-fno-builtin", "-fno-stack-protector")
_SUFFIXES = {"win32": ".dll", "darwin": ".dylib"}


def library_name(name: str, target: Target) -> str:
    return f"lib{name}{'.so' if target.triple else _SUFFIXES.get(sys.platform, '.so')}"


def compile_library(folder: Path, target: Target, output: Path, flags: Sequence[str] = ()) -> None:
    """Builds `folder`'s src/ as a shared library for the target."""
    output.parent.mkdir(parents=True, exist_ok=True)
    machine = [*(["-target", target.triple] if target.triple else []), f"-mcpu={target.cpu}"]
    units = sorted(f"src/{path.name}" for path in (folder / "src").glob("*.c"))
    command = [*ZIG, "cc", *machine, *_FLAGS, *flags, "-shared", "-fPIC", "-Iinclude", *units]
    done = subprocess.run(
        [*command, "-o", str(output.absolute())], cwd=folder, capture_output=True, text=True
    )
    if done.returncode:
        raise GateError(f"The C did not build for {target.name}:\n{done.stderr[:4000]}")


def _native_name(*contents: object) -> str:
    # The host's name is in the key because a cache may be shared between different processors.
    return f"libraries/{library_name(digest(platform.node(), _FLAGS, *contents), HOST)}"


def native_library(folder: Path) -> Path:
    """A build of the sources in `folder` for this machine, cached by their contents."""
    paths = sorted([*(folder / "include").glob("*.h"), *(folder / "src").glob("*.[ch]")])
    return cached(_native_name(*paths), lambda output: compile_library(folder, HOST, output))


def native_library_of(sources: Sources) -> Path:
    with tempfile.TemporaryDirectory() as folder:
        write_sources(sources, Path(folder))
        return native_library(Path(folder))
